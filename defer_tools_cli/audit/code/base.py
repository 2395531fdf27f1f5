"""The questions that an audit asks of code, whatever its language."""

import re
from enum import Enum, auto

from defer_tools_cli.audit.packages import TOOLS
from defer_tools_cli.claude_code.script_starts import FETCHERS
from defer_tools_cli.formats.shell import Command

# Only the parts of a program that have one of these words need to be read as commands.
RISKY_PROGRAM = re.compile(rf"\b(?:{'|'.join(sorted({*TOOLS, *FETCHERS}))})3?\b", re.IGNORECASE)


class Use(Enum):
    """What code does with an address."""

    # It is in a comment or a message, is compared with, or names a namespace.
    MENTION = auto()
    # It is given to something that connects.
    CONNECTION = auto()
    UNKNOWN = auto()


class Code:
    """A text that may run commands and connect to addresses. This base class takes it for a settings file."""

    def __init__(self, text: str) -> None:
        self.text = text

    @property
    def commands(self) -> list[Command]:
        """The commands that it runs, in order, each with its offset in `text`."""
        return []

    @property
    def error_at(self) -> int | None:
        """The offset of the first part that could not be parsed, and so was not looked into."""
        return None

    def use_at(self, offset: int) -> Use:
        is_comment = re.search(
            r"^\s*(?:;|--|/?\*|rem )|(?:^|\s)(?:#|//)(?:\s|$)|^\s*(?:#|//)", self.line_before(offset)
        )
        return Use.MENTION if is_comment else Use.UNKNOWN

    def line_before(self, offset: int) -> str:
        """The part of its line that comes before `offset`, or the end of that if it is long."""
        return self.text[max(0, offset - 300) : offset].rpartition("\n")[2]


class Unreadable(Code):
    """A file that is binary, not UTF-8 or too large, so that none of it was looked into."""

    @property
    def error_at(self) -> int:
        return 0
