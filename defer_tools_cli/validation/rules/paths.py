"""The paths of components that a manifest or an entry declares."""

from defer_tools_cli.components.file_kinds import Skills
from defer_tools_cli.components.kind import Kind, ManifestKey
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import TEXT, shown
from defer_tools_cli.system.paths import normalized, relative_path
from defer_tools_cli.validation.checker import Checker, prefix_repair
from defer_tools_cli.validation.rule import Example, Group, Rule

PATH_PREFIX = Rule(
    "path-prefix",
    "error",
    Group.MANIFESTS,
    finds="A component's path that does not start with ./",
    effect="The plugin does not load.",
    fix="Start the path with ./",
    fixable=True,
    example=Example(
        ".claude-plugin/plugin.json",
        wrong='{"name": "kettle", "skills": "skills"}',
        right='{"name": "kettle", "skills": "./skills"}',
    ),
)
PATH_INVALID = Rule(
    "path-invalid",
    "error",
    Group.MANIFESTS,
    finds="A component's path that is missing, leaves the plugin, or is of the wrong kind.",
    effect="The component does not load, and the plugin may not.",
    fix="Give a path inside the plugin, from its root.",
    example=Example(
        ".claude-plugin/plugin.json",
        wrong='{"name": "kettle", "skills": "./skills/*"}',
        right='{"name": "kettle", "skills": "./skills"}',
    ),
)


# The types that a mod offers to other mods are not a component, but their path follows the same rules.
_TYPES = ManifestKey("types", TEXT, file_suffixes=(".d.ts",))
_KEYS = [(key, kind.paths_among) for kind in KINDS if (key := kind.manifest_key) and key.takes_paths]
_KEYS.append((_TYPES, Kind.paths_among))


def check_paths(checker: Checker, plugin: Plugin) -> None:
    for declaration in plugin.declarations:
        for key, paths_among in _KEYS:
            for node in paths_among(key.values_in(declaration)):
                _check_path(checker, plugin, key, node)


def _check_path(checker: Checker, plugin: Plugin, key: ManifestKey, node: Node) -> None:
    text: str = node.value
    problem, fix = _problem_in_form(key, text), ""
    path = plugin.resolve(node)
    if not problem and path is not None and plugin.is_present:
        problem, fix = _problem_on_disk(plugin, key, path)
    if problem:
        checker.at_value(PATH_INVALID, node, f"{shown(text)} {problem}.", fix)
    elif not text.startswith("./") and not (key is Skills.manifest_key and text == "."):
        repair = prefix_repair(node) if plugin.is_present else None
        checker.at_value(PATH_PREFIX, node, f"{shown(text)} does not start with ./", repair=repair)
    if not problem and path and path != plugin.folder:
        checker.needed.add(path)


def _problem_in_form(key: ManifestKey, text: str) -> str:
    """What is wrong with how a declared path is written, or "" if nothing is."""
    if not text:
        return "is empty"
    if "\\" in text:
        return "has a backslash; write / on every system"
    if normalized(text) is None:
        return "leaves the plugin"
    if not key.takes_folders and not text.endswith(key.file_suffixes):
        return f"must be a {' or '.join(key.file_suffixes)} file"
    return ""


def _problem_on_disk(plugin: Plugin, key: ManifestKey, path: str) -> tuple[str, str]:
    """What is wrong with the file or folder at a declared path, and the fix; both are "" if nothing is."""
    kind = plugin.tree.kind(path)
    if kind is None:
        if "*" in path:
            return "is a glob, which is not expanded", "List each path."
        other = plugin.tree.in_other_case(path)
        fix = f"Check the letter case: it is ./{relative_path(plugin.path(''), other)}." if other else ""
        return "does not exist", fix
    if kind == "file" and not key.file_suffixes:
        return "is a file, not a folder", "Name the folder that holds SKILL.md."
    if kind == "folder" and not key.takes_folders:
        return "is a folder, not a file", "List each file."
    if kind == "file" and not path.endswith(key.file_suffixes):
        return f"is not a {' or '.join(key.file_suffixes)} file", "Name such a file, or a folder."
    return "", ""
