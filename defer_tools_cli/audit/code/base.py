"""The questions that an audit asks of code, whatever its language."""

import re
from enum import Enum, auto
from functools import cached_property

from defer_tools_cli.audit.packages import TOOLS
from defer_tools_cli.claude_code.script_starts import FETCHERS
from defer_tools_cli.formats.shell import Command

# Only the parts of a program that have one of these words need to be read as commands.
RISKY_PROGRAM = re.compile(rf"\b(?:{'|'.join(sorted({*TOOLS, *FETCHERS}))})3?\b", re.IGNORECASE)
# A key that holds test data or a package's metadata, with all that is indented under it, or such a TOML table.
_DESCRIPTIVE_PART = re.compile(
    r"""^( *+)["']?(?:tests?|test_?cases|examples?|fixtures|references|authors?|homepage|documentation|bugs|funding"""
    r"""|reference|repository(?=["']? ?[:=] ?["']?https://github\.com/))"""
    r"""["']? ?[:=].*(?:\n(?:\1[ -].*|\r?$))*|^\[(?:[\w.]+\.urls|package|tool\.poetry)\].*(?:\n(?!\[).*)*""",
    re.MULTILINE | re.IGNORECASE,
)
_ADDRESS_AS_KEY = re.compile(r"""^[ \t]*["']?https?://\S+:(?:\s|$)""", re.MULTILINE)
_FEWEST_KEYS_OF_AN_INDEX = 10


class Use(Enum):
    """What code does with an address."""

    # It is in a comment or a message, is compared with, or names a namespace.
    MENTION = auto()
    # It is given to something that connects.
    CONNECTION = auto()
    UNKNOWN = auto()


class Code:
    """A text that may run commands and connect to addresses."""

    def __init__(self, text: str) -> None:
        self.text = text

    @property
    def commands(self) -> list[Command]:
        """The commands that it runs, in order, each with its offset in `text`."""
        return []

    @property
    def started(self) -> list[Command]:
        """The commands that it certainly starts, whatever their programs."""
        return self.commands

    @property
    def functions(self) -> set[str]:
        """The shell functions that it defines."""
        return set()

    @property
    def read_by_line_at(self) -> int | None:
        """The offset from which valid code is read line by line, since the grammar cannot follow it."""
        return None

    @property
    def error_at(self) -> int | None:
        """The offset of the first part that could not be parsed, and so was not looked into."""
        return None

    def is_inert(self, offset: int) -> bool:
        """Whether the text at `offset` is in a comment, or is only compared with."""
        is_comment = re.search(
            r"^\s*(?:;|--|/?\*|rem )|(?:^|\s)(?:#|//)(?:\s|$)|^\s*(?:#|//)", self.line_before(offset)
        )
        return is_comment is not None

    def use_at(self, offset: int) -> Use:
        return Use.MENTION if self.is_inert(offset) else Use.UNKNOWN

    def line_before(self, offset: int) -> str:
        """The part of its line that comes before `offset`, or the end of that if it is long."""
        return self.text[max(0, offset - 300) : offset].rpartition("\n")[2]


class Settings(Code):
    """A file of settings or data, such as JSON, YAML or TOML."""

    @cached_property
    def _descriptive_parts(self) -> list[range]:
        # A table whose keys are addresses is a record about those pages.
        if len(_ADDRESS_AS_KEY.findall(self.text)) >= _FEWEST_KEYS_OF_AN_INDEX:
            return [range(len(self.text))]
        return [range(*part.span()) for part in _DESCRIPTIVE_PART.finditer(self.text)]

    def is_inert(self, offset: int) -> bool:
        return super().is_inert(offset) or any(offset in part for part in self._descriptive_parts)


class Unreadable(Code):
    """A file that is binary, not UTF-8 or too large, so that none of it was looked into."""

    @property
    def error_at(self) -> int:
        return 0
