"""One dtm at a time edits a marketplace."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system import userdirs

_WAIT_SECONDS = 300
# Tells a dtm that a git hook starts that its own ancestor holds the lock.
_HELD = "DTM_LOCK_HELD"


def is_held_by_ancestor(root: Path) -> bool:
    return os.environ.get(_HELD) == str(root)


@contextmanager
def exclusive(root: Path) -> Iterator[None]:
    from hashlib import sha256

    from filelock import FileLock, Timeout

    if is_held_by_ancestor(root):
        raise DtmError(f"{root} cannot be edited from a hook of dtm's own commit.")
    locks = userdirs.cache_folder() / "locks"
    locks.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        # This lock works on every system, and before the folder exists, but only for one user.
        try:
            held.enter_context(FileLock(locks / sha256(os.fsencode(root)).hexdigest()).acquire(_WAIT_SECONDS))
        except Timeout:
            raise DtmError(
                f"Another dtm is still editing {root}.", "Try again when it has finished."
            ) from None
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
                held.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
        os.environ[_HELD] = str(root)
        held.callback(os.environ.pop, _HELD, None)
        yield
