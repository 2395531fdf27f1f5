"""Components that are placed where Claude Code does not look."""

import re

from defer_tools_cli.claude_code import names
from defer_tools_cli.components.file_kinds import SKILL_FILE, FileKind, MarkdownKind, Skills
from defer_tools_cli.components.json_kinds import JsonKind
from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.formats.document import Document, JsonDocument
from defer_tools_cli.formats.frontmatter import Markdown
from defer_tools_cli.reporting import first_few
from defer_tools_cli.system.paths import contains_path, join, normalized, relative_path
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Group, Rule
from defer_tools_cli.validation.rules.sources import SOURCE_MISSING

DEFAULT_OVERRIDDEN = Rule(
    "default-overridden",
    "warning",
    Group.MANIFESTS,
    finds="A declared path that switches off a default folder with components in it.",
    effect="The components in that folder do not load.",
    fix="List them too, or remove the key.",
)
COMPONENT_MISPLACED = Rule(
    "component-misplaced",
    "error",
    Group.LAYOUT,
    finds="A component or manifest where Claude Code does not look.",
    effect="It is not loaded, and nothing says so.",
    fix="Move it to its default place, or declare it in plugin.json.",
)
FILE_NOT_LOADED = Rule(
    "file-not-loaded",
    "warning",
    Group.LAYOUT,
    finds="A plugin's CLAUDE.md, a loose Markdown file among skills, or a component's file or folder "
    "with a slightly wrong name or place.",
    effect="Claude never sees it.",
    fix="Put instructions in a skill.",
)
PLUGIN_EMPTY = Rule(
    "plugin-empty",
    "note",
    Group.LAYOUT,
    finds="A plugin with no component and no dependency.",
    effect="Installing it changes nothing.",
    fix="Add one with `dtm scaffold`.",
)


_NOT_LOOKED_AT = "Claude Code does not look here."
_REPOSITORY_MARKS = {".git", ".github", ".gitignore", "CONTRIBUTING.md"}
_OTHER_TOOLS = re.compile(r"\.(?!claude)\w+-plugin|\.plugin|\.cursor|gemini-extension\.json")
_NOTES = ("readme", "license", "changelog", "contributing", "claude", "agents", "index")
# Notepad adds .txt.
_SKILL_NAMES = ("/skill.md", "/skill.md.txt", "/skill.md.md")


_MARKDOWN_KINDS = [kind for kind in KINDS if issubclass(kind, MarkdownKind)]
_JSON_KINDS = [kind for kind in KINDS if issubclass(kind, JsonKind)]
_REPLACEABLE_KINDS = [
    kind for kind in KINDS if issubclass(kind, FileKind) and kind.manifest_key.replaces_default
]


