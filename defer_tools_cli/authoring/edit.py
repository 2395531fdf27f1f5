"""Edits to a marketplace's catalog, manifests and dtm.toml, gathered into one change."""

from typing import Any

from defer_tools_cli.authoring.config_edit import ConfigEdit
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import Document, JsonDocument, Node
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.system.files import UnreadableError


class Edit:
    """Pending edits to the catalog, manifests and dtm.toml, which `save` turns into one Change."""

    def __init__(self, marketplace: Marketplace) -> None:
        self.marketplace = marketplace
        self.change = Change(marketplace.root)
        self.config = ConfigEdit(marketplace.root)
        self.catalog = marketplace.catalog.editable()
        self.warnings: list[str] = []
        self._entries = list(self.catalog["plugins"])
        self._files: dict[str, tuple[Document, dict[str, Any]]] = {}
        self._moved: tuple[str, str] | None = None

    def file(self, document: JsonDocument) -> dict[str, Any]:
        """The editable object in a JSON file. `save` writes any changes to it."""
        path = self.change.real_path(document.path)
        if path not in self._files:
            self._files[path] = document, document.editable()
        return self._files[path][1]

    def entry(self, plugin: Plugin) -> dict[str, Any]:
        """The plugin's editable catalog entry."""
        assert plugin.entry
        entry: dict[str, Any] = self._entries[int(plugin.entry.path[1])]
        return entry

    def replace(self, node: Node, value: Any) -> None:
        """Replace the value at `node`, in the catalog or a manifest."""
        assert isinstance(node.document, JsonDocument)
        parent: Any = self.catalog if node.document is self.marketplace.catalog else self.file(node.document)
        for key in node.path[:-1]:
            parent = parent[key]
        parent[node.path[-1]] = value

    def add_entry(self, name: str, source: Any, fields: dict[str, Any]) -> None:
        self.catalog["plugins"].append({"name": name, "source": source, **fields})
        self.reuse_name(name)

    def reuse_name(self, name: str, heir: str = "") -> None:
        """Clear the record that `name` was renamed or removed. `heir` is the plugin that takes it."""
        renames = self.catalog.get("renames")
        if not isinstance(renames, dict) or name not in renames:
            return
        successor, meant = renames.pop(name), self.marketplace.current_name(name)
        if meant and meant != heir:
            self.warnings.append(
                f"{name} used to mean {meant}. Users who have not migrated yet get this plugin instead."
            )
        # Older names that led through this one go on leading to the plugin that they meant.
        renames |= {old: successor for old, new in renames.items() if new == name and successor}
        if not renames:
            del self.catalog["renames"]

    def record_rename(self, old: str, new: str | None) -> None:
        """Record in the catalog's `renames` that `old` is now `new`, or with None that it was removed."""
        renames = self.catalog.setdefault("renames", {})
        if not isinstance(renames, dict):
            raise UnreadableError(self.marketplace.catalog.path, 'has "renames" that are not an object')
        renames[old] = new

    def move_folder(self, old: str, new: str) -> None:
        self._moved = old, new

    def save(self) -> Change:
        """Return the Change with all the edits, ordered so that the marketplace loads after each step."""
        for path, (document, data) in self._files.items():
            self.change.write(path, jsonedit.rewrite(document.text, data), was=document.text)
        self.config.save(self.change)
        catalog = self.marketplace.catalog
        self.change.write(catalog.path, jsonedit.rewrite(catalog.text, self.catalog), was=catalog.text)
        if self._moved:
            self.change.move_folder(*self._moved)
        return self.change
