"""A marketplace's copy of defer-tools, and the one that comes with dtm."""

from dataclasses import dataclass
from pathlib import Path

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.deferral.arrays import DEFERRED, KEPT, MODULE, read_array, set_array
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.locate import PERSONAL_NAME
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Files
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.system.tree import Tree

MOD_NAME = "defer-tools"


@dataclass(frozen=True)
class ToolLists:
    deferred: list[str]
    kept: list[str]

    @classmethod
    def parse(cls, text: str) -> "ToolLists":
        def names_in(array: str) -> list[str]:
            return list(dict.fromkeys(listed.name for listed in read_array(text, array)))

        return cls(names_in(DEFERRED), names_in(KEPT))

    def written_into(self, text: str) -> str:
        """The module `text` with its arrays set to these lists."""
        return set_array(set_array(text, DEFERRED, self.deferred), KEPT, self.kept)


@dataclass(frozen=True)
class Mod:
    """A copy of defer-tools: its plugin, and the path, text and lists of its register.ts."""

    plugin: Plugin
    path: str
    text: str
    lists: ToolLists


def bundled_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "bundled" / MOD_NAME
    return in_wheel if in_wheel.is_dir() else package.parent / "plugins" / MOD_NAME


def bundled_files() -> Files:
    return list_contents(Tree(str(bundled_folder())), "").read()


def mod_name(marketplace: Marketplace) -> str | None:
    """What defer-tools is called in this marketplace, if it is there."""
    name = marketplace.current_name(MOD_NAME)
    if name in marketplace.by_name:
        return name
    copies = (name for name, origin in marketplace.config.origins.items() if origin.source.kind == "bundled")
    return next((name for name in copies if name in marketplace.by_name), None)


def is_only_for_the_mod(marketplace: Marketplace) -> bool:
    """Whether this is the personal marketplace with the mod alone, which its user need not know about."""
    return marketplace.name == PERSONAL_NAME and list(marketplace.by_name) == [MOD_NAME]


def require_mod_name(marketplace: Marketplace) -> str:
    name = mod_name(marketplace)
    if not name:
        raise DtmError(
            f"The marketplace {marketplace.name} ({marketplace.root}) has no {MOD_NAME}.",
            f"`dtm add {MOD_NAME}` adds it.",
        )
    return name


def read_mod(marketplace: Marketplace) -> Mod:
    return read_copy(marketplace.plugin(require_mod_name(marketplace)))


def bundled_mod() -> Mod:
    return read_copy(Plugin(Tree(str(bundled_folder())), ""))


def read_copy(plugin: Plugin) -> Mod:
    """Read `plugin` as a copy of defer-tools. Raises DtmError if its lists cannot be read."""
    plugin.local_folder()
    path = plugin.path(MODULE)
    try:
        text = plugin.tree.read_text(path)
        return Mod(plugin, path, text, ToolLists.parse(text))
    except UnreadableError as error:
        raise UnreadableError(plugin.tree.absolute(path), error.reason) from error