def check_layout(checker: Checker, plugin: Plugin) -> None:
    if not plugin.is_present:
        return
    top, skills = plugin.tree.entries(plugin.path("")), Skills.of(plugin)
    files_by_folder = {kind.default_place: kind.of(plugin).files for kind in _MARKDOWN_KINDS}
    loaded = {path for paths in files_by_folder.values() for path in paths}
    is_empty = not loaded and not any(kind.of(plugin).is_present for kind in KINDS)

    for folder in skills.folders:
        _check_skill_folder(checker, plugin, folder, loaded)
    for replaceable in _REPLACEABLE_KINDS:
        _check_overridden(checker, replaceable.of(plugin), loaded)
    if skills.picks_from_root:
        return
    for kind in _JSON_KINDS:
        if not kind.of(plugin).is_present:
            _check_misplaced_file(checker, plugin, kind.default_place, is_empty)
    # At the top of a repository, .claude/ and CLAUDE.md are for those who work on it.
    is_repository = not _REPOSITORY_MARKS.isdisjoint(top) or (
        plugin.folder == "" and plugin.entry is not None
    )
    hiding_places = [".claude-plugin"] if is_repository and not is_empty else [".claude-plugin", ".claude"]
    for hiding_place in hiding_places:
        for folder in files_by_folder.keys() & plugin.tree.entries(plugin.path(hiding_place)):
            if not files_by_folder[folder]:
                _check_hidden(checker, plugin, hiding_place, folder)
    for name in (name for name, kind in top.items() if kind == "folder" and name not in files_by_folder):
        meant = name.lower().replace("_", "-").removesuffix("s") + "s"
        if files_by_folder.get(meant) == [] and any(
            path.endswith(".md") for path, _ in plugin.tree.walk(plugin.path(name))
        ):
            checker.at_path(FILE_NOT_LOADED, plugin.path(name), _NOT_LOOKED_AT, f"Call it {meant}.")
    if "plugin.json" in top and not plugin.manifest and (is_empty or _says_more_than_entry(plugin)):
        _report_misplaced(checker, plugin.path("plugin.json"), MANIFEST)
    if "CLAUDE.md" in top and (plugin.folder or plugin.manifest) and (is_empty or not is_repository):
        checker.at_path(FILE_NOT_LOADED, plugin.path("CLAUDE.md"), "A plugin's CLAUDE.md is not loaded.")
    if is_empty and "skill.md" in top:
        _report_misplaced(checker, plugin.path("skill.md"), SKILL_FILE)
    if is_empty and not any(node.get("dependencies") for node in plugin.declarations):
        _report_empty(checker, plugin)


def _report_empty(checker: Checker, plugin: Plugin) -> None:
    """Report a plugin that loads nothing: as a wrong source if there is a plugin in a subfolder."""
    paths = (path for path, _ in plugin.tree.walk(plugin.path("")))
    inner = [path.removesuffix(f"/{MANIFEST}") for path in paths if path.endswith(f"/{MANIFEST}")]
    if inner and plugin.entry and not plugin.manifest:
        message = f"Nothing loads from this folder: there is a plugin below it, in {first_few(inner)}."
        checker.at_value(SOURCE_MISSING, plugin.entry["source"], message)
    else:
        checker.at_path(PLUGIN_EMPTY, plugin.path(""), "Nothing in the plugin loads.")


def _says_more_than_entry(plugin: Plugin) -> bool:
    """Whether a misplaced plugin.json declares something that the entry does not, which users thus lose."""
    if _is_shared_with_other_tools(plugin):
        return False
    if not plugin.entry:
        return True
    defaults = {kind.manifest_key.name: kind.default_place for kind in KINDS if kind.manifest_key}
    effective_keys = {*defaults, "version", "userConfig", "dependencies"}
    for key, node in JsonDocument(plugin.tree, plugin.path("plugin.json")).root.fields():
        if key in effective_keys and node.value != plugin.entry.get(key):
            paths = (normalized(str(declared.value)) or "" for declared in node.one_or_more())
            if not all(contains_path(defaults.get(key, "/"), path) for path in paths):
                return True
    return False


def _is_shared_with_other_tools(plugin: Plugin) -> bool:
    """Whether the plugin or its marketplace also has a manifest for another tool, such as Cursor."""
    beside = [*plugin.tree.entries(""), *plugin.tree.entries(plugin.path(""))]
    return any(map(_OTHER_TOOLS.fullmatch, beside))


def _report_misplaced(checker: Checker, path: str, proper: str) -> None:
    checker.at_path(COMPONENT_MISPLACED, path, _NOT_LOOKED_AT, f"Move it to {proper}.")


def _check_misplaced_file(checker: Checker, plugin: Plugin, proper: str, is_empty: bool) -> None:
    """Report a JSON file that belongs at `proper`, but is in the plugin's root or in .claude-plugin/."""
    name = proper.rpartition("/")[2].removeprefix(".")
    for place in (name, f".claude-plugin/{name}", f".claude-plugin/{proper}"):
        if plugin.tree.kind(path := plugin.path(place)) != "file":
            continue
        text = Document(plugin.tree, path).text
        is_for_claude = "CLAUDE_PLUGIN" in text or any(f'"{event}"' in text for event in names.HOOK_EVENTS)
        if is_empty or place != name or (is_for_claude and not _is_shared_with_other_tools(plugin)):
            _report_misplaced(checker, path, proper)
        else:
            fix = f"Unless it is for another tool, move it to {proper}."
            checker.at_path(FILE_NOT_LOADED, path, _NOT_LOOKED_AT, fix)


