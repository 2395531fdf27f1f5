"""A marketplace as it is at some revision, with every submodule that its plugins need."""

from contextlib import AbstractContextManager
from pathlib import Path

from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import contains_path
from defer_tools_cli.vcs.checkout import Checkout, checked_out


def at_revision(root: Path, revision: str) -> AbstractContextManager[Checkout]:
    """A scratch copy of the marketplace or lone plugin in `root`. Raises NoHistoryError unless it is whole."""
    return checked_out(str(root), revision, _is_needed)


def _is_needed(root: Path, submodule: str) -> bool:
    """Whether the submodule holds a plugin, lies in one, or is where a plugin's symlink leads."""
    if not locate.is_marketplace(root):
        return True
    marketplace = Marketplace(root)
    tree = marketplace.tree
    folders = [folder for folder in marketplace.by_folder if folder is not None]
    paths = [*folders, *(path for folder in folders for path, _ in tree.walk(folder, follow_links=True))]
    # A symlink into an empty submodule dangles, so its target is worked out without looking for it.
    places = [HOST.real_path(root / path) for path in paths]
    lies_in_plugin = any(contains_path(folder, submodule) for folder in folders)
    return lies_in_plugin or any(place.is_relative_to(root / submodule) for place in places)
