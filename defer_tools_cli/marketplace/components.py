"""What Claude Code loads from a plugin: its default places, and what its manifest and entry declare."""

from dataclasses import dataclass, field

from defer_tools_cli.formats.document import JsonDocument, Node
from defer_tools_cli.marketplace.catalog import CATALOG, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.system.paths import contains_path, join, normalized
from defer_tools_cli.system.tree import Tree

SKILL_FILE = "SKILL.md"
HOOKS_FILE = "hooks/hooks.json"
MCP_FILE = ".mcp.json"
LSP_FILE = ".lsp.json"
MONITORS_FILE = "monitors/monitors.json"
# What can start a program just because the plugin is loaded.
RUNNING_PLACES = frozenset(("hooks", "monitors", "bin", "settings.json", MCP_FILE, LSP_FILE))
# Declaring one of these keys in the manifest switches its folder off.
REPLACEABLE_FOLDERS = {"commands": "commands", "agents": "agents", "outputStyles": "output-styles"}
COMPONENT_KEYS = ("skills", *REPLACEABLE_FOLDERS, "hooks", "mcpServers", "lspServers")


@dataclass(frozen=True)
class Configured:
    """Components described in JSON: the files that hold them, and those written inline."""

    files: list[JsonDocument] = field(default_factory=list)
    inline: list[Node] = field(default_factory=list)


@dataclass(frozen=True)
class Components:
    """Markdown components are paths in the tree."""

    skill_folders: list[str]
    skills: list[str]
    commands: list[str]
    agents: list[str]
    styles: list[str]
    hooks: Configured
    mcp: Configured
    lsp: Configured
    monitors: Configured

    @property
    def hook_maps(self) -> list[Node]:
        return [file.root["hooks"] for file in self.hooks.files] + self.hooks.inline

    @property
    def mcp_maps(self) -> list[Node]:
        roots = [file.root for file in self.mcp.files]
        return [
            root if root.get("mcpServers") is None else root["mcpServers"] for root in roots
        ] + self.mcp.inline

    @property
    def lsp_maps(self) -> list[Node]:
        return [file.root for file in self.lsp.files] + self.lsp.inline

    @property
    def modules(self) -> list[Node]:
        return [module for file in self.hooks.files for module in file.root["modules"].elements()]


def read_components(plugin: Plugin) -> Components:
    folders = _skill_folders(plugin)
    return Components(
        skill_folders=folders,
        skills=list(dict.fromkeys(skill for folder in folders for skill in _skills_in(plugin.tree, folder))),
        commands=_markdown(plugin, "commands"),
        agents=_markdown(plugin, "agents"),
        styles=_markdown(plugin, "outputStyles"),
        hooks=_configured(plugin, declared(plugin.declarations, "hooks"), HOOKS_FILE),
        mcp=_configured(plugin, declared(plugin.declarations[:1], "mcpServers"), MCP_FILE),
        lsp=_configured(plugin, declared(plugin.declarations[:1], "lspServers"), LSP_FILE),
        monitors=_configured(plugin, declared(plugin.declarations[:1], "monitors"), MONITORS_FILE),
    )


def declared(declarations: list[Node], key: str) -> list[Node]:
    """Each path or inline value given for `key`."""
    found = []
    for declaration in declarations:
        if declaration.has(key):
            found += declaration[key].one_or_more()
        if key in ("monitors", "outputStyles", "themes") and declaration.has("experimental"):
            found += declaration["experimental"][key].one_or_more()
    return found


def declared_paths(declarations: list[Node], key: str) -> list[Node]:
    nodes = declared(declarations, key)
    if key == "commands":
        nodes += [command["source"] for node in nodes for _, command in node.fields()]
    return [node for node in nodes if isinstance(node.value, str)]


def resolve(plugin: Plugin, node: Node) -> str | None:
    """The path in the tree that `node` names, unless it leaves the plugin."""
    path = normalized(node.value) if isinstance(node.value, str) and plugin.folder is not None else None
    return None if path is None else plugin.path(path)


def _resolved(plugin: Plugin, nodes: list[Node]) -> list[str]:
    return [path for node in nodes if (path := resolve(plugin, node)) is not None]


def picks_skills_from_root(plugin: Plugin) -> bool:
    """Whether the entry names its own skills out of a marketplace root that others may share."""
    return plugin.folder == "" and plugin.entry is not None and bool(plugin.entry.get("skills"))


def ships_with(plugin: Plugin, name: str) -> bool:
    """Taken out of a marketplace's root, a plugin leaves behind the catalog and other entries' skills."""
    if name.startswith("skills/") and picks_skills_from_root(plugin):
        return any(contains_path(folder, name) for folder in _skill_folders(plugin))
    return name not in (CATALOG, TOP_LEVEL_CATALOG)


def _skill_folders(plugin: Plugin) -> list[str]:
    if plugin.folder is None:
        return []
    folders = _resolved(plugin, declared(plugin.declarations, "skills"))
    if picks_skills_from_root(plugin):
        return folders
    if plugin.tree.kind(plugin.path("skills")) == "folder":
        return [plugin.path("skills"), *folders]
    return folders or ([plugin.folder] if plugin.tree.kind(plugin.path(SKILL_FILE)) else [])


def _skills_in(tree: Tree, folder: str) -> list[str]:
    entries = tree.entries(folder)
    if SKILL_FILE in entries:
        return [join(folder, SKILL_FILE)]
    children = (join(folder, name) for name, kind in entries.items() if kind == "folder")
    return [join(child, SKILL_FILE) for child in children if SKILL_FILE in tree.entries(child)]


def _markdown(plugin: Plugin, key: str) -> list[str]:
    if plugin.folder is None:
        return []
    places = _resolved(plugin, declared_paths(plugin.declarations, key))
    if not declared(plugin.declarations[:1], key):
        places.insert(0, plugin.path(REPLACEABLE_FOLDERS[key]))
    found = []
    for place in places:
        kind = plugin.tree.kind(place)
        if kind == "folder":
            found += [path for path, kind in plugin.tree.walk(place, follow_links=True) if kind != "folder"]
        elif kind:
            found.append(place)
    return sorted({path for path in found if path.endswith(".md")})


def _configured(plugin: Plugin, nodes: list[Node], default: str) -> Configured:
    paths = [plugin.path(default)] if plugin.folder is not None else []
    paths += [path for path in _resolved(plugin, nodes) if path.endswith(".json")]
    return Configured(
        [JsonDocument(plugin.tree, path) for path in dict.fromkeys(paths) if plugin.tree.kind(path)],
        [node for node in nodes if isinstance(node.value, dict)],
    )
