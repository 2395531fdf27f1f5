"""Writing to the terminal. Secrets are hidden; escape codes and CI runners' commands are shown, never obeyed."""

import json
import os
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from shutil import get_terminal_size
from typing import Any, NamedTuple, TextIO

from defer_tools_cli.formats.secrets import fit_to_show
from defer_tools_cli.reporting import Progress, unreported

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NARROW_COLUMN = 18
# A GitHub runner obeys ::name:: at the start of a line, even an indented one.
_LEADING_COMMAND = re.compile(r"\A(\s*)(?=::\S)")
# Runners obey ##[name], ##vso[name] and ##teamcity[name] anywhere in a line. The shell's ${x##[a-z]} is none.
_INLINE_COMMAND = re.compile(r"##(\w*)\[(?=[\w.-]{4})")


class Styled(NamedTuple):
    text: str
    style: str = ""


Text = str | Styled


def say(*parts: Text, stream: TextIO | None = None) -> None:
    """Print one line, with control characters escaped, and in colour on a terminal."""
    stream = stream or sys.stdout
    is_coloured = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    pieces = [(visible(part.text), part.style) for part in map(_styled, parts)]
    line = "".join(
        f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and is_coloured else text for text, style in pieces
    )
    stream.write(disarmed(line.rstrip(" ")) + "\n")


def say_annotation(annotation: str) -> None:
    """Print a command for a GitHub runner that dtm itself has built."""
    print(_without_inline_commands(visible(annotation)))


def say_wrapped(label: Styled, text: str, stream: TextIO | None = None) -> None:
    """Print `text` beside `label`, wrapped at the terminal's width. In a pipe, lines are not wrapped."""
    room = max(20, width() - len(label.text)) if (stream or sys.stdout).isatty() else sys.maxsize
    for paragraph in fit_to_show(text).split("\n"):
        for line in textwrap.wrap(paragraph, room, break_long_words=False, break_on_hyphens=False):
            say(label, line, stream=stream)
            label = Styled(" " * len(label.text))


def complain(label: str, colour: str, *paragraphs: str) -> None:
    """Print a labelled message to standard error."""
    sys.stdout.flush()
    say_wrapped(Styled(f"{label}: ", colour), "\n".join(paragraphs), sys.stderr)


def warn(*paragraphs: str) -> None:
    complain("Warning", "yellow", *paragraphs)


def note(*paragraphs: str) -> None:
    complain("Note", "cyan", *paragraphs)


def say_lines(lines: Iterable[str]) -> None:
    for line in lines:
        say(line)


def say_json(value: Any) -> None:
    # No line of JSON begins with a colon, and a parser reads the escape as the # that it was.
    print(_INLINE_COMMAND.sub(r"#\\u0023\1[", json.dumps(_without_secrets(value), indent=2)))


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {_without_secrets(key): _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_secrets(item) for item in value]
    return fit_to_show(value) if isinstance(value, str) else value


def disarmed(line: str) -> str:
    """`line` with a backslash in whatever a CI runner would take for a command."""
    return _LEADING_COMMAND.sub(r"\1\\", _without_inline_commands(line))


def _without_inline_commands(line: str) -> str:
    return _INLINE_COMMAND.sub(r"##\1\\[", line)


def visible(text: str) -> str:
    """`text` with its secrets hidden, and its control characters replaced by backslash escapes."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), fit_to_show(text))


def width() -> int:
    """The terminal's width in columns."""
    return get_terminal_size().columns


def table(headers: Sequence[str], rows: Sequence[Sequence[Text]], numbers: Sequence[int] = ()) -> None:
    """Print a table, one line per row.

    The last column is truncated to fit. `numbers` are the indexes of the columns to align right.
    """
    # Not rich.table, which would slow `dtm list` noticeably with a few hundred rows.
    lines = [[Styled(header, "bold") for header in headers]]
    lines += [
        [Styled(visible(" ".join(cell.text.split())), cell.style) for cell in map(_styled, row)]
        for row in rows
    ]
    room = width()
    # One very long name overflows its own row, rather than widening the column for every row.
    sizes = [
        min(room * 2 // 5, max(cells(line[column].text) for line in lines))
        for column in range(len(headers) - 1)
    ]
    if sizes and room - sum(sizes) - 2 * len(sizes) < _NARROW_COLUMN:
        # So does a fairly long one, if the last column would otherwise show nothing.
        sizes[0] = min(sizes[0], _NARROW_COLUMN)
    for line in lines:
        parts, used, planned = [], 0, 0
        for number, (cell, size) in enumerate(zip(line, sizes, strict=False)):
            planned += size + 2
            padding = " " * max(0, planned - 2 - used - cells(cell.text))
            text = f"{padding}{cell.text}  " if number in numbers else f"{cell.text}{padding}  "
            parts.append(Styled(text, cell.style))
            used += cells(text)
        say(*parts, Styled(_truncated(line[-1].text, room - used), line[-1].style))


def bar(size: int, largest: int, length: int = 20) -> str:
    """A chart bar for `size`, scaled so that `largest` is `length` characters long."""
    block = "\u2588" if sys.stdout.encoding.lower() == "utf-8" else "#"
    return block * max(size > 0, round(length * size / max(1, largest)))


def cells(text: str) -> int:
    """How many terminal columns `text` takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


@contextmanager
def progress_bar(label: str, wanted: bool = True, in_pipe: bool = False) -> Iterator[Progress]:
    """Show a progress bar on a terminal, if `wanted`, and yield the callback that advances it.

    With `in_pipe`, a standard error that is not a terminal gets a line for every tenth step.
    """

    def as_lines(done: int, total: int | None) -> None:
        if done % 10 == 0:
            say(f"{label}: {done} of {total}", stream=sys.stderr)

    if not wanted or not sys.stderr.isatty():
        yield as_lines if wanted and in_pipe else unreported
        return
    from rich.console import Console
    from rich.progress import Progress as Bars

    with Bars(console=Console(stderr=True), transient=True) as bars:
        task = bars.add_task(label, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)


def _styled(part: Text) -> Styled:
    return part if isinstance(part, Styled) else Styled(part)


def _truncated(text: str, room: int) -> str:
    if cells(text) <= room:
        return text
    from rich.cells import set_cell_size

    start = set_cell_size(text, max(0, room - 3)).rstrip()
    return f"{start}..." if start else ""
