"""YAML 1.2 values from PyYAML's events, within limits. PyYAML's own loader is 1.1, where `no` is false."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from defer_tools_cli.formats.jsontext import MAX_DEPTH

MAX_VALUES = 100_000

_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"
_WORDS: dict[str, Any] = {"": None, "~": None} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
# How JSON writers escape an emoji, which PyYAML refuses.
_ESCAPED_PAIR = re.compile(r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
# Text to Claude Code, but errors or line ends to PyYAML.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


class YamlError(ValueError):
    def __init__(self, reason: str, line: int = 0, column: int = 0) -> None:
        super().__init__(reason)
        self.reason, self.line, self.column = reason, line, column


class YamlLimitError(YamlError):
    """The YAML is nested too deeply, or expands to too many values."""


@dataclass
class _Collection:
    """A list or mapping that is still being read. `start` is the event that opened it."""

    start: Any
    values_before: int
    items: list[Any] = field(default_factory=list)


def scalar(text: str) -> Any:
    """The value of an unquoted scalar."""
    if text in _WORDS:
        return _WORDS[text]
    return float(text) if _NUMBER.fullmatch(text) else text


def load(text: str) -> Any:
    import yaml

    text = _ESCAPED_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    try:
        return _build(_UNPRINTABLE.sub("\ufffd", text))
    except yaml.MarkedYAMLError as error:
        # libyaml reads ahead, and may meet its own limit first.
        if "nesting depth" in str(error.problem):
            raise YamlLimitError(_TOO_DEEP) from error
        # An unclosed quote or a stray line is noticed only later, so its start says more.
        started = error.context_mark if "scanning" in (error.context or "") else None
        mark = started or error.problem_mark
        raise YamlError(str(error.problem), *((mark.line, mark.column) if mark else ())) from error


def _build(text: str) -> Any:
    """Build the value of `text` from PyYAML's events, within the limits on depth and size."""
    import yaml

    lines = text.split("\n")
    stack = [_Collection(None, 0)]
    anchors: dict[str, tuple[Any, int]] = {}
    count = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        opened: Any = event
        before = count
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Collection(event, count))
            if len(stack) > MAX_DEPTH:
                raise YamlLimitError(_TOO_DEEP)
            continue
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else scalar(event.value)
        elif isinstance(event, yaml.CollectionEndEvent):
            collection = stack.pop()
            opened, before, value = collection.start, collection.values_before, collection.items
            if isinstance(event, yaml.MappingEndEvent):
                value = dict(zip(map(str, value[::2]), value[1::2], strict=True))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise YamlError(f"*{event.anchor} names no anchor")
            value, size = anchors[event.anchor]
            count += size
        else:
            continue
        count += 1
        if count > MAX_VALUES:
            raise YamlLimitError(f"it expands to more than the limit of {MAX_VALUES:,} values")
        if len(stack) > 1 and not stack[1].start.flow_style:
            _require_indent(opened, event, lines)
        if opened.anchor and not isinstance(event, yaml.AliasEvent):
            anchors[opened.anchor] = value, count - before
        stack[-1].items.append(value)
    return stack[0].items[0] if stack[0].items else None


def _require_indent(first: Any, last: Any, lines: list[str]) -> None:
    """Raise YamlError if a quoted or bracketed value continues on a line that is not indented.

    `first` and `last` are the value's first and last events.
    """
    # PyYAML allows that, but Claude Code does not.
    if getattr(first, "flow_style", False) or getattr(first, "style", None) in ("'", '"'):
        for number in range(first.start_mark.line + 1, min(last.end_mark.line + 1, len(lines))):
            if lines[number][:1] not in ("", " ", "]", "}", "#"):
                raise YamlError("a value goes on in a line that is not indented", number)
