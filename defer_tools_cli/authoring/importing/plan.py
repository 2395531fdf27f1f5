"""Choosing what to import, and planning the plugin."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from defer_tools_cli.audit.wording import what_it_does
from defer_tools_cli.authoring.checking import check_staged
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.folders import folder_for, require_free
from defer_tools_cli.authoring.importing import remainder
from defer_tools_cli.authoring.importing.gathering import Gathering
from defer_tools_cli.authoring.importing.project import SERVERS, SETTINGS, TURNED_OFF, Project, own_path
from defer_tools_cli.authoring.names import require_new_plugin_name
from defer_tools_cli.authoring.staging import stage
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.kinds.agent import Agents
from defer_tools_cli.components.kinds.hook import Hooks
from defer_tools_cli.components.kinds.mcp import McpServers
from defer_tools_cli.components.kinds.skill import Skills
from defer_tools_cli.components.plugin import MANIFEST
from defer_tools_cli.components.registry import KINDS, inventory
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import JsonDocument, Node
from defer_tools_cli.formats.versions import FIRST_VERSION
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import require_within_limit
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.spelling import counted, did_you_mean, first_few
from defer_tools_cli.system.blobs import Blob
from defer_tools_cli.system.files import encode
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


def plan_import(marketplace: Marketplace, request: ImportRequest) -> Plan:
    name, project = request.name, Project(request.folder)
    require_new_plugin_name(marketplace, name, "Choose another with --name.")
    folder = folder_for(marketplace, name)
    require_free(marketplace, folder, "Choose another name with --name.")
    settings = _read_json(project.own_tree, "settings.json")
    chosen = _choose(_components(project, settings), request, settings[TURNED_OFF].strings())
    servers = [component.name for component in chosen if component.kind == McpServers.name]
    gathering = Gathering(project, name, servers, _agent_names(project, chosen, name))
    description = request.description or f"From the Claude Code folder of {project.root.name}."
    manifest = {
        "name": name,
        "version": FIRST_VERSION,
        "description": description,
        "author": {"name": marketplace.owner or marketplace.name},
    }
    json_files = {MANIFEST: manifest} | _gather(gathering, chosen)
    files = gathering.files | {path: Blob(encode(jsonedit.dump(value))) for path, value in json_files.items()}
    require_within_limit(files)
    staged = stage(marketplace, name, files, {})
    assessment, edit = check_staged(staged, marketplace, None), Edit(marketplace)
    warnings = assessment.refuse_errors(request.force) + list(dict.fromkeys(gathering.warnings))
    warnings += [
        f"A secret in {place} was not copied. Each user sets {variable}."
        for variable, place in gathering.variables.places.items()
    ]
    warnings += [
        f"It uses {variable}, which {SETTINGS} sets and a plugin cannot. Each user sets it."
        for variable in remainder.variables_needed(settings, files)
    ]
    edit.change.create_folder(folder, files)
    edit.add_entry(name, f"./{folder}", {})
    not_carried, to_remove = remainder.not_carried(project, settings, chosen), remainder.to_remove(chosen)
    counts = Counter(
        component.kind for component in inventory(staged.plugin) if component.kind in IMPORTED_KINDS
    )
    parts = (
        counted(count, "MCP server" if kind == McpServers.name else kind) for kind, count in counts.items()
    )
    notes = [f"Made {name} in {folder}, with {', '.join(parts)}."]
    notes += what_it_does(assessment.inventory)
    advice = {
        "A plugin cannot carry:": not_carried,
        "Once it is installed, remove these originals, so that nothing runs twice:": to_remove,
    }
    for heading, lines in advice.items():
        notes += [heading, *(f"  {line}" for line in lines)] if lines else []
    data = {
        "name": name,
        "source": f"./{folder}",
        "not_carried": not_carried,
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
        raise DtmError(
            f"There is no {unknown[0]} to import.",
            did_you_mean(
                unknown[0],
                known,
                f"It has {first_few(sorted({component.name for component in components}), 30)}.",
            ),
        )
    if request.only:
        return [component for component in components if words_for(component).intersection(request.only)]
    if not (chosen := [component for component in components if not is_off(component)]):
        raise DtmError(
            f"{request.folder} has only servers that it turns off.", "Name them with --only to take them."
        )
    return chosen


def _agent_names(project: Project, chosen: list[Component], plugin: str) -> dict[str, str]:
    """A map from each chosen agent's name in the project to its name in the plugin."""
    # In a project an agent goes by its name alone. In a plugin, the plugin's name and its subfolders precede
    # it.
    agents, files = Agents.of(project.as_plugin), {component.file for component in chosen}
    names = [agents.offered_as(agent)[0] for agent in agents.components() if own_path(agent.file) in files]
    return {name.rpartition(":")[2]: f"{plugin}:{name}" for name in names}


def _gather(gathering: Gathering, chosen: list[Component]) -> dict[str, Any]:
    """Take the chosen components' files, and return the hooks and MCP files to create, by path."""
    hooks: dict[str, list[Any]] = {}
    servers = {}
    for component in chosen:
        node = component.node
        if not node:
            is_folder = component.kind == Skills.name
            for path in (
                gathering.project.files_in(posixpath.dirname(component.file))
                if is_folder
                else [component.file]
            ):
                gathering.take(path)
        elif not isinstance(node.value, dict):
            raise DtmError(f"In {component.file}, {node.label} is not an object.")
        elif component.kind == McpServers.name:
            servers[component.name] = gathering.program(node, component.file, is_server=True)
        else:
            group = node.value | {
                "hooks": [gathering.program(handler, component.file) for handler in node["hooks"].elements()]
            }
            if matcher := gathering.with_tool_names(node.text("matcher")):
                agents = gathering.agents if component.name.startswith("Subagent") else {}
                group["matcher"] = "|".join(agents.get(name, name) for name in matcher.split("|"))
            hooks.setdefault(component.name, []).append(group)
    files: dict[str, dict[str, Any]] = {
        Hooks.default_place: {"hooks": hooks},
        McpServers.default_place: {"mcpServers": servers},
    }
    return {path: value for path, value in files.items() if any(value.values())}
