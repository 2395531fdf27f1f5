"""What an import leaves for its user to do."""

import posixpath
import re

from defer_tools_cli.audit.files import legible_part
from defer_tools_cli.authoring.importing.project import SERVERS, SETTINGS, TURNED_OFF, Project, own_path
from defer_tools_cli.authoring.respelling import Respelling, StaleRule
from defer_tools_cli.claude_code.names import IGNORED_AGENT_KEYS
from defer_tools_cli.claude_code.settings import managed_files, read_file, scope_path
from defer_tools_cli.components.file_kinds import Agents, Skills
from defer_tools_cli.components.json_kinds import McpServers
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.document import Node
from defer_tools_cli.system.blobs import Files
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import parents_of


def variables_needed(settings: Node, files: Files) -> list[str]:
    """The variables that the settings' `env` sets and a file of the plugin names."""
    names = [name for name, _ in settings["env"].fields()]
    texts = map(legible_part, files.values() if names else ())
    used = {name for text in texts for name in names if re.search(rf"\b{re.escape(name)}\b", text)}
    return sorted(used)


def not_carried(project: Project, settings: Node, chosen: list[Component]) -> list[str]:
    """One line for each thing in the project that the plugin does not take, such as CLAUDE.md."""
    places = [project.root / "CLAUDE.md", project.folder / "CLAUDE.md", project.folder / "rules"]
    lines = [
        f"{HOST.path_from(project.root, path)}: instructions, which only a project or a user can have"
        for path in places
        if path.exists()
    ]
    if keys := [key for key, _ in settings.fields() if key not in ("hooks", "$schema", TURNED_OFF)]:
        lines.append(f"{SETTINGS}: {', '.join(keys)}")
    taken = {component.name for component in chosen if component.kind == McpServers.name}
    lines += [
        f"{SERVERS}: {name}, which {SETTINGS} turns off. --only takes it by name"
        for name in settings[TURNED_OFF].strings()
        if name not in taken
    ]
    for file in Agents.of(project.as_plugin).documents:
        if own_path(file.path) in (component.file for component in chosen) and (
            ignored := sorted(filter(file.root.has, IGNORED_AGENT_KEYS))
        ):
            lines.append(f"{own_path(file.path)}: {', '.join(ignored)}, which a plugin's agent cannot have")
    personal = [
        project.folder / "settings.local.json",
        project.root / ".claude.json",
        project.folder / ".claude.json",
    ]
    return lines + [
        f"{HOST.path_from(project.root, path)}: personal, and not copied"
        for path in personal
        if path.exists()
    ]


def rules_to_add(project: Project, plugin: Plugin) -> tuple[list[StaleRule], list[str]]:
    """The permission rules that apply to the originals and not to `plugin`, and a warning for each unread file."""
    scopes = {
        HOST.real_path(project.folder / "settings.json"): "project",
        HOST.real_path(project.folder / "settings.local.json"): "local",
        HOST.real_path(scope_path("user")): "user",
    }
    files = [read_file(scope, path) for path, scope in scopes.items()] + managed_files()
    unread = [
        f"{file.path} {file.fault}, so its permission rules were not checked for the old names."
        for file in files
        if file.fault
    ]
    return Respelling(plugin, old="", new=plugin.name).stale_rules(files), unread


def left_behind(reasons: dict[str, str], to_remove: list[str]) -> list[str]:
    """One line for each path that stays behind, with its reason. `to_remove` are the originals."""
    originals = set(to_remove)
    return [
        f"{path}: {why}"
        + ("" if originals.isdisjoint(parents_of(path)) else ". Keep it when you remove its skill")
        for path, why in reasons.items()
    ]


def to_remove(chosen: list[Component]) -> list[str]:
    """One line for each original to remove from the project once the plugin is installed."""
    lines = [
        f"{component.file}: the {component.kind} {component.name}"
        if component.node
        else posixpath.dirname(component.file)
        if component.kind == Skills.name
        else component.file
        for component in chosen
    ]
    return list(dict.fromkeys(lines))
