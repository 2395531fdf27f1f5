"""The one reader of a marketplace. It takes what is there; `validation` says what is wrong with it."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from defer_tools_cli.claude_code.names import TOOLS
from defer_tools_cli.components.plugin import CATALOG, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.formats.secrets import without_tokens
from defer_tools_cli.marketplace.config import Config, read_config
from defer_tools_cli.marketplace.origin import Origin
from defer_tools_cli.reporting import DtmError, did_you_mean
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import join, normalized
from defer_tools_cli.system.tree import Tree


class Marketplace:
    def __init__(self, root: Path, tree: Tree | None = None) -> None:
        self.root = root
        self.tree = tree or Tree(str(root))
        self.catalog = JsonDocument(self.tree, CATALOG if self.tree.kind(CATALOG) else TOP_LEVEL_CATALOG)

    @classmethod
    def open(cls, root: Path) -> "Marketplace":
        """Read the marketplace at `root`, and raise UnreadableError unless its catalog is usable."""
        marketplace = cls(root)
        catalog = marketplace.catalog
        if catalog.fault:
            line, _ = catalog.lines.position(catalog.fault.offset)
            raise UnreadableError(f"{root / catalog.path}, line {line},", catalog.fault.reason)
        if not isinstance(catalog.root.get("plugins"), list):
            raise UnreadableError(str(root / catalog.path), 'has no "plugins" list')
        return marketplace

    @property
    def name(self) -> str:
        return self.catalog.root.text("name")

    @property
    def owner(self) -> str:
        return self.catalog.root["owner"].text("name")

    @property
    def description(self) -> str:
        root = self.catalog.root
        return without_tokens(root.text("description") or root["metadata"].text("description"))

    @property
    def allowed_marketplaces(self) -> list[str]:
        """The other marketplaces that plugins here may depend on."""
        return self.catalog.root["allowCrossMarketplaceDependenciesOn"].strings()

    @cached_property
    def config(self) -> Config:
        return read_config(self.root)

    @cached_property
    def origins(self) -> dict[str, Origin]:
        """Where each copied plugin came from, for display. Empty if dtm.toml cannot be read."""
        with suppress(UnreadableError):
            return self.config.origins
        return {}

    @cached_property
    def holds(self) -> dict[str, str]:
        """Why each held plugin is held, for display. Empty if dtm.toml cannot be read."""
        with suppress(UnreadableError):
            return self.config.holds
        return {}

    @cached_property
    def plugin_root(self) -> str | None:
        """The folder that bare source names are looked up in."""
        declared = self.catalog.root["metadata"].text("pluginRoot")
        return normalized(declared) if declared else None

    @cached_property
    def plugins(self) -> list[Plugin]:
        entries = (node for node in self.catalog.root["plugins"].elements() if isinstance(node.value, dict))
        return [Plugin(self.tree, self._folder_of(entry.text("source")), entry) for entry in entries]

    @cached_property
    def by_name(self) -> dict[str, Plugin]:
        first_with: dict[str, Plugin] = {}
        for plugin in self.plugins:
            first_with.setdefault(plugin.name, plugin)
        return first_with

    @cached_property
    def by_folder(self) -> dict[str | None, list[Plugin]]:
        """The plugins in each folder, which entries may share. Those stored elsewhere are under None."""
        sharing: dict[str | None, list[Plugin]] = {}
        for plugin in self.plugins:
            sharing.setdefault(plugin.folder, []).append(plugin)
        return sharing

    @cached_property
    def renames(self) -> dict[str, str | None]:
        pairs = ((old, new.value) for old, new in self.catalog.root["renames"].fields())
        return {old: new for old, new in pairs if new is None or isinstance(new, str)}

    def current_name(self, name: str) -> str | None:
        """Follow `renames` from `name` to its end, which is None if the plugin was removed.

        The name that it returns is not listed if the renames reach a dead end or form a cycle.
        """
        seen = set()
        current: str | None = name
        while current in self.renames and current not in self.by_name and current not in seen:
            seen.add(current)
            current = self.renames[current]
        return current

    def plugin(self, name: str) -> Plugin:
        """The plugin called `name`. Raises DtmError, with a hint, if there is none."""
        if name in self.by_name:
            return self.by_name[name]
        renamed = self.current_name(name)
        hint = did_you_mean(name, self.by_name, "`dtm list` shows its plugins.")
        hint = "It is a tool: see `dtm list-tools`, `add-tool` and `remove-tool`." if name in TOOLS else hint
        raise DtmError(
            f"The marketplace {self.name} has no plugin {name}.",
            f"It was renamed to {renamed}." if renamed in self.by_name else hint,
        )

    def named_or_all(self, names: Iterable[str] | None) -> list[Plugin]:
        return [self.plugin(name) for name in dict.fromkeys(names or self.by_name)]

    def plugins_in(self, folder: Path) -> list[Plugin]:
        """The entries whose source is `folder`."""
        wanted = self.tree.target(HOST.path_from(self.root, folder))
        return [] if wanted is None else self.by_folder.get(wanted, [])

    def _folder_of(self, source: str) -> str | None:
        """The folder that an entry's `source` names, or None unless it is a path within the marketplace."""
        if not source:
            return None
        if self.plugin_root is not None and "/" not in source and source != ".":
            return normalized(join(self.plugin_root, source))
        # A path that lacks its ./ is an error, but the plugin behind it can still be read.
        return normalized(source)
