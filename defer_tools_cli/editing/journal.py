"""The record of a change under way, from which it can be undone after a crash."""

import json
import os
import stat
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import stamp_of, status_at
from defer_tools_cli.system.folders import statuses_below
from defer_tools_cli.system.paths import contains_path

STATE_FOLDER = ".dtm"
WORK_FOLDER = f"{STATE_FOLDER}/work"
_FORMAT = 2


class UnusableJournalError(DtmError):
    pass


class Swap(NamedTuple):
    """The journal's record of one step, in which `path` and `staged` change places.

    Both are relative to the root. `stamp` is the fingerprint of what the step brings to `path`, and is empty
    for a removal.
    """

    path: str
    staged: str
    stamp: str
    is_backed_up: bool

    @property
    def is_move(self) -> bool:
        """Whether the step moves one of the user's folders, not something staged in the work folder."""
        return not contains_path(WORK_FOLDER, self.staged)

    def stamp_at(self, place: Path) -> str:
        """A fingerprint of the file or folder at `place`. Empty if nothing is there.

        A folder's fingerprint covers its files, unless the step only moves that folder.
        """
        status = status_at(place)
        if status is None:
            return ""
        if not stat.S_ISDIR(status.st_mode):
            return stamp_of(status)
        below = [] if self.is_move else statuses_below(place)
        inside = sorted((name, stamp_of(inner_status)) for name, inner_status in below)
        return f"{status.st_ino} {zlib.crc32(ascii(inside).encode())}"


class Journal(NamedTuple):
    """The steps of a change, and what is needed to undo them.

    `new_folders` did not exist before, and are listed innermost first. `head` is git's HEAD at the start.
    """

    swaps: list[Swap]
    new_folders: list[str]
    head: str
    backup: str

    def write(self, root: Path) -> None:
        work = root / WORK_FOLDER
        record = self._asdict() | {"format": _FORMAT, "made_in": _identity(work)}
        (work / "journal.new").write_text(json.dumps(record), encoding="ascii")
        os.replace(work / "journal.new", work / "journal")

    @classmethod
    def read(cls, path: Path) -> "Journal":
        with suppress(ValueError, AttributeError, KeyError, TypeError, FileNotFoundError):
            record = json.loads(path.read_bytes())
            if record.get("format") == _FORMAT and record["made_in"] == _identity(path.parent):
                swaps = [Swap(*swap) for swap in record["swaps"]]
                return cls(swaps, record["new_folders"], record["head"], record["backup"])
        raise UnusableJournalError(
            f"{path} is damaged, is from another release of dtm, or was not written in this folder.",
            f"Keep what you need of {path.parent}, then delete it.",
        )


def _identity(work: Path) -> list[int]:
    """The inode numbers of the work folders, which a journal that came with a clone cannot know."""
    return [folder.lstat().st_ino for folder in (work.parent, work, work / "slots")]
