"""dtm.toml: a marketplace's settings, and where its plugins came from."""

import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from defer_tools_cli.marketplace.origin import SOURCE_KINDS, Origin
from defer_tools_cli.system.files import BOM, UnreadableError, read_text

CONFIG = "dtm.toml"
FORMAT = 1
SEVERITIES = ("error", "warning", "note", "off")

_MOST_LEVELS = 50
_TABLES = {
    "known": ("tools", "events", "keys"),
    "validate": ("severity", "ignore"),
    "budget": ("plugin_bytes", "total_bytes"),
}
TOP_LEVEL_KEYS = (*_TABLES, "format", "origin", "policy", "test", "hold")


@dataclass(frozen=True)
class TrialSettings:
    """A [test.PLUGIN] table.

    `needs` are programs and $VARIABLES, each of `skip` is a kind or KIND:NAME, and `arguments` are by skill.
    """

    needs: list[str] = field(default_factory=list)
    skip: list[str] = field(default_factory=list)
    arguments: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Config:
    known_tools: frozenset[str] = frozenset()
    known_events: frozenset[str] = frozenset()
    known_keys: frozenset[str] = frozenset()
    severity: dict[str, str] = field(default_factory=dict)
    ignore: dict[str, list[str]] = field(default_factory=dict)
    plugin_budget: int | None = None
    total_budget: int | None = None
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
        raise UnreadableError(
            str(path), f"is not valid TOML: {error}", _offset_in(text, str(error))
        ) from error
    except RecursionError as error:
        raise UnreadableError(
            str(path), f"has keys or values nested deeper than the limit of {_MOST_LEVELS} levels"
        ) from error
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
    for inner in (
        [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        _require_plain(inner, depth + 1)


def _interpret(data: dict[str, Any]) -> Config:
    """Turn parsed TOML into a Config. Raises ValueError for an invalid setting."""
    written = data.get("format", FORMAT)
    if type(written) is not int or written < FORMAT:
        raise ValueError(f"format must be a whole number with no quotes, as in `format = {FORMAT}`")
    if written > FORMAT:
        raise ValueError(f"this dtm reads format {FORMAT}, not {written}; upgrade dtm")
    tables = {name: _table(data, name) for name in _TABLES}
    unknown = [key for key in data if key not in TOP_LEVEL_KEYS]
    unknown += [f"{name}.{key}" for name, keys in _TABLES.items() for key in tables[name] if key not in keys]
    tests = {plugin: _table(data["test"], plugin) for plugin in _table(data, "test")}
    unknown += [
        f"test.{plugin}.{key}"
        for plugin, table in tests.items()
        for key in table
        if key not in vars(TrialSettings())
    ]
    severity, ignore = _table(tables["validate"], "severity"), _table(tables["validate"], "ignore")
    for rule, level in severity.items():
        if level not in SEVERITIES:
            raise ValueError(f"the severity of {rule} must be one of {', '.join(SEVERITIES)}")
    return Config(
        known_tools=frozenset(_strings(tables["known"], "tools")),
        known_events=frozenset(_strings(tables["known"], "events")),
        known_keys=frozenset(_strings(tables["known"], "keys")),
        severity=severity,
        ignore={rule: _strings(ignore, rule) for rule in ignore},
        plugin_budget=_byte_count(tables["budget"], "plugin_bytes"),
        total_budget=_byte_count(tables["budget"], "total_bytes"),
        origins=_origins(data.get("origin", [])),
        policy=_table(data, "policy"),
        holds=_texts(data, "hold"),
        tests={plugin: _trial_settings(table) for plugin, table in tests.items()},
        unknown_keys=tuple(unknown),
    )


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key, {})
    if not isinstance(value, dict):
        raise ValueError(f"{key} must be a table")
    return value


def _strings(table: dict[str, Any], key: str) -> list[str]:
    value = table.get(key, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"{key} must be a list of strings")
    return value


def _trial_settings(table: dict[str, Any]) -> TrialSettings:
    return TrialSettings(_strings(table, "needs"), _strings(table, "skip"), _texts(table, "arguments"))


def _texts(parent: dict[str, Any], key: str) -> dict[str, str]:
    table = _table(parent, key)
    if not all(isinstance(value, str) for value in table.values()):
        raise ValueError(f"each value in {key} must be a string")
    return table


def _byte_count(table: dict[str, Any], key: str) -> int | None:
    value = table.get(key)
    if value is not None and (type(value) is not int or value < 0):
        raise ValueError(f"{key} must be a whole number of bytes")
    return value


def _origins(tables: Any) -> dict[str, Origin]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError("origin must be a list of [[origin]] tables")
    origins = {}
    for table in tables:
        origin = Origin.from_table(table)
        is_all_text = all(
            isinstance(value, str) for value in (table.get("name"), *origin.as_table().values())
        )
        if not is_all_text or origin.source.kind not in SOURCE_KINDS:
            raise ValueError(
                f"each [[origin]] needs a name, a kind ({', '.join(SOURCE_KINDS)}) and only strings"
            )
        origins[table["name"]] = origin
    return origins
