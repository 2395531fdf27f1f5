"""Reading files that users wrote, within limits."""

import os
import stat
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import FileIO
from itertools import accumulate

from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.host import HOST

MAX_TEXT_BYTES = 16 * 2**20
BOM = "\ufeff"


class UnreadableError(DtmError):
    """A file that cannot be used, with the reason and where in the text it lies."""

    def __init__(self, path: str, reason: str, offset: int = 0) -> None:
        super().__init__(f"{path} {reason}.", "Fix the file; `dtm validate` shows the place.")
        self.reason = reason
        self.offset = offset


def decode(data: bytes) -> str:
    """Decode UTF-8 so that `encode` gives the same bytes back, including any BOM and invalid bytes."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_text(path: str | os.PathLike[str]) -> str:
    """Read a text file. Raises UnreadableError if it is missing, binary, too large or not a regular file."""
    name = os.fspath(path)
    try:
        status = os.stat(name)
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError(name, "is not a regular file")
        if status.st_size > MAX_TEXT_BYTES:
            raise UnreadableError(name, f"is over the limit of {MAX_TEXT_BYTES // 2**20} MiB")
        with FileIO(name) as file:
            data = file.readall()
    except OSError as error:
        raise UnreadableError(name, f"cannot be read ({error.strerror})") from error
    return require_text(name, decode(data))


def require_text(name: str, text: str) -> str:
    """Return `text`, or raise UnreadableError if the file `name` turns out to be binary."""
    # Claude Code loads a prompt with a stray NUL. UTF-16 has one in its first line or just after it.
    first_line, _, rest = text.partition("\n")
    if "\0" in (first_line + rest[:1] if name.endswith(".md") else text):
        raise UnreadableError(name, "is binary or saved as UTF-16, not as UTF-8 text")
    return text


def newline_of(text: str) -> str:
    """The line ending that `text` uses."""
    return "\r\n" if "\r\n" in text else "\n"


def is_within(path: str, folder: str) -> bool:
    """Whether the absolute, resolved `path` is `folder` or lies below it."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


@dataclass(frozen=True)
class Lines:
    """Turns offsets in a text into lines and columns, both counted from 1."""

    text: str

    @cached_property
    def _starts(self) -> list[int]:
        starts = [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]
        starts[0] = int(self.text.startswith(BOM))
        return starts

    def position(self, offset: int) -> tuple[int, int]:
        line = max(1, bisect_right(self._starts, min(offset, len(self.text))))
        return line, max(1, offset - self._starts[line - 1] + 1)

    def excerpt(self, offset: int, reach: int = 100) -> tuple[str, int]:
        """The part of the line around `offset`, and the place of `offset` in that part."""
        line, column = self.position(offset)
        start = self._starts[line - 1] + max(0, column - 1 - reach)
        end = min(self._starts[line] - 1, offset + reach)
        return self.text[start:end].rstrip("\r"), max(0, offset - start)


def flush_to_disk(path: str | os.PathLike[str]) -> None:
    """Sync a file to disk, if the file system allows it."""
    # Windows flushes only what is open for writing. Elsewhere the file may be read-only.
    with suppress(OSError), open(path, "rb+" if HOST.is_windows else "rb") as file:
        os.fsync(file.fileno())
