"""Following edits: the newest valid snapshot, and the commits that clients may still ask for."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from defer_tools_cli.editing import locking
from defer_tools_cli.publishing.builder import SnapshotBuilder
from defer_tools_cli.publishing.remote_plugins import RemotePlugins
from defer_tools_cli.publishing.repository import ScratchRepository
from defer_tools_cli.publishing.snapshot import Snapshot
from defer_tools_cli.publishing.store import FileStore, TornError
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.vcs.checkout import Checkout
from defer_tools_cli.vcs.git import GitError
from defer_tools_cli.vcs.history import NoHistoryError

# A commit can be fetched while a client that was told of it may still be on its way.
_ADVERTISED_SECONDS = 120
# The store and the repository start afresh once they have grown by a third, and by this much.
_GROWTH_BYTES = 16 * 2**20
_LOCK_SECONDS = 1


@dataclass(frozen=True)
class State:
    """The snapshot that is being served, the store of its files, and its commit.

    `problem` says why the folder's present state is not the one served. `is_healthy` is False only if the
    server itself has failed.
    """

    snapshot: Snapshot
    store: FileStore
    repository: ScratchRepository
    commit: str
    advertisement: bytes
    problem: str = ""
    is_healthy: bool = True


class LiveMarketplace:
    """Keeps the served snapshot up to date with the marketplace. With a `checkout`, `root` is its path."""

    def __init__(
        self,
        root: Path,
        force: bool,
        log: Callable[[str], None],
        checkout: Checkout | None = None,
        remotes: RemotePlugins | None = None,
    ) -> None:
        self._root, self._log, self._checkout = root, log, checkout
        # One thread builds every snapshot, so each reuses the memory of the last.
        self._worker = ThreadPoolExecutor(1)
        self._store = FileStore()
        self._builder = SnapshotBuilder(root, force, lambda content: self._store.keep(content), remotes)
        self._advertising = threading.Lock()
        self._advertised: dict[str, tuple[ScratchRepository, float]] = {}
        self._checked_at = 0.0
        self._named_as_left_behind: set[str] = set()
        self._must_retry = False
        with locking.exclusive(root, lambda: log(f"Waiting for another dtm, which has locked {root}")):
            snapshot = self._worker.submit(self._take_snapshot).result()
        self.state = _committed(snapshot, self._store, ScratchRepository())
        self._fresh_bytes = self._bytes_used()

    def refresh(self) -> None:
        """Catch up with every edit made before this call. It raises nothing: a failure shows in `state`."""
        self._worker.submit(self._catch_up, time.monotonic()).result()

    def advertise(self) -> State:
        """Catch up, and return the state to advertise. Its commit then stays available for a while."""
        self.refresh()
        with self._advertising:
            state = self.state
            self._advertised[state.commit] = state.repository, time.monotonic()
        return state

    def repository_with(self, commit: str) -> ScratchRepository | None:
        """The repository that has `commit`, if that is the current commit or a recently advertised one."""
        if not self.state.repository.is_intact():
            self.refresh()
        with self._advertising:
            state = self.state
            if commit == state.commit:
                return state.repository
            return self._advertised[commit][0] if commit in self._advertised else None

    def _catch_up(self, asked_at: float) -> None:
        """Build a new snapshot if anything changed, unless a check has begun since `asked_at`."""
        if self._checked_at > asked_at:
            return
        self._checked_at = time.monotonic()
        before = self.state
        try:
            if not before.repository.is_intact():
                self._must_retry = True
                self.state = _committed(before.snapshot, before.store, ScratchRepository())
            if self._checkout:
                self._checkout.catch_up()
            if self._builder.has_changed() or self._must_retry:
                self._must_retry = True
                self._rebuild()
                self._must_retry = False
        except locking.BusyError:
            pass
        except DtmError as error:
            # Errors in the files stay until the next edit, but a half-written state may pass by itself.
            self._must_retry = isinstance(error, TornError | NoHistoryError | GitError)
            self.state = replace(self.state, problem=error.cause, is_healthy=True)
        except Exception as error:
            self._builder.forget()
            self.state = replace(self.state, problem=f"No snapshot could be made: {error}", is_healthy=False)
        if self.state.problem and self.state.problem != before.problem:
            self._log(f"Still serving the last good snapshot, {before.commit[:12]}. {self.state.problem}")
        elif (self.state.commit, self.state.problem) != (before.commit, before.problem):
            self._log(f"Serving the snapshot {self.state.commit[:12]}.")
        self._expire_advertised()

    def _rebuild(self) -> None:
        if self._bytes_used() - self._fresh_bytes > max(_GROWTH_BYTES, self._fresh_bytes // 3):
            self._store = FileStore()
            self._builder.forget()
        with locking.exclusive(self._root, seconds=_LOCK_SECONDS):
            snapshot = self._take_snapshot()
        if self._store is self.state.store:
            self.state = _committed(snapshot, self._store, self.state.repository)
        else:
            self.state = _committed(snapshot, self._store, ScratchRepository())
            self._fresh_bytes = self._bytes_used()

    def _bytes_used(self) -> int:
        return self._store.size + self.state.repository.size

    def _take_snapshot(self) -> Snapshot:
        snapshot = self._builder.build()
        if snapshot.left_behind.keys() - self._named_as_left_behind:
            self._log(snapshot.left_behind_notice)
        self._named_as_left_behind = set(snapshot.left_behind)
        return snapshot

    def _expire_advertised(self) -> None:
        """Forget the commits that were advertised long ago."""
        # Those that stay are in the present repository and one other at most, which bounds the disk space.
        with self._advertising:
            newest_first = sorted(self._advertised.values(), key=lambda advertised: -advertised[1])
            repositories = [self.state.repository, *(repository for repository, _ in newest_first)]
            kept = list(dict.fromkeys(repositories))[:2]
            self._advertised = {
                commit: (repository, advertised_at)
                for commit, (repository, advertised_at) in self._advertised.items()
                if repository in kept and advertised_at > time.monotonic() - _ADVERTISED_SECONDS
            }


def _committed(snapshot: Snapshot, store: FileStore, repository: ScratchRepository) -> State:
    """Commit `snapshot` to `repository`. Only a whole snapshot, which the gate has passed, ever reaches git."""
    commit = repository.commit(snapshot.repository_files())
    return State(snapshot, store, repository, commit, repository.advertisement())
