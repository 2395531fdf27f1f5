"""Rewriting JSON text so that only what changed in the value changes in the text."""

import json
import re
from typing import Any

from defer_tools_cli.formats import jsontext
from defer_tools_cli.system.files import newline_of

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def dump(value: Any) -> str:
    """The text of a new JSON file."""
    return _dumps(value, indent=2) + "\n"


def rewrite(text: str, new: Any) -> str:
    """Valid JSON `text`, edited to hold `new` in its own style."""
    old = jsontext.parse(text, "the edited file")
    start, end = jsontext.skip_space(text, 0), len(text.rstrip())
    return text[:start] + _Rewriter(text).value(start, end, old, new, inline=False) + text[end:]


def _dumps(value: Any, **style: Any) -> str:
    """`json.dumps` that keeps non-ASCII text as it is, and escapes only lone surrogates."""
    text = json.dumps(value, ensure_ascii=False, **style)
    return _LONE_SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _same(old: Any, new: Any) -> bool:
    # == alone takes true for 1.
    return bool(old == new) and json.dumps(old, sort_keys=True) == json.dumps(new, sort_keys=True)


def _pair_items(old: list[Any], new: list[Any]) -> list[int | None]:
    """For each new item, the index of the old item whose text it takes over."""
    shorter = min(len(old), len(new))
    tail = 0
    while tail < shorter and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    head: list[int | None] = [index if index < shorter - tail else None for index in range(len(new) - tail)]
    return [*head, *range(len(old) - tail, len(old))]


class _Rewriter:
    """Writes new values in the indentation, spacing and line endings of a JSON text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.newline = newline_of(text)
        indented = re.search(r"\n([ \t]+)\S", text)
        self.indent = indented[1] if indented else "  "
        first_colon = re.search(r'"\s*:( ?)', text)
        space = first_colon[1] if first_colon else " "
        self.comma, self.colon = "," + space, ":" + space

    def value(self, start: int, end: int, old: Any, new: Any, inline: bool) -> str:
        """The text for `new`, to replace that of `old` from `start` to `end`.

        With `inline`, whatever is written anew stays on one line.
        """
        if _same(old, new):
            return self.text[start:end]
        if old and new and type(old) is type(new) and isinstance(new, dict | list):
            return self._container(start, end, old, new)
        return self._fresh(new, None if inline else self._margin(start))

    def _container(self, start: int, end: int, old: Any, new: Any) -> str:
        """The text for a changed object or list, which keeps the text of its unchanged members."""
        text = self.text
        members = jsontext.members(text, start)
        opening, closing = text[start : members[0].start], text[members[-1].end : end]
        gaps = [text[members[index].end : members[index + 1].start] for index in range(len(members) - 1)]
        usual_gap = gaps[-1] if gaps else "," + opening[1:] if opening[1:] else self.comma
        margin = usual_gap.rpartition("\n")[2].replace(",", "") if "\n" in usual_gap else None

        # Each is the index of an old member, or None for a new one, and its key in `new`.
        planned: list[tuple[int | None, str | int]]
        if isinstance(new, dict):
            planned = [(index, member.key) for index, member in enumerate(members) if member.key in new]
            planned += [(None, key) for key in new if key not in old]
        else:
            planned = [(index, place) for place, index in enumerate(_pair_items(old, new))]
        winners = {member.key: index for index, member in enumerate(members)}

        pieces: list[str] = []
        for index, key in planned:
            if pieces:
                pieces.append(gaps[index - 1] if index else usual_gap)
            if index is None:
                label = _dumps(key) + self.colon if isinstance(key, str) else ""
                pieces.append(label + self._fresh(new[key], margin))
                continue
            member = members[index]
            was = old[member.key]
            # Of a repeated key only the last counts, so the others stay as they are.
            now = new[key] if winners[member.key] == index else was
            value = self.value(member.value_start, member.end, was, now, inline=margin is None)
            pieces.append(text[member.start : member.value_start] + value)
        return opening + "".join(pieces) + closing

    def _fresh(self, value: Any, margin: str | None) -> str:
        """The text for a new value: indented from `margin`, or on one line if that is None."""
        if margin is None:
            return _dumps(value, separators=(self.comma, self.colon))
        return _dumps(value, indent=self.indent).replace("\n", self.newline + margin)

    def _margin(self, offset: int) -> str:
        """The indentation of the line that `offset` is in."""
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return line[: len(line) - len(line.lstrip(" \t"))]
