"""Strict JSON, and the place of each value in its text."""

import json
import re
from typing import Any, NamedTuple, NoReturn

from defer_tools_cli.system.files import BOM, UnreadableError

MAX_DEPTH = 100
JsonPath = tuple[str | int, ...]

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|-?Infinity)')


class _ConstantError(ValueError):
    pass


def _refuse_constant(name: str) -> NoReturn:
    raise _ConstantError(name)


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


class Member(NamedTuple):
    """An item of a list, or a key with its value. `start` is that of the key, if there is one."""

    key: str | int
    start: int
    value_start: int
    end: int


def parse(text: str, name: str) -> Any:
    """The value of `text`, which may start with a BOM. Errors call it `name`."""
    too_deep = f"is nested deeper than the limit of {MAX_DEPTH} levels"
    try:
        value = _DECODER.decode(" " + text[1:] if text.startswith(BOM) else text)
    except json.JSONDecodeError as error:
        reason, offset = _explain(text, error)
        raise UnreadableError(name, f"is not valid JSON: {reason}", offset) from error
    except _ConstantError as error:
        offset = next(match.start() for match in _STRING_OR_CONSTANT.finditer(text) if match[1])
        raise UnreadableError(name, f"is not valid JSON: {error} is not a number", offset) from error
    except RecursionError as error:
        raise UnreadableError(name, too_deep) from error
    except ValueError as error:
        raise UnreadableError(name, "holds a number with thousands of digits") from error
    if _is_too_deep(value):
        raise UnreadableError(name, too_deep)
    return value


def skip_space(text: str, offset: int) -> int:
    """The offset of the first character from `offset` on that is not white space or a BOM."""
    match = _SPACE.match(text, offset)
    return match.end() if match else offset


def members(text: str, offset: int) -> list[Member]:
    """The members of the object or list that opens at `offset` in valid JSON."""
    found: list[Member] = []
    is_object = text[offset] == "{"
    start = skip_space(text, offset + 1)
    while text[start] not in "]}":
        key: str | int = len(found)
        value_start = start
        if is_object:
            key, key_end = _DECODER.raw_decode(text, start)
            value_start = skip_space(text, skip_space(text, key_end) + 1)
        end = _DECODER.raw_decode(text, value_start)[1]
        found.append(Member(key, start, value_start, end))
        start = skip_space(text, end)
        if text[start] == ",":
            start = skip_space(text, start + 1)
    return found


class Locator:
    """Finds values in valid JSON, scanning each container once."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._containers: dict[int, dict[str | int, Member]] = {}

    def find(self, path: JsonPath) -> Member:
        """The member at `path`, or the deepest one on the way there."""
        start = skip_space(self._text, 0)
        member = Member("", start, start, len(self._text.rstrip()))
        for key in path:
            offset = member.value_start
            if self._text[offset] not in "[{":
                break
            if offset not in self._containers:
                self._containers[offset] = {child.key: child for child in members(self._text, offset)}
            if key not in self._containers[offset]:
                break
            member = self._containers[offset][key]
        return member


def _is_too_deep(value: Any, levels_left: int = MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels_left == 0 or any(_is_too_deep(child, levels_left - 1) for child in children)


def _explain(text: str, error: json.JSONDecodeError) -> tuple[str, int]:
    """A plain reason for a JSON syntax error, and the offset to point at."""
    before, after = text[: error.pos].rstrip(), text[error.pos :]
    if not text.strip(BOM + " \t\r\n"):
        return "the file is empty", 0
    if after.startswith(("//", "/*", "#")):
        return "comments are not allowed", error.pos
    # Python 3.13 moved this error from the bracket to the comma.
    if before.endswith(",") and after.startswith(("]", "}")):
        return "a trailing comma is not allowed", len(before) - 1
    if "trailing comma" in error.msg:
        return "a trailing comma is not allowed", error.pos
    if after.startswith(("'", "\u201c", "\u201d")):
        return 'strings need straight double quotes (")', error.pos
    return error.msg.removesuffix(" at").removesuffix(" starting").lower(), error.pos
