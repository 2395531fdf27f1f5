"""Renames that cannot destroy what another program has just saved."""

import ctypes
import errno
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

_CURRENT_FOLDER, _NO_REPLACE, _EXCHANGE = -100, 1, 2


def rename_to_free(source: Path, target: Path) -> None:
    """Rename without overwriting. Raises FileExistsError if there is something at `target`."""
    if not _renameat2(source, target, _NO_REPLACE):
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
        os.rename(source, target)


def exchange(path: Path, other: Path, temporary: Path) -> None:
    """Swap two files or folders: atomically where the system can, else through the unused path `temporary`."""
    if _renameat2(path, other, _EXCHANGE):
        return
    if os.path.isdir(path) or os.path.isdir(other):
        os.rename(path, temporary)
    else:
        # A hard link rather than a move, so that `path` never goes missing.
        try:
            os.link(path, temporary, follow_symlinks=False)
        except (OSError, NotImplementedError):
            os.rename(path, temporary)
    os.replace(other, path)
    os.rename(temporary, other)


def settle_exchange(path: Path, other: Path, temporary: Path) -> None:
    """Finish or undo an `exchange` that a crash interrupted, so that it is either done or not begun."""
    if not os.path.lexists(temporary):
        return
    if vacant := [place for place in (path, other) if not os.path.lexists(place)]:
        os.rename(temporary, vacant[0])
    else:
        os.unlink(temporary)


def _renameat2(source: Path, target: Path, flag: int) -> bool:
    """Rename with Linux's renameat2. Returns False if the system or the file system does not support it."""
    function = _linux_renameat2()
    if function is None:
        return False
    # Raise the audit event that os.rename raises.
    sys.audit("os.rename", source, target, -1, -1)
    if function(_CURRENT_FOLDER, os.fsencode(source), _CURRENT_FOLDER, os.fsencode(target), flag) == 0:
        return True
    code = ctypes.get_errno()
    if code in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        return False
    raise OSError(code, os.strerror(code), str(source))


@cache
def _linux_renameat2() -> Any:
    return getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None) if sys.platform == "linux" else None
