"""Following edits: the newest valid snapshot, and the packs that clients may still ask for."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from defer_tools_cli.editing import locking
from defer_tools_cli.publishing.builder import SnapshotBuilder
from defer_tools_cli.publishing.packing import ObjectStore, Pack, TornError
from defer_tools_cli.publishing.snapshot import Snapshot
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.vcs.checkout import Checkout
from defer_tools_cli.vcs.git import GitError
from defer_tools_cli.vcs.history import NoHistoryError

# A pack stays while a client that was told of it may still be on its way.
_ADVERTISED_SECONDS = 120
_MOST_ADVERTISED = 256
# A store is replaced when the bytes in it that are no longer served exceed both this and the bytes served.
_SPARE_BYTES = 16 * 2**20
_LOCK_SECONDS = 1


@dataclass(frozen=True)
class State:
    """The snapshot that is being served, and its pack.

    `problem` says why the folder's present state is not the one served. `is_healthy` is False only if the
    server itself has failed.
    """

    pack: Pack
    snapshot: Snapshot
    problem: str = ""
    is_healthy: bool = True

    @property
    def commit(self) -> str:
        return self.pack.commit


class LiveMarketplace:
    """Keeps the served snapshot up to date with the marketplace. With a `checkout`, `root` is its path."""

    def __init__(
        self, root: Path, force: bool, log: Callable[[str], None], checkout: Checkout | None = None
    ) -> None:
        self._root, self._log, self._checkout = root, log, checkout
        # One thread builds every snapshot, so each reuses the memory of the last.
        self._worker = ThreadPoolExecutor(1)
        self._store = ObjectStore()
        self._builder = SnapshotBuilder(root, force, lambda content: self._store.keep(content))
        self._advertising = threading.Lock()
        self._advertised: dict[str, tuple[Pack, float]] = {}
        self._checked_at = 0.0
        self._named_as_left_behind: set[str] = set()
        self._must_retry = False
        with locking.exclusive(root, lambda: log(f"Waiting for another dtm, which has locked {root}")):
            self.state = self._worker.submit(self._build).result()

    def refresh(self) -> None:
        """Catch up with every edit made before this call. It raises nothing: a failure shows in `state`."""
        self._worker.submit(self._catch_up, time.monotonic()).result()

    def advertise(self) -> str:
        """Catch up, and return the commit to advertise. Its pack then stays available for a while."""
        self.refresh()
        with self._advertising:
            pack = self.state.pack
            self._advertised[pack.commit] = pack, time.monotonic()
        return pack.commit

    def pack_of(self, commit: str) -> Pack | None:
        """The pack of the current commit or of a recently advertised one, else None."""
        with self._advertising:
            pack = self._advertised[commit][0] if commit in self._advertised else self.state.pack
        return pack if pack.commit == commit else None

    def _catch_up(self, asked_at: float) -> None:
        """Build a new snapshot if anything changed, unless a check has begun since `asked_at`."""
        if self._checked_at > asked_at:
            return
        self._checked_at = time.monotonic()
        before = self.state
        try:
            if self._checkout:
                self._checkout.catch_up()
            if self._builder.has_changed() or self._must_retry:
                self._must_retry = True
                self._renew_store_if_wasteful()
                with locking.exclusive(self._root, seconds=_LOCK_SECONDS):
                    self.state = self._build()
                self._must_retry = False
        except locking.BusyError:
            pass
        except DtmError as error:
            # Errors in the files stay until the next edit, but a half-written state may pass by itself.
            self._must_retry = isinstance(error, TornError | NoHistoryError | GitError)
            self.state = replace(before, problem=error.cause, is_healthy=True)
        except Exception as error:
            self._builder.forget()
            self.state = replace(before, problem=f"No snapshot could be made: {error}", is_healthy=False)
        if self.state.problem and self.state.problem != before.problem:
            self._log(f"Still serving the last good snapshot, {before.commit[:12]}. {self.state.problem}")
        elif (self.state.commit, self.state.problem) != (before.commit, before.problem):
            self._log(f"Serving the snapshot {self.state.commit[:12]}.")
        self._drop_old_packs()

    def _build(self) -> State:
        snapshot = self._builder.build()
        if snapshot.left_behind.keys() - self._named_as_left_behind:
            self._log(snapshot.left_behind_notice)
        self._named_as_left_behind = set(snapshot.left_behind)
        return State(Pack(self._store, snapshot.repository_files()), snapshot)

    def _renew_store_if_wasteful(self) -> None:
        served = self.state.pack.size
        if self._store.size - served > max(_SPARE_BYTES, served):
            self._store = ObjectStore()
            self._builder.forget()

    def _drop_old_packs(self) -> None:
        """Forget the packs that were advertised long ago."""
        # Those that stay use the present store and one other at most, which bounds the disk space.
        with self._advertising:
            newest = sorted(self._advertised.items(), key=lambda item: -item[1][1])[:_MOST_ADVERTISED]
            stores = list(dict.fromkeys([self._store, *(pack.store for _, (pack, _) in newest)]))[:2]
            self._advertised = {
                commit: (pack, advertised_at)
                for commit, (pack, advertised_at) in newest
                if pack.store in stores and advertised_at > time.monotonic() - _ADVERTISED_SECONDS
            }
