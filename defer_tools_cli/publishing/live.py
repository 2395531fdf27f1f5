"""Following edits: the newest sound snapshot, and the packs that clients may still ask for."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.publishing import packing, protocol
from defer_tools_cli.publishing.snapshot import Snapshot, take_snapshot
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.findings import Finding, listing
from defer_tools_cli.validation.rules.shipping import FILE_NOT_SERVED
from defer_tools_cli.validation.target import whole_marketplace

# A pack stays while a client that was offered it may still be on its way, and a few always do.
_OFFER_SECONDS = 120
_FEWEST_PACKS, _MOST_PACKS = 4, 256
_TRIES = 2


@dataclass(frozen=True)
class State:
    """`problem` says why the folder's present state is not the one served."""

    commit: str
    snapshot: Snapshot
    problem: str = ""


class LiveMarketplace:
    def __init__(self, root: Path, packs: Path, force: bool, log: Callable[[str], None]) -> None:
        self._root, self._packs, self._log = root, packs, log
        # One thread builds every snapshot, so each reuses the memory of the last.
        self._builder = ThreadPoolExecutor(1)
        self._packer, self._offering = packing.Packer(), threading.Lock()
        self._offered: dict[str, float] = {}
        self._checked_at = 0.0
        self._folders: list[str] = []
        self._signature = 0
        self._tolerated: set[tuple[str, str, str]] = set()
        self.state = self._builder.submit(self._build, tolerate=force).result()

    def refresh(self) -> None:
        """Catch up with every edit made before this call."""
        self._builder.submit(self._catch_up, time.monotonic()).result()

    def offer(self) -> str:
        """The commit to advertise."""
        self.refresh()
        with self._offering:
            commit = self.state.commit
            self._offered[commit] = time.monotonic()
        return commit

    def open_pack(self, commit: str) -> BinaryIO | None:
        try:
            return (self._packs / commit).open("rb")
        except FileNotFoundError:
            return None

    def _catch_up(self, asked_at: float) -> None:
        if self._checked_at > asked_at:
            return
        self._checked_at = time.monotonic()
        if _signature(self._folders) == self._signature:
            return
        before = self.state
        try:
            self.state = self._build()
        except (DtmError, OSError) as error:
            self.state = replace(before, problem=error.cause if isinstance(error, DtmError) else str(error))
        if self.state.problem and self.state.problem != before.problem:
            self._log(f"Still serving the last good snapshot, {before.commit[:12]}. {self.state.problem}")
        elif (self.state.commit, self.state.problem) != (before.commit, before.problem):
            self._log(f"Serving the snapshot {self.state.commit[:12]}.")
        self._prune()

    def _build(self, tolerate: bool = False) -> State:
        # A file that changes while it is read may be torn, so that reading is done again.
        for tries_left in reversed(range(_TRIES)):
            self._signature = _signature(self._folders)
            marketplace = Marketplace(self._root)
            try:
                findings = validate(whole_marketplace(self._root), marketplace=marketplace).findings
                # A file that git would ship and this server would not breaks a plugin here alone.
                errors = [
                    each for each in findings if each.severity == "error" or each.rule == FILE_NOT_SERVED.id
                ]
                self._judge(errors, tolerate)
                snapshot, files = take_snapshot(marketplace)
            finally:
                is_steady = self._signature == _signature(self._folders)
                self._watch(marketplace.tree.listed_folders())
            if is_steady or not tries_left:
                break
        commit, objects = packing.commit_files(files)
        if not (self._packs / commit).exists():
            with (self._packs / "new").open("wb") as file:
                file.write(protocol.BEFORE_PACK)
                file.writelines(self._packer.chunks(objects))
            os.replace(self._packs / "new", self._packs / commit)
        return State(commit, snapshot)

    def _watch(self, folders: list[str]) -> None:
        # New folders were read before they were watched, so the next check looks at them again.
        if not set(folders) <= set(self._folders):
            self._folders, self._signature = folders, 0

    def _judge(self, errors: list[Finding], tolerate: bool) -> None:
        if tolerate:
            self._tolerated = {(error.rule, error.file, error.message) for error in errors}
        if new := [each for each in errors if (each.rule, each.file, each.message) not in self._tolerated]:
            raise DtmError(
                f"The marketplace has errors:\n{listing(new)}",
                "Run `dtm validate`, or serve it as it is with --force.",
            )

    def _prune(self) -> None:
        with self._offering:
            newest = sorted(self._offered.items(), key=lambda offer: -offer[1])[:_MOST_PACKS]
            recent = [offer for offer in newest if offer[1] > time.monotonic() - _OFFER_SECONDS]
            self._offered = dict(newest[:_FEWEST_PACKS] + recent)
            for name in set(os.listdir(self._packs)) - {self.state.commit, *self._offered}:
                with suppress(OSError):
                    (self._packs / name).unlink()


def _signature(folders: Iterable[str]) -> int:
    """Changes with any file in `folders`."""
    seen: list[object] = []
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    seen.append(entry.path)
                else:
                    status = entry.stat(follow_symlinks=False)
                    seen.append(
                        (entry.path, status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
                    )
    return hash(tuple(seen))
