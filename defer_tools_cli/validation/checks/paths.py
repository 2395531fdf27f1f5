"""The paths of components that a manifest or an entry declares."""

from defer_tools_cli.formats.addresses import is_url
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import shown
from defer_tools_cli.marketplace.catalog import Plugin
from defer_tools_cli.marketplace.components import COMPONENT_KEYS, declared_paths, resolve
from defer_tools_cli.system.paths import normalized, relative_path
from defer_tools_cli.validation.checker import Checker, prefix_repair

_KEYS = frozenset((*COMPONENT_KEYS, "monitors", "themes", "workflows", "types"))
_BUNDLES = (".mcpb", ".dxt")
_SUFFIXES = {
    "agents": (".md",),
    "hooks": (".json",),
    "mcpServers": (".json", *_BUNDLES),
    "lspServers": (".json",),
    "monitors": (".json",),
    "types": (".d.ts",),
}


def check_paths(checker: Checker, plugin: Plugin, declaration: Node) -> None:
    if not isinstance(declaration.value, dict):
        return
    for key in sorted(_KEYS if declaration.has("experimental") else _KEYS.intersection(declaration.value)):
        for node in declared_paths([declaration], key):
            if not (key == "mcpServers" and node.value.endswith(_BUNDLES) and is_url(node.value)):
                _check_path(checker, plugin, key, node)


def _check_path(checker: Checker, plugin: Plugin, key: str, node: Node) -> None:
    text: str = node.value
    problem, fix = _problem_in_form(key, text), ""
    path = resolve(plugin, node)
    if not problem and path is not None and plugin.is_present:
        problem, fix = _problem_on_disk(plugin, key, path)
    if problem:
        checker.at_value("path-invalid", node, f"{shown(text)} {problem}.", fix)
    elif not text.startswith("./") and not (key == "skills" and text == "."):
        repair = prefix_repair(node) if plugin.is_present else None
        checker.at_value("path-prefix", node, f"{shown(text)} does not start with ./", repair=repair)
    if not problem and path and path != plugin.folder:
        checker.needed.add(path)


def _problem_in_form(key: str, text: str) -> str:
    if not text:
        return "is empty"
    if "\\" in text:
        return "has a backslash; write / on every system"
    if normalized(text) is None:
        return "leaves the plugin"
    if key in _SUFFIXES and not text.endswith(_SUFFIXES[key]):
        return f"must be a {' or '.join(_SUFFIXES[key])} file"
    return ""


def _problem_on_disk(plugin: Plugin, key: str, path: str) -> tuple[str, str]:
    kind = plugin.tree.kind(path)
    if kind is None:
        if "*" in path:
            return "is a glob, which is not expanded", "List each path."
        other = plugin.tree.in_other_case(path)
        return (
            "does not exist",
            f"Mind the letter case: it is ./{relative_path(plugin.path(''), other)}." if other else "",
        )
    if key == "skills" and kind == "file":
        return "is a file, not a folder", "Name the folder that holds SKILL.md."
    if key in _SUFFIXES and kind == "folder":
        return "is a folder, not a file", "List each file."
    if key in ("commands", "outputStyles") and kind == "file" and not path.endswith(".md"):
        return "is not a .md file", "Name a Markdown file or a folder."
    return "", ""
