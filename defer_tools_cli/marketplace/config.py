"""dtm.toml: a marketplace's settings, and where its plugins came from."""

import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from defer_tools_cli.formats.shapes import TEXT, TEXTS, ListOf, MapOf, Record, Shape, keys_with, one_of
from defer_tools_cli.marketplace.origin import SOURCE_KINDS, Origin
from defer_tools_cli.system.files import BOM, UnreadableError, read_text

CONFIG = "dtm.toml"
FORMAT = 1
SEVERITIES = ("error", "warning", "note", "off")

_MOST_LEVELS = 50
_BYTE_COUNT = Shape((int,), "a whole number of bytes", lambda count: count >= 0)
_TEXT_TABLE = MapOf(TEXT, "a table of strings")
_ORIGIN = Record(
    required={"name": TEXT, "kind": one_of(*SOURCE_KINDS)},
    optional=keys_with(TEXT, "location ref path plugin commit hash"),
)


def _table(**fields: Shape) -> Shape:
    """The shape of a table whose keys are all optional. Any other key is a fault that is not fatal."""
    return Record({}, fields, others="ignored", expected="a table")


_SETTINGS = {
    "known": _table(tools=TEXTS, events=TEXTS, keys=TEXTS),
    "validate": _table(severity=MapOf(one_of(*SEVERITIES), "a table"), ignore=MapOf(TEXTS, "a table")),
    "budget": _table(
        plugin_bytes=_BYTE_COUNT,
        total_bytes=_BYTE_COUNT,
        per_prompt_bytes=_BYTE_COUNT,
        per_tool_call_bytes=_BYTE_COUNT,
    ),
    "format": Shape((int,), f"a whole number with no quotes, as in `format = {FORMAT}`", FORMAT.__eq__),
    "origin": ListOf(_ORIGIN, "a list of [[origin]] tables"),
    "policy": Shape((dict,), "a table"),
    "test": MapOf(_table(needs=TEXTS, skip=TEXTS, arguments=_TEXT_TABLE), "a table"),
    "hold": _TEXT_TABLE,
}
TOP_LEVEL_KEYS = tuple(_SETTINGS)


@dataclass(frozen=True)
class TrialSettings:
    """A [test.PLUGIN] table.

    `needs` are programs and $VARIABLES, each of `skip` is a kind or KIND:NAME, and `arguments` are by skill.
    """

    needs: list[str] = field(default_factory=list)
    skip: list[str] = field(default_factory=list)
    arguments: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_table(cls, table: dict[str, Any]) -> "TrialSettings":
        return cls(table.get("needs", []), table.get("skip", []), table.get("arguments", {}))


@dataclass(frozen=True)
class Config:
    known_tools: frozenset[str] = frozenset()
    known_events: frozenset[str] = frozenset()
    known_keys: frozenset[str] = frozenset()
    severity: dict[str, str] = field(default_factory=dict)
    ignore: dict[str, list[str]] = field(default_factory=dict)
    plugin_budget: int | None = None
    total_budget: int | None = None
    prompt_budget: int | None = None
    tool_call_budget: int | None = None
    origins: dict[str, Origin] = field(default_factory=dict)
    # As written: `audit` interprets it.
    policy: dict[str, Any] = field(default_factory=dict)
    # Why each plugin that `update` must skip is held.
    holds: dict[str, str] = field(default_factory=dict)
    tests: dict[str, TrialSettings] = field(default_factory=dict)
    unknown_keys: tuple[str, ...] = ()


def read_config(root: Path) -> Config:
    path = root / CONFIG
    try:
        return _interpret(read_toml(path)) if os.path.lexists(path) else Config()
    except ValueError as error:
        raise UnreadableError(str(path), f"is wrong: {error}") from error


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        # tomllib's time grows with the square of a key's parts.
        if re.search(rf"^[ \t\[]*+(?:[\w\"' -]++\.){{{_MOST_LEVELS}}}", text, re.MULTILINE):
            raise RecursionError
        data = tomllib.loads(text.removeprefix(BOM))
        _require_plain(data)
        return data
    except tomllib.TOMLDecodeError as error:
        offset = _offset_in(text, str(error))
        raise UnreadableError(str(path), f"is not valid TOML: {error}", offset) from error
    except RecursionError as error:
        reason = f"has keys or values nested deeper than the limit of {_MOST_LEVELS} levels"
        raise UnreadableError(str(path), reason) from error
    except ValueError as error:
        raise UnreadableError(str(path), f"is wrong: {error}") from error


def _offset_in(text: str, message: str) -> int:
    """The offset in `text` of the line that tomllib's error `message` names."""
    number = message.rpartition("at line ")[2].partition(",")[0]
    return sum(len(line) + 1 for line in text.split("\n")[: int(number) - 1]) if number.isdigit() else 0


def _require_plain(value: Any, depth: int = 0) -> None:
    """Raise RecursionError if `value` is nested too deeply, or ValueError if it has a NUL character."""
    if depth > _MOST_LEVELS:
        raise RecursionError
    if isinstance(value, str) and "\0" in value:
        raise ValueError("a string has a NUL character")
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for inner in value:
            _require_plain(inner, depth + 1)


def _interpret(data: dict[str, Any]) -> Config:
    """Turn parsed TOML into a Config. Raises ValueError for an invalid setting."""
    written = data.get("format")
    if isinstance(written, int) and written > FORMAT:
        raise ValueError(f"this dtm reads format {FORMAT}, not {written}; upgrade dtm")
    unknown_keys = []
    for fault in _table(**_SETTINGS).faults(data):
        key = ".".join(map(str, fault.path))
        if fault.is_fatal:
            raise ValueError(f"{key} {fault.problem}")
        # What a later release records of an origin is not the user's mistake.
        if fault.path[0] != "origin":
            unknown_keys.append(key)
    known, validate, budget = (data.get(table, {}) for table in ("known", "validate", "budget"))
    return Config(
        known_tools=frozenset(known.get("tools", ())),
        known_events=frozenset(known.get("events", ())),
        known_keys=frozenset(known.get("keys", ())),
        severity=validate.get("severity", {}),
        ignore=validate.get("ignore", {}),
        plugin_budget=budget.get("plugin_bytes"),
        total_budget=budget.get("total_bytes"),
        prompt_budget=budget.get("per_prompt_bytes"),
        tool_call_budget=budget.get("per_tool_call_bytes"),
        origins={table["name"]: Origin.from_table(table) for table in data.get("origin", [])},
        policy=data.get("policy", {}),
        holds=data.get("hold", {}),
        tests={plugin: TrialSettings.from_table(table) for plugin, table in data.get("test", {}).items()},
        unknown_keys=tuple(unknown_keys),
    )
