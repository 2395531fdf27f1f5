"""A lock on a folder, which ends with its process and writes nothing in that folder."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

from defer_tools_cli.system import userdirs


@contextmanager
def folder_lock(folder: Path) -> Iterator[Callable[[], bool]]:
    """Yield a function that tries to lock `folder` without waiting. The lock is released at the end."""
    with ExitStack() as held:
        yield partial(_try_to_lock, folder, held)


def _try_to_lock(folder: Path, held: ExitStack) -> bool:
    if sys.platform != "win32":
        import fcntl

        # Locking the folder itself holds for every user. Some network disks cannot.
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
