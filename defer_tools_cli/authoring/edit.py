"""Edits to a marketplace's catalog, manifests and dtm.toml, gathered into one change."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import Document, JsonDocument, Node
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import CONFIG, FORMAT, read_config
from defer_tools_cli.marketplace.origin import Origin
from defer_tools_cli.system.files import BOM, UnreadableError, newline_of, read_text
from defer_tools_cli.system.paths import contains_path

_NEW_CONFIG = f"# dtm's settings for this marketplace, and where its plugins came from.\nformat = {FORMAT}\n"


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
        # A folder's old and new path. It moves after every other step.
        self.moved_folder: tuple[str, str] | None = None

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

    def save(self) -> Change:
        """Return the Change with all the edits, ordered so that the marketplace loads after each step."""
        for path, (document, data) in self._files.items():
            self.change.write(path, jsonedit.rewrite(document.text, data), was=document.text)
        self.config.save(self.change)
        catalog = self.marketplace.catalog
        self.change.write(catalog.path, jsonedit.rewrite(catalog.text, self.catalog), was=catalog.text)
        if self.moved_folder:
            self.change.move_folder(*self.moved_folder)
        return self.change


class ConfigEdit:
    """Edits to dtm.toml that keep its comments and formatting."""

    def __init__(self, root: Path) -> None:
        self._root = root
        # The document as text before any edit. None while nothing has needed it parsed.
        self._unedited: str | None = None

    def set_origin(self, name: str, origin: Origin) -> None:
        import tomlkit

        values = {"name": name, **origin.as_table()}
        table = self._origins.get(name)
        if table is None:
            origins = self._document.setdefault("origin", tomlkit.aot())
            table = tomlkit.table() if isinstance(origins, tomlkit.items.AoT) else tomlkit.inline_table()
            table.update({key: value for key, value in values.items() if value})
            if isinstance(origins, tomlkit.items.AoT):
                before = origins[-1].as_string() if origins else self._text
                table.trivia.indent = "" if before.replace("\r", "").endswith("\n\n") else "\n"
            origins.append(table)
            self._origins[name] = table
        for key, value in values.items():
            if value and table.get(key) != value:
                table[key] = value
            elif not value and key in table:
                del table[key]

    def drop_origin(self, name: str) -> None:
        if (table := self._origins.pop(name, None)) is not None:
            origins = self._document["origin"]
            del origins[list(origins).index(table)]
            if not origins:
                del self._document["origin"]

    def rename_origin(self, old: str, new: str) -> None:
        if (table := self._origins.pop(old, None)) is not None:
            self.drop_origin(new)
            table["name"] = new
            self._origins[new] = table

    def set_hold(self, name: str, reason: str | None) -> None:
        """Hold a plugin for `reason`, or with None release it."""
        if self._document.get("hold", {}).get(name) == reason:
            return
        if reason is not None:
            self._document.setdefault("hold", {})[name] = reason
        else:
            del self._document["hold"][name]
            if not self._document["hold"] and "#" not in self._document["hold"].as_string():
                del self._document["hold"]

    def rename_in_settings(self, old: str, new: str) -> None:
        """Rename a plugin in the policy's exceptions, in [test] and in [hold]."""
        for table in (self._document.get(key, {}) for key in ("test", "hold")):
            if old in table:
                table[new] = table.pop(old)
        exceptions = self._document.get("policy", {}).get("exceptions")
        if not isinstance(exceptions, list):
            return
        for exception in exceptions:
            if isinstance(exception, dict) and exception.get("plugin") == old:
                exception["plugin"] = new

    def move_ignored_paths(self, old: str, new: str) -> None:
        """Change the folder `old` to `new` in the patterns of [validate.ignore]."""
        for patterns in self._document.get("validate", {}).get("ignore", {}).values():
            for index, pattern in enumerate(patterns):
                if contains_path(old, pattern.removeprefix("./")):
                    patterns[index] = pattern.replace(old, new, 1)

    def save(self, change: Change) -> None:
        """Add the write of dtm.toml to `change`, if anything was edited."""
        if self._unedited is not None and (text := self._document.as_string()) != self._unedited:
            if self._text.count("\r\n") == self._text.count("\n"):
                text = text.replace("\r\n", "\n").replace("\n", newline_of(self._text))
            change.write(CONFIG, BOM + text if self._text.startswith(BOM) else text, was=self._stored_text)

    @cached_property
    def _origins(self) -> dict[str, Any]:
        return {table["name"]: table for table in self._document.get("origin", [])}

    @cached_property
    def _text(self) -> str:
        return _NEW_CONFIG if self._stored_text is None else self._stored_text

    @cached_property
    def _stored_text(self) -> str | None:
        # A file that dtm cannot understand, as from a later release, is never rewritten.
        read_config(self._root)
        return read_text(self._root / CONFIG) if os.path.lexists(self._root / CONFIG) else None

    @cached_property
    def _document(self) -> Any:
        import tomlkit

        text = self._text.removeprefix(BOM)
        document = tomlkit.parse(text if text.endswith("\n") or not text else text + newline_of(text))
        self._unedited = document.as_string()
        return document
