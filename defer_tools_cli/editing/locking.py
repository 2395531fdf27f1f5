"""One dtm at a time edits a marketplace."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system import userdirs

_WAIT_SECONDS = 300
# Tells a dtm that a git hook starts that its own ancestor holds the lock.
_HELD = "DTM_LOCK_HELD"


class BusyError(DtmError):
    pass


def is_held_by_ancestor(root: Path) -> bool:
    """Whether the dtm that started this process, as through a git hook, holds the lock on `root`."""
    return os.environ.get(_HELD) == str(root)


@contextmanager
def exclusive(
    root: Path, on_wait: Callable[[], None] | None = None, seconds: float = _WAIT_SECONDS
) -> Iterator[None]:
    """Hold the lock on `root`. Raises BusyError after waiting `seconds` for it.

    `on_wait` is called once, if another dtm keeps the lock for more than a moment.
    """
    if is_held_by_ancestor(root):
        raise DtmError(f"{root} cannot be edited from a hook of dtm's own commit.")
    start = time.monotonic()
    with ExitStack() as held:
        while not _try_to_lock(root, held):
            waited = time.monotonic() - start
            if waited > seconds:
                raise BusyError(f"Another dtm is still editing {root}.", "Try again when it has finished.")
            if on_wait and waited > 0.3:
                on_wait()
                on_wait = None
            time.sleep(0.01)
        os.environ[_HELD] = str(root)
        try:
            yield
        finally:
            os.environ.pop(_HELD, None)


def _try_to_lock(folder: Path, held: ExitStack) -> bool:
    """Lock `folder` until `held` closes or the process ends, without waiting and without writing in it."""
    if sys.platform != "win32":
        import fcntl

        # Locking the folder itself holds for every user, as a file in the cache does not. Some network disks cannot.
        with ExitStack() as attempt, suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            attempt.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            held.push(attempt.pop_all())
            return True
    from filelock import FileLock, Timeout

    locks = userdirs.cache_folder() / "locks"
    locks.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(FileLock(locks / sha256(os.fsencode(folder)).hexdigest()).acquire(0))
    except Timeout:
        return False
    return True
