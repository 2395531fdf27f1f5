"""Choosing what to import, planning the plugin, and saying what that leaves for the user to do."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.audit.files import legible_part
from defer_tools_cli.audit.gate import require_no_lfs_pointer
from defer_tools_cli.audit.wording import what_it_does
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.folders import folder_for, require_free
from defer_tools_cli.authoring.importing.gathering import Gathering
from defer_tools_cli.authoring.importing.prefixing import Prefixing
from defer_tools_cli.authoring.importing.project import SERVERS, SETTINGS, TURNED_OFF, Project, own_path
from defer_tools_cli.authoring.importing.sharing import Sharing
from defer_tools_cli.authoring.names import require_new_plugin_name
from defer_tools_cli.authoring.respelling import Respelling, StaleRule
from defer_tools_cli.authoring.scaffold import new_manifest
from defer_tools_cli.authoring.staging import check_staged, staged
from defer_tools_cli.claude_code.names import IGNORED_AGENT_KEYS
from defer_tools_cli.claude_code.settings import managed_files, read_file, scope_path
from defer_tools_cli.components.file_kinds import Agents, Skills
from defer_tools_cli.components.json_kinds import Hooks, McpServers
from defer_tools_cli.components.kind import Component, Kind
from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.components.registry import KINDS, inventory
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import JsonDocument, Node
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import require_within_limit
from defer_tools_cli.reporting import DtmError, counted, did_you_mean, first_few
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import parents_of
from defer_tools_cli.system.tree import Tree

# A project keeps these as a plugin does. Its hooks and servers are in other files.
_FILE_KINDS = [kind for kind in KINDS if kind.loads_without_plugin]
IMPORTED_KINDS = [*(kind.name for kind in _FILE_KINDS), Hooks.name, McpServers.name]


class ImportRequest(NamedTuple):
    """The options of `dtm import`.

    Each of `only` is a kind, a name, or KIND:NAME. A hook's name is its event.
    """

    folder: str
    name: str
    only: Sequence[str] = ()
    description: str = ""
    force: bool = False
    include: Sequence[str] = ()


def plan_import(marketplace: Marketplace, request: ImportRequest) -> Plan:
    name, project = request.name, Project(request.folder)
    require_new_plugin_name(marketplace, name, "Choose another with --name.")
    folder = folder_for(marketplace, name)
    require_free(marketplace, folder, "Choose another name with --name.")
    settings = _read_json(project.own_tree, "settings.json")
    components = _components(project, settings)
    sharing = Sharing(project, request.include, [component.file for component in components])
    # With --only, a folder that cannot be read matters only if a chosen component needs it.
    if request.only:
        project = Project(request.folder)
    project.require_readable()
    chosen = _choose(components, request, settings[TURNED_OFF].strings())
    shared = [part for part in chosen if part.node or not sharing.reason_against(part.file, part.file)]
    gathering = Gathering(project, name, sharing, _prefixing(sharing.project, shared, name))
    description = request.description or f"From the Claude Code folder of {project.root.name}."
    manifest = new_manifest(marketplace, name, description)
    json_files = {MANIFEST: manifest} | _gather(gathering, chosen, sharing.included)
    project.require_readable()
    if not shared:
        left = first_few([f"{path} ({why})" for path, why in gathering.left_behind.items()], 5)
        raise DtmError(f"Everything stays behind: {left}.", "Take what you want with --include PATH.")
    files = gathering.files | {path: Blob(encode(jsonedit.dump(value))) for path, value in json_files.items()}
    require_within_limit(files)
    require_no_lfs_pointer(name, files)
    with staged(marketplace, name, files, {}) as temporary:
        assessment = check_staged(temporary, marketplace, None)
        rules, unread = _rules_to_add(project, temporary.plugins[0])
        counts = Counter(part.kind for part in inventory(temporary.plugins[0]) if part.kind in IMPORTED_KINDS)
    warnings = assessment.refuse_errors(request.force)
    warnings += dict.fromkeys(gathering.warnings + gathering.prefixing.warnings)
    warnings += [
        f"A secret in {place} was not copied. Each user sets {variable}."
        for variable, place in gathering.variables.places.items()
    ]
    warnings += [
        f"It uses {variable}, which {SETTINGS} sets and a plugin cannot. Each user sets it."
        for variable in _variables_needed(settings, files)
    ]
    warnings += unread
    edit = Edit(marketplace)
    edit.change.create_folder(folder, files)
    edit.add_entry(name, f"./{folder}", {})
    not_carried, to_remove = _not_carried(project, settings, shared), _to_remove(shared)
    left_behind = _left_behind(gathering.left_behind, to_remove)
    parts = (
        counted(count, "MCP server" if kind == McpServers.name else kind) for kind, count in counts.items()
    )
    notes = [f"Made {name} in {folder}, with {', '.join(parts)}."]
    notes += what_it_does(assessment.inventory)
    advice = {
        "Its files:": sorted(files),
        "These stay behind, unless you add --include PATH:": left_behind,
        "A plugin cannot carry:": not_carried,
        "Before you remove anything, add these permission rules. The plugin's names have a prefix:": [
            rule.advice for rule in rules
        ],
        "Once it is installed, remove these originals, so that nothing runs twice:": to_remove,
    }
    for heading, lines in advice.items():
        notes += [heading, *(f"  {line}" for line in lines)] if lines else []
    data = {
        "name": name,
        "source": f"./{folder}",
        "files": sorted(files),
        "left_behind": list(gathering.left_behind),
        "not_carried": not_carried + left_behind,
        "rules_to_add": [rule.as_json() for rule in rules],
        "to_remove": to_remove,
        "variables": list(gathering.variables.places),
    }
    next_step = f"`dtm test {name} --run-code` tries it. Its skills and agents are now called {name}:NAME."
    return Plan(edit.save(), notes, warnings + edit.warnings, next_step, data)


def _read_json(tree: Tree, path: str) -> Node:
    """The root of a JSON file that may be absent. Raises if it exists and cannot be parsed."""
    document = JsonDocument(tree, path)
    if document.fault and tree.kind(path):
        line = f"Fix line {document.lines.position(document.fault.offset)[0]}." if document.was_read else ""
        raise DtmError(document.fault.cause, line)
    return document.root


def _components(project: Project, settings: Node) -> list[Component]:
    """All the project's components, with their paths from the project's root."""
    in_files = [
        replace(component, file=own_path(component.file))
        for kind in _FILE_KINDS
        for component in kind.of(project.as_plugin).components()
    ]
    hooks = [
        Component(Hooks.name, event, SETTINGS, node=group)
        for event, groups in settings["hooks"].fields()
        for group in groups.elements()
    ]
    servers = [
        Component(McpServers.name, name, SERVERS, node=server)
        for name, server in _read_json(project.tree, SERVERS)["mcpServers"].fields()
    ]
    return [component for component in in_files if project.file(component.file)] + hooks + servers


def _choose(
    components: list[Component], request: ImportRequest, turned_off: Sequence[str]
) -> list[Component]:
    """The components that --only selects, or else all. A `turned_off` server is chosen only by its name."""

    def words_for(component: Component) -> set[str]:
        """The values of --only that select `component`."""
        own = {component.name, f"{component.kind}:{component.name}"}
        return own if is_off(component) else own | {component.kind, f"{component.kind}s"}

    def is_off(component: Component) -> bool:
        return component.kind == McpServers.name and component.name in turned_off

    if not components:
        raise DtmError(
            f"{request.folder} has nothing to import: no {', '.join(IMPORTED_KINDS)}.",
            "Give a project's folder, or a .claude folder.",
        )
    known = {word for component in components for word in words_for(component)}
    if unknown := [word for word in request.only if word not in known]:
        names = sorted({component.name for component in components})
        hint = did_you_mean(unknown[0], known, f"It has {first_few(names, 30)}.")
        raise DtmError(f"There is no {unknown[0]} to import.", hint)
    if request.only:
        return [component for component in components if words_for(component).intersection(request.only)]
    if not (chosen := [component for component in components if not is_off(component)]):
        raise DtmError(
            f"{request.folder} has only servers that it turns off.", "Name them with --only to take them."
        )
    return chosen


def _prefixing(project: Project, chosen: list[Component], plugin: str) -> Prefixing:
    """The renaming that the chosen components undergo as parts of `plugin`."""
    files = {component.file for component in chosen}

    def names_of(kind: Kind) -> list[str]:
        return [kind.offered_as(part)[0] for part in kind.components() if own_path(part.file) in files]

    # In a project an agent goes by its name alone. In a plugin, its subfolders come before that.
    agents = {name.rpartition(":")[2]: f"{plugin}:{name}" for name in names_of(Agents.of(project.as_plugin))}
    commands = {
        name: f"{plugin}:{name}"
        for kind in _FILE_KINDS
        if kind.called_with == "Skill"
        for name in names_of(kind.of(project.as_plugin))
    }
    servers = [component.name for component in chosen if component.kind == McpServers.name]
    return Prefixing(plugin, servers, agents, commands)


def _gather(gathering: Gathering, chosen: list[Component], included: list[str]) -> dict[str, Any]:
    """Take the files of the `chosen` and the `included` paths. Return the hooks and MCP files to create, by path."""
    hooks: dict[str, list[Any]] = {}
    servers = {}
    for component in chosen:
        node, file = component.node, component.file
        if not node:
            gathering.take_component(file, posixpath.dirname(file) if component.kind == Skills.name else "")
        elif not isinstance(node.value, dict):
            raise DtmError(f"In {file}, {node.label} is not an object.")
        elif component.kind == McpServers.name:
            servers[component.name] = gathering.program(node, file, is_server=True)
        else:
            hooks.setdefault(component.name, []).append(gathering.hook_group(component.name, node, file))
    gathering.finish()
    for path in included:
        for file in gathering.project.files_in(path) or [path]:
            gathering.take_component(file)
    files: dict[str, dict[str, Any]] = {
        Hooks.default_place: {"hooks": hooks},
        McpServers.default_place: {"mcpServers": servers},
    }
    return {path: value for path, value in files.items() if any(value.values())}


def _variables_needed(settings: Node, files: Files) -> list[str]:
    """The variables that the settings' `env` sets and a file of the plugin names."""
    names = [name for name, _ in settings["env"].fields()]
    if not names:
        return []
    texts = map(legible_part, files.values())
    return sorted({name for text in texts for name in names if re.search(rf"\b{re.escape(name)}\b", text)})


