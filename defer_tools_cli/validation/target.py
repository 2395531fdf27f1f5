"""What `validate` checks: a marketplace, one plugin of a marketplace, or a lone plugin."""

from dataclasses import dataclass
from pathlib import Path

from defer_tools_cli.components.registry import looks_like_plugin
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError


@dataclass(frozen=True)
class Target:
    """The marketplace or plugin to validate.

    `folder` is what was asked for. `marketplace` is that folder, a marketplace that lists it, or None.
    """

    folder: Path
    marketplace: Path | None
    one_plugin: bool = False

    @property
    def root(self) -> Path:
        return self.marketplace or self.folder

    def at(self, root: Path) -> "Target":
        """The same target in a copy of its root, such as a checkout of another revision."""
        folder = root / self.folder.relative_to(self.root)
        return Target(folder, root if self.marketplace else None, self.one_plugin)

    def exists(self) -> bool:
        if not self.marketplace:
            return self.folder.is_dir()
        if self.one_plugin:
            return bool(Marketplace(self.marketplace).plugins_in(self.folder))
        return locate.is_marketplace(self.marketplace)


def whole_marketplace(root: Path) -> Target:
    return Target(root, root)


def find_target(path: str | None, marketplace: str | None, may_fall_back: bool) -> Target:
    """The target at `path`, else the named marketplace, else the nearest marketplace or plugin.

    `may_fall_back` is as for `locate.root_to_check`.
    """
    if path:
        folder = locate.folder_meant(path)
        if locate.is_marketplace(folder) and not path.endswith("plugin.json"):
            return whole_marketplace(folder)
        target = _plugin_at(folder)
        if not target.marketplace and not looks_like_plugin(folder):
            raise DtmError(
                f"{folder} is neither a marketplace nor a plugin.",
                "Give the folder that contains .claude-plugin/.",
            )
        return target
    if named := locate.named_root(marketplace):
        return whole_marketplace(named)
    here = locate.real(".")
    for folder in (here, *here.parents):
        if locate.is_marketplace(folder):
            return whole_marketplace(folder)
        if locate.has_manifest(folder):
            target = _plugin_at(folder)
            return whole_marketplace(target.marketplace) if target.marketplace else target
    root = locate.root_to_check(None, may_fall_back)
    if not locate.is_marketplace(root):
        raise locate.no_marketplace_at(here)
    return whole_marketplace(root)


def _plugin_at(folder: Path) -> Target:
    """The target for the plugin in `folder`, with the marketplace that lists it, if one does."""
    root = locate.nearest_marketplace(folder)
    is_listed = root and Marketplace(root).plugins_in(folder)
    return Target(folder, root if is_listed else None, one_plugin=True)
