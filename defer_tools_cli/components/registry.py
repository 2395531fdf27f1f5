"""Every kind of component. Nothing else in dtm lists them."""

from pathlib import Path

from defer_tools_cli.components.file_kinds import (
    Agents,
    Commands,
    FileKind,
    InlineShell,
    OutputStyles,
    Programs,
    Skills,
    Themes,
    Workflows,
)
from defer_tools_cli.components.json_kinds import (
    Channels,
    Hooks,
    Installer,
    LspServers,
    McpServers,
    Mods,
    Monitors,
    Settings,
)
from defer_tools_cli.components.kind import Component, Kind
from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.system.tree import Tree

# In the order in which `show` gives them.
KINDS: tuple[type[Kind], ...] = (
    Skills,
    Commands,
    Agents,
    OutputStyles,
    Themes,
    Workflows,
    InlineShell,
    Programs,
    Hooks,
    Mods,
    McpServers,
    Channels,
    LspServers,
    Monitors,
    Settings,
    Installer,
)
KINDS_BY_NAME = {kind.name: kind for kind in KINDS}
MANIFEST_KEYS = [kind.manifest_key for kind in KINDS if kind.manifest_key]
# The names at the top of a plugin that can start a program just because it is loaded.
RUNNING_PLACES = frozenset(
    kind.top_level_place() for kind in KINDS if kind.runs_on_load and kind.default_place
)


def inventory(plugin: Plugin) -> list[Component]:
    """Every component of `plugin`, of all kinds."""
    return [component for kind in KINDS for component in kind.of(plugin).components()]


def named_by_entry(plugin: Plugin) -> list[Component]:
    """The skills, agents and the like that the entry of a plugin stored elsewhere names. They are not read."""
    kinds = [kind for kind in KINDS if issubclass(kind, FileKind) and plugin.folder is None]
    return [component for kind in kinds for component in kind.of(plugin).named_by_entry()]


def looks_like_plugin(folder: Path) -> bool:
    """Whether `folder` has a manifest or a component that marks a plugin.

    A misplaced manifest counts too, so that validation can report it.
    """
    plugin = Plugin(Tree(str(folder)), "")
    has_manifest = plugin.has(MANIFEST) or plugin.has("plugin.json")
    return has_manifest or any(kind.of(plugin).marks_a_plugin for kind in KINDS)
