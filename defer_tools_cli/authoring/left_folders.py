"""The record of the folders that removed plugins left behind, for a later `remove --delete`."""

from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.journal import STATE_FOLDER
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.system.tree import Tree

_FORMAT = 1
_PATH = f"{STATE_FOLDER}/left-folders.json"


class LeftFolders:
    def __init__(self, marketplace: Marketplace) -> None:
        self._document = JsonDocument(Tree(str(marketplace.root)), _PATH)
        root = self._document.root
        listed = root["folders"].fields() if root.get("format") == _FORMAT else []
        self._folders = {name: folder.value for name, folder in listed if isinstance(folder.value, str)}

    def of(self, name: str) -> str | None:
        """The folder that the plugin `name` had when it was removed, if that is known."""
        return normalized(self._folders[name]) if name in self._folders else None

    def record(self, change: Change, name: str, folder: str | None) -> None:
        """Add to `change` recording that the plugin `name` leaves `folder`, or with None that it leaves none."""
        folders = {other: left for other, left in self._folders.items() if other != name}
        if folder is not None:
            folders[name] = folder
        if folders != self._folders:
            was = self._document.text if self._document.was_read else None
            change.write(_PATH, jsonedit.dump({"format": _FORMAT, "folders": folders}), was)
