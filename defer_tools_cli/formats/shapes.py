"""Schemas for JSON values, which report every error and are fast enough for thousands of plugins."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from itertools import islice
from typing import Any, Literal, NamedTuple

from defer_tools_cli.formats.addresses import is_url, without_credentials
from defer_tools_cli.formats.jsontext import JsonPath
from defer_tools_cli.reporting import near_miss

# More than anyone reads, and each costs time.
MOST_FAULTS = 1000
_MOST_KEYS_COMPARED = 100


class Fault(NamedTuple):
    """One way in which the value at `path` does not fit its shape.

    For an unknown key, `known` has the keys that are allowed.
    """

    path: JsonPath
    problem: str
    known: Collection[str] | None = None
    is_fatal: bool = True

    def under(self, key: str | int) -> "Fault":
        """This fault as seen from the parent value, which holds it under `key`."""
        return self._replace(path=(key, *self.path))


class Shape:
    """A schema for a JSON value: its allowed types, and an optional test. Messages call it `expected`."""

    def __init__(self, types: tuple[type, ...], expected: str, test: Callable[[Any], object] | None = None):
        self.types, self.expected, self.test = types, expected, test

    def faults(self, value: Any) -> Sequence[Fault]:
        if type(value) not in self.types:
            # Only TOML has further types.
            type_name = _TYPE_NAMES.get(type(value), "a date or time")
            return [Fault((), f"must be {self.expected}, not {type_name}")]
        if self.test and not self.test(value):
            return [Fault((), f"must be {self.expected}, not {shown(value)}")]
        return self.inner_faults(value)

    def where(self, expected: str, test: Callable[[Any], object]) -> "Shape":
        """This shape, with a test of the value as a whole."""
        narrowed = copy(self)
        narrowed.expected, narrowed.test = expected, test
        return narrowed

    def inner_faults(self, value: Any) -> Sequence[Fault]:
        """The faults in the items or fields of a value that has the right type."""
        return ()


class ListOf(Shape):
    def __init__(self, item: Shape, expected: str = "a list", test: Callable[[Any], object] | None = None):
        super().__init__((list,), expected, test)
        self.item = item

    def inner_faults(self, value: Any) -> Sequence[Fault]:
        return _faults_in(enumerate(value), self.item)


class MapOf(Shape):
    def __init__(self, item: Shape, expected: str = "an object", test: Callable[[Any], object] | None = None):
        super().__init__((dict,), expected, test)
        self.item = item

    def inner_faults(self, value: Any) -> Sequence[Fault]:
        return _faults_in(value.items(), self.item)


class Record(Shape):
    """An object with named fields. `others` says how Claude Code takes any further key."""

    def __init__(
        self,
        required: dict[str, Shape],
        optional: dict[str, Shape] | None = None,
        others: Literal["silent", "ignored", "fatal"] = "silent",
        expected: str = "an object",
    ):
        super().__init__((dict,), expected)
        self.required, self.fields, self.others = required, (optional or {}) | required, others

    def inner_faults(self, value: Any) -> Sequence[Fault]:
        faults = [Fault((key,), "is missing") for key in self.required if key not in value]
        for key, item in value.items():
            if key in self.fields:
                if inner := self.fields[key].faults(item):
                    faults += [fault.under(key) for fault in inner]
            elif self.others != "silent" or self._is_near_miss(key, value):
                faults.append(Fault((key,), "is not a known key", self.fields, self.others == "fatal"))
        return faults

    def _is_near_miss(self, key: str, value: Any) -> bool:
        """Whether `key` looks like a misspelling of a known field that the object lacks."""
        meant = near_miss(key, self.fields, 0.85) if len(value) <= _MOST_KEYS_COMPARED else None
        return meant is not None and meant not in value


class Either(Shape):
    """The first of several shapes that has the value's type."""

    def __init__(self, expected: str, *shapes: Shape):
        super().__init__(tuple(kind for shape in shapes for kind in shape.types), expected)
        self._by_type = {kind: shape for shape in reversed(shapes) for kind in shape.types}

    def inner_faults(self, value: Any) -> Sequence[Fault]:
        return self._by_type[type(value)].faults(value)


def _faults_in(items: Iterable[tuple[str | int, Any]], shape: Shape) -> list[Fault]:
    faults = (fault.under(key) for key, item in items for fault in shape.faults(item))
    return list(islice(faults, MOST_FAULTS))


def shown(value: Any) -> str:
    """A value as JSON for a message: shortened, and without credentials."""
    text = without_credentials(json.dumps(value, ensure_ascii=False))
    return text if len(text) <= 80 else f"{text[:77]}..."


def text_that(expected: str, test: Callable[[str], object]) -> Shape:
    """The shape of a string that passes `test`."""
    return Shape((str,), expected, test)


def matching(expected: str, pattern: str) -> Shape:
    """The shape of a string that matches `pattern` in full."""
    return text_that(expected, lambda text: re.fullmatch(pattern, text, re.DOTALL))


def one_of(*choices: str) -> Shape:
    return text_that(f"one of {', '.join(choices)}", choices.__contains__)


def keys_with(shape: Shape, keys: str) -> dict[str, Shape]:
    """Fields for a `Record`: each of the space-separated `keys`, with the same shape."""
    return dict.fromkeys(keys.split(), shape)


_TYPE_NAMES = {
    str: "a string",
    int: "a number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
    type(None): "null",
}
ANYTHING = Shape(tuple(_TYPE_NAMES), "anything")
NULL = Shape((type(None),), "null")
TEXT = Shape((str,), "a string")
FILLED_TEXT = text_that("a non-empty string", bool)
URL = text_that("a URL", is_url)
FLAG = Shape((bool,), "true or false")
NUMBER = Shape((int, float), "a number")
POSITIVE = Shape((int, float), "a number above 0", lambda number: number > 0)
POSITIVE_WHOLE = Shape((int, float), "a whole number above 0", lambda number: number > 0 and number % 1 == 0)
OBJECT = Shape((dict,), "an object")
LIST = Shape((list,), "a list")
TEXTS = ListOf(TEXT, "a list of strings")
TEXT_MAP = MapOf(TEXT, "an object of strings")
TEXT_OR_TEXTS = Either("a string or a list of strings", TEXT, TEXTS)