def _not_carried(project: Project, settings: Node, chosen: list[Component]) -> list[str]:
    """One line for each thing in the project that the plugin does not take, such as CLAUDE.md."""

    def lines_on(why: str, *paths: Path) -> list[str]:
        return [f"{HOST.path_from(root, path)}: {why}" for path in paths if path.exists()]

    root, folder = project.root, project.folder
    instructions = (root / "CLAUDE.md", folder / "CLAUDE.md", folder / "rules")
    lines = lines_on("instructions, which only a project or a user can have", *instructions)
    if keys := [key for key, _ in settings.fields() if key not in ("hooks", "$schema", TURNED_OFF)]:
        lines.append(f"{SETTINGS}: {', '.join(keys)}")
    taken = {component.name for component in chosen if component.kind == McpServers.name}
    lines += [
        f"{SERVERS}: {name}, which {SETTINGS} turns off. --only takes it by name"
        for name in settings[TURNED_OFF].strings()
        if name not in taken
    ]
    for file in Agents.of(project.as_plugin).documents:
        ignored = sorted(filter(file.root.has, IGNORED_AGENT_KEYS))
        if ignored and any(component.file == own_path(file.path) for component in chosen):
            lines.append(f"{own_path(file.path)}: {', '.join(ignored)}, which a plugin's agent cannot have")
    personal = (folder / "settings.local.json", root / ".claude.json", folder / ".claude.json")
    return lines + lines_on("personal, and not copied", *personal)


def _rules_to_add(project: Project, plugin: Plugin) -> tuple[list[StaleRule], list[str]]:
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


def _left_behind(reasons: dict[str, str], to_remove: list[str]) -> list[str]:
    """One line for each path that stays behind, with its reason. `to_remove` are the originals."""
    originals = set(to_remove)
    return [
        f"{path}: {why}"
        + ("" if originals.isdisjoint(parents_of(path)) else ". Keep it when you remove its skill")
        for path, why in reasons.items()
    ]


def _to_remove(chosen: list[Component]) -> list[str]:
    """One line for each original to remove from the project once the plugin is installed."""
    lines = []
    for component in chosen:
        if component.node:
            lines.append(f"{component.file}: the {component.kind} {component.name}")
        elif component.kind == Skills.name:
            lines.append(posixpath.dirname(component.file))
        else:
            lines.append(component.file)
    return list(dict.fromkeys(lines))
