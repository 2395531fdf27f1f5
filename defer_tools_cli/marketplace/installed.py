"""The plugins that the user's Claude Code loads in the current folder, read from its files."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.claude_code import records, settings
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.system.tree import Tree


class InstalledPlugin(NamedTuple):
    """A plugin that is enabled in the user's Claude Code.

    `plugin` is None if its files are gone. `marketplace` is its marketplace's folder, or None if Claude Code
    has its own clone.
    """

    id: str
    scope: str
    plugin: Plugin | None
    marketplace: Path | None

    @property
    def name(self) -> str:
        return self.id.rpartition("@")[0]

    @property
    def marketplace_name(self) -> str:
        return self.id.rpartition("@")[2]


def enabled_plugins_here(name: str | None = None) -> list[InstalledPlugin]:
    """The plugins that are enabled in the current folder: all, or those called `name`.

    Of two with the same name, Claude Code loads the first.
    """
    read = cache(stored_catalog)
    found = []
    for plugin_id, scope in settings.enabled_plugins().items():
        own_name, _, source = plugin_id.rpartition("@")
        if name not in (None, own_name) or source == "builtin":
            continue
        root, is_folder = records.stored_at(source), isinstance(records.registered_source(source), Path)
        marketplace = read(root)
        plugin = marketplace and marketplace.by_name.get(marketplace.current_name(own_name) or "")
        # A marketplace that is a folder is read in place. From any other, Claude Code copied the plugin.
        if plugin and not (is_folder and plugin.folder is not None):
            plugin = _cached_copy(plugin_id, plugin)
        present = plugin if plugin and plugin.is_present else None
        found.append(InstalledPlugin(plugin_id, scope, present, marketplace=root if is_folder else None))
    return found


def stored_catalog(location: Path | None) -> Marketplace | None:
    """The marketplace that Claude Code keeps at `location`: a folder, or for an export just the catalog's file."""
    if location and location.is_file():
        marketplace = Marketplace(location.parent)
        marketplace.catalog = JsonDocument(marketplace.tree, location.name)
        return marketplace
    return Marketplace(locate.real(location)) if location and locate.is_marketplace(location) else None


def _cached_copy(plugin_id: str, listed: Plugin) -> Plugin | None:
    """The installed copy of `listed` in Claude Code's cache, preferring the one for the current folder."""
    installs = records.installations(plugin_id)
    here = [record for record in installs if records.is_for_current_folder(record)]
    folder = next((record.get("installPath") for record in [*here, *installs]), None)
    return Plugin(Tree(str(locate.real(folder))), "", listed.entry) if isinstance(folder, str) else None
