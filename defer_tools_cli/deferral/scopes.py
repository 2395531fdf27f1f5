"""The lists of a person and of a project, which any copy of the mod reads over its own."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.deferral.entries import (
    Place,
    deciding_entry,
    is_extended,
    is_mcp_tool,
    is_tool_name,
    standard_form,
)
from defer_tools_cli.deferral.known import known_tools, proper_spelling
from defer_tools_cli.deferral.mod import Mod
from defer_tools_cli.formats import jsonedit, shapes
from defer_tools_cli.reporting import near_miss
from defer_tools_cli.system.files import BOM
from defer_tools_cli.system.host import HOST

FORMAT = 1
# As in the mod's hooks/lists.ts.
DEFAULT_LISTING_BYTES = 24_000
# The scope of the arrays in the mod itself.
OWN_SCOPE = "mod"
_KEYS = ("deferred", "kept", "removed")
_KNOWN_KEYS = (*_KEYS, "format", "listing_bytes")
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
    values: dict[str, Any] = field(default_factory=dict)

    def as_text(self) -> str:
        """The file with these lists, and all else in it as it was."""
        lists = {key: getattr(self, key) for key in _KEYS if key in self.values or getattr(self, key)}
        values = {"format": FORMAT} | self.values | lists
        if self.text and self.text.removeprefix(BOM).strip():
            return jsonedit.rewrite(self.text, values)
        return jsonedit.dump(values)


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


def owning_scope(scope: str) -> str:
    """The scope that owns the file of `scope`. In the home folder, the project's file is the user's."""
    return "user" if HOST.real_path(scope_file(scope)) == HOST.real_path(scope_file("user")) else scope


def own_layer(mod: Mod) -> Layer:
    """The layer of the arrays in the mod itself."""
    return Layer(OWN_SCOPE, Path(mod.plugin.tree.absolute(mod.path)), mod.lists.deferred, mod.lists.kept)


def read_layers() -> list[Layer]:
    """The user, project and local layers, widest first. A broken one has its `fault` and no entries."""
    scopes = dict.fromkeys(map(owning_scope, settings.SCOPES))
    return [_as_layer(settings.read_file(scope, scope_file(scope))) for scope in scopes]


def _as_layer(file: settings.SettingsFile) -> Layer:
    if reason := file.fault or _why_unusable(file.values):
        return Layer(file.scope, file.path, fault=f"{file.path} {reason}.")
    budget = file.values.get("listing_bytes")
    return Layer(
        file.scope,
        file.path,
        deferred=file.strings("deferred"),
        kept=file.strings("kept"),
        removed=file.strings("removed"),
        text=file.text,
        listing_bytes=budget and int(budget),
        values=file.values,
    )


def _why_unusable(values: dict[str, Any]) -> str | None:
    if values.get("format", FORMAT) != FORMAT:
        return f"has the format {json.dumps(values['format'])}, and this dtm reads only {FORMAT}"
    if values.get("listing_bytes") is not None and _BYTE_COUNT.faults(values["listing_bytes"]):
        return f'has a "listing_bytes" that is not {_BYTE_COUNT.expected}'
    wrong = (key for key in _KEYS if values.get(key) is not None and shapes.TEXTS.faults(values[key]))
    return next((f'has a "{key}" that is not a list of strings' for key in wrong), None)


def narrowest_with(entries: set[str], layers: list[Layer]) -> Layer | None:
    """The narrowest layer that lists or removes any of `entries`, and so overrides edits in wider ones."""
    having = (layer for layer in reversed(layers) if entries & {*layer.deferred, *layer.kept, *layer.removed})
    return next(having, None)


def mistakes_in(layer: Layer) -> Iterator[tuple[str, str]]:
    """Each mistake in a scope's file, with its fix. A name that may be a new tool's is no mistake."""
    if not layer.text:
        return
    for key in layer.values:
        if key not in _KNOWN_KEYS and (meant := near_miss(key, _KNOWN_KEYS, 0.7)):
            yield f'The key "{key}" in {layer.path} does nothing.', f'Write "{meant}".'
    known = known_tools()
    for entry in [*layer.deferred, *layer.kept, *layer.removed]:
        if fix := _fix_for(entry, known):
            yield f'The entry "{entry}" in {layer.path} does nothing.', fix


def _fix_for(entry: str, known: frozenset[str]) -> str | None:
    tidy = standard_form(entry.strip())
    if is_extended(tidy) or is_mcp_tool(tidy):
        meant: str | None = tidy
    else:
        meant = proper_spelling(tidy, known) or ("Agent" if tidy == "Task" else near_miss(tidy, known, 0.88))
    if meant == names.TOOL_SEARCH:
        return "Remove it: ToolSearch is how Claude loads every deferred tool."
    if meant:
        return f'Write "{meant}".' if meant != entry else None
    if is_tool_name(entry):
        return None
    return "Write a tool's name, or a pattern such as mcp__db__* or Skill(plugin:*)."