def _check_hidden(checker: Checker, plugin: Plugin, hiding_place: str, kind: str) -> None:
    """Report the components in `hiding_place`/`kind`, such as .claude/skills, where they do not load."""
    for path, _ in plugin.tree.walk(plugin.path(f"{hiding_place}/{kind}")):
        if path.endswith(f"/{SKILL_FILE}" if kind == "skills" else ".md"):
            _report_misplaced(checker, path, relative_path(plugin.path(hiding_place), path))


def _check_skill_folder(checker: Checker, plugin: Plugin, folder: str, loaded: set[str]) -> None:
    """Report what does not load from a folder of skills."""
    tree = plugin.tree
    entries = tree.entries(folder)
    if SKILL_FILE in entries:
        inner = {name: f"{folder}/{name}/{SKILL_FILE}" for name in entries}
        hidden = [name for name, path in inner.items() if tree.kind(path) and path not in loaded]
        if hidden and folder == plugin.path("skills"):
            message = f"This makes skills/ one skill, and switches off {', '.join(hidden[:5])}."
            fix = "Move it into a folder of its own."
            checker.at_path(COMPONENT_MISPLACED, join(folder, SKILL_FILE), message, fix)
        return
    for name, kind in entries.items():
        path = join(folder, name)
        if kind == "folder" and SKILL_FILE not in tree.entries(path):
            _check_folder_without_skill(checker, plugin, path, loaded)
        elif kind == "file" and name.endswith(".md") and path not in loaded and folder != plugin.folder:
            _check_loose_file(checker, plugin, path, loaded)


def _check_folder_without_skill(checker: Checker, plugin: Plugin, folder: str, loaded: set[str]) -> None:
    """Report skill files that are misnamed or nested too deep, in a folder with no SKILL.md of its own."""
    found = [path for path, _ in plugin.tree.walk(folder) if path.lower().endswith(_SKILL_NAMES)]
    # One inside another skill is that skill's template.
    skills = tuple(path.rpartition("/")[0] + "/" for path in found)
    for path in found:
        parent = path.rpartition("/")[0]
        if path not in loaded and not parent.startswith(skills):
            _report_misplaced(checker, path, f"skills/{parent.rpartition('/')[2]}/{SKILL_FILE}")


def _check_loose_file(checker: Checker, plugin: Plugin, path: str, loaded: set[str]) -> None:
    """Report a Markdown file that lies directly in a folder of skills."""
    stem = path.removesuffix(".md")
    name = stem.rpartition("/")[2]
    if name.lower() in _NOTES or join(stem, SKILL_FILE) in loaded:
        return
    file = Markdown(plugin.tree, path)
    if name.lower() == "skill":
        _report_misplaced(checker, path, SKILL_FILE)
    elif file.data or file.fault or not loaded:
        _report_misplaced(checker, path, f"skills/{name}/{SKILL_FILE}")
    else:
        checker.at_path(FILE_NOT_LOADED, path, f"Only a folder with a {SKILL_FILE} is a skill.")


def _check_overridden(checker: Checker, kind: FileKind, loaded: set[str]) -> None:
    """Report components in a kind's default folder that do not load because other paths are declared."""
    if overriding := kind.overriding_values:
        plugin, in_use = kind.plugin, loaded.union(kind.files)
        in_default = kind.files_at(plugin.path(kind.default_place))
        if lost := [relative_path(plugin.path(""), path) for path in in_default if path not in in_use]:
            message = f"Declaring {kind.manifest_key.name} switches off {first_few(lost)}."
            checker.at_value(DEFAULT_OVERRIDDEN, overriding[0], message)
