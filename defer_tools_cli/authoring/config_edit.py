"""Edits to dtm.toml that keep its comments and formatting."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from defer_tools_cli.editing.change import Change
from defer_tools_cli.marketplace.config import CONFIG, FORMAT, read_config
from defer_tools_cli.marketplace.origin import Origin
from defer_tools_cli.system.files import BOM, newline_of, read_text
from defer_tools_cli.system.paths import contains_path

_NEW = f"# dtm's settings for this marketplace, and where its plugins came from.\nformat = {FORMAT}\n"


class ConfigEdit:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._is_edited = False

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
        self._is_edited = True

    def drop_origin(self, name: str) -> None:
        if (table := self._origins.pop(name, None)) is not None:
            origins = self._document["origin"]
            del origins[list(origins).index(table)]
            if not origins:
                del self._document["origin"]
            self._is_edited = True

    def rename_origin(self, old: str, new: str) -> None:
        if (table := self._origins.pop(old, None)) is not None:
            self.drop_origin(new)
            table["name"] = new
            self._origins[new] = table
            self._is_edited = True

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
        self._is_edited = True

    def rename_in_settings(self, old: str, new: str) -> None:
        """Rename a plugin in the policy's exceptions, in [test] and in [hold]."""
        for table in (self._document.get(key, {}) for key in ("test", "hold")):
            if old in table:
                table[new] = table.pop(old)
                self._is_edited = True
        exceptions = self._document.get("policy", {}).get("exceptions")
        for exception in exceptions if isinstance(exceptions, list) else ():
            if isinstance(exception, dict) and exception.get("plugin") == old:
                exception["plugin"] = new
                self._is_edited = True

    def move_ignored_paths(self, old: str, new: str) -> None:
        """Change the folder `old` to `new` in the patterns of [validate.ignore]."""
        for patterns in self._document.get("validate", {}).get("ignore", {}).values():
            for index, pattern in enumerate(patterns):
                if contains_path(old, pattern.removeprefix("./")):
                    patterns[index] = pattern.replace(old, new, 1)
                    self._is_edited = True

    def save(self, change: Change) -> None:
        """Add the write of dtm.toml to `change`, if anything was edited."""
        if self._is_edited:
            text = self._document.as_string()
            if self._text.count("\r\n") == self._text.count("\n"):
                text = text.replace("\r\n", "\n").replace("\n", newline_of(self._text))
            change.write(CONFIG, BOM + text if self._text.startswith(BOM) else text, was=self._stored_text)

    @cached_property
    def _origins(self) -> dict[str, Any]:
        return {table["name"]: table for table in self._document.get("origin", [])}

    @cached_property
    def _text(self) -> str:
        return _NEW if self._stored_text is None else self._stored_text

    @cached_property
    def _stored_text(self) -> str | None:
        # A file that dtm cannot understand, as from a later release, is never rewritten.
        read_config(self._root)
        return read_text(self._root / CONFIG) if os.path.lexists(self._root / CONFIG) else None

    @cached_property
    def _document(self) -> Any:
        import tomlkit

        text = self._text.removeprefix(BOM)
        return tomlkit.parse(text if text.endswith("\n") or not text else text + newline_of(text))
