"""The lists of a person and of a project, which any copy of the mod reads over its own."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.claude_code import settings
from defer_tools_cli.deferral.entries import Place, deciding_entry
from defer_tools_cli.deferral.mod import Mod
from defer_tools_cli.formats import jsonedit, jsontext, shapes
from defer_tools_cli.system.files import BOM, UnreadableError, read_text

FORMAT = 1
# As in the mod's hooks/lists.ts.
DEFAULT_LISTING_BYTES = 24_000
# The scope of the arrays in the mod itself.
OWN_SCOPE = "mod"
_KEYS = ("deferred", "kept", "removed")
KNOWN_KEYS = (*_KEYS, "format", "listing_bytes")
_BYTE_COUNT = shapes.NUMBER.where(
    "a whole number of 0 or more", lambda number: number >= 0 and number % 1 == 0
)


@dataclass(frozen=True)
class Layer:
    """One scope's lists. `removed` takes back entries of wider scopes. `text` is None if there is no file."""

    scope: str
    path: Path
    deferred: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    text: str | None = None
    fault: str = ""
    listing_bytes: int | None = None
    unknown_keys: tuple[str, ...] = ()

    def as_text(self) -> str:
        """The file with these lists, and all else in it as it was."""
        is_blank = not (self.text or "").removeprefix(BOM).strip()
        values = {} if is_blank else jsontext.parse(self.text or "", str(self.path))
        lists = {key: getattr(self, key) for key in _KEYS if key in values or getattr(self, key)}
        values = {"format": FORMAT} | values | lists
        return jsonedit.dump(values) if is_blank else jsonedit.rewrite(self.text or "", values)


class EffectiveEntry(NamedTuple):
    """Where an entry stands once all scopes are combined, and which of them put it there."""

    place: Place
    layer: Layer


class Combined(dict[str, EffectiveEntry]):
    """The lists of several scopes merged into one, by entry."""

    # The narrowest layer that sets the budget, if any does.
    budget_layer: Layer | None = None

    @classmethod
    def of(cls, layers: Iterable[Layer]) -> "Combined":
        """Merge `layers`, which go from the widest scope to the narrowest. The narrowest wins."""
        combined = cls()
        for layer in layers:
            for entry in layer.removed:
                combined.pop(entry, None)
            combined |= dict.fromkeys(layer.kept, EffectiveEntry("kept", layer))
            combined |= dict.fromkeys(layer.deferred, EffectiveEntry("deferred", layer))
            if layer.listing_bytes is not None:
                combined.budget_layer = layer
        return combined

    @property
    def listing_bytes(self) -> int:
        """The room for the names and standing descriptions of deferred skills and agents."""
        return self.budget_layer.listing_bytes or 0 if self.budget_layer else DEFAULT_LISTING_BYTES

    def entries_in(self, place: Place) -> list[str]:
        return [entry for entry, listing in self.items() if listing.place == place]

    def place_of(self, name: str) -> Place | None:
        """The list that applies to `name`, exactly or through a pattern. None if neither does."""
        entry = deciding_entry(self, name)
        return self[entry].place if entry else None


def scope_file(scope: str) -> Path:
    folder = settings.config_folder() if scope == "user" else Path.cwd() / ".claude"
    return folder / ("defer-tools.local.json" if scope == "local" else "defer-tools.json")


def own_layer(mod: Mod) -> Layer:
    """The layer of the arrays in the mod itself."""
    return Layer(OWN_SCOPE, Path(mod.plugin.tree.absolute(mod.path)), mod.lists.deferred, mod.lists.kept)


def read_layers() -> list[Layer]:
    """The user, project and local layers, widest first. A broken one has its `fault` and no entries."""
    return [read_layer(scope) for scope in settings.SCOPES]


def read_layer(scope: str) -> Layer:
    path = scope_file(scope)
    if not os.path.lexists(path):
        return Layer(scope, path)
    try:
        text = read_text(path)
        values = jsontext.parse(text.removeprefix(BOM).strip() or "{}", str(path))
    except UnreadableError as error:
        return Layer(scope, path, fault=f"{path} {error.reason}.")
    if reason := _why_unusable(values):
        return Layer(scope, path, fault=f"{path} {reason}.")
    deferred, kept, removed = (values.get(key) or [] for key in _KEYS)
    unknown = tuple(key for key in values if key not in KNOWN_KEYS)
    budget = values.get("listing_bytes")
    return Layer(
        scope, path, deferred, kept, removed, text, listing_bytes=budget and int(budget), unknown_keys=unknown
    )


def _why_unusable(values: Any) -> str | None:
    if not isinstance(values, dict):
        return "is not a JSON object"
    if values.get("format", FORMAT) != FORMAT:
        return f"has the format {json.dumps(values['format'])}, and this dtm reads only {FORMAT}"
    if values.get("listing_bytes") is not None and _BYTE_COUNT.faults(values["listing_bytes"]):
        return f'has a "listing_bytes" that is not {_BYTE_COUNT.expected}'
    wrong = (key for key in _KEYS if values.get(key) is not None and shapes.TEXTS.faults(values[key]))
    return next((f'has a "{key}" that is not a list of strings' for key in wrong), None)


def narrowest_scope_with(entries: set[str]) -> str | None:
    """The narrowest scope that lists or removes any of `entries`, and so overrides edits in wider ones."""
    layers = (
        layer for layer in reversed(read_layers()) if entries & {*layer.deferred, *layer.kept, *layer.removed}
    )
    return next((layer.scope for layer in layers), None)
