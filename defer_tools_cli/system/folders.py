"""Whole folders: making, listing and removing them."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from defer_tools_cli.system.host import HOST, can_make_links


def remove_tree(folder: Path) -> None:
    """Remove as much of `folder` as possible, including read-only files and folders."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink() or not folder.exists():
        return
    for parent, folders, files in os.walk(folder):
        # Windows deletes no read-only file. Elsewhere a file's mode may be shared with a hard link to it.
        names = folders + files if HOST.is_windows else folders
        for name in names:
            if not os.path.islink(path := os.path.join(parent, name)):
                with suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch_folder(purpose: str) -> Iterator[Path]:
    """A temporary folder, named after `purpose` and removed at the end."""
    folder = Path(os.path.realpath(tempfile.mkdtemp(prefix=f"dtm-{purpose}-")))
    try:
        yield folder
    finally:
        try:
            remove_tree(folder)
        except KeyboardInterrupt:
            remove_tree(folder)
            raise


def statuses_below(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """The status of each file and symlink below `folder`, with its path from there.

    One that is deleted during the scan is skipped.
    """
    # Not os.walk, which recurses, and so fails on a thousand nested folders.
    pending = [str(folder)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                else:
                    with suppress(FileNotFoundError):
                        yield entry.path[len(str(folder)) :], entry.stat(follow_symlinks=False)


def make_alias(link: Path, target: Path) -> None:
    """Make `target`, a folder or a file, appear at `link`: as a symlink if possible, else as a copy."""
    link.parent.mkdir(parents=True, exist_ok=True)
    if can_make_links():
        link.symlink_to(target, target_is_directory=target.is_dir())
    elif os.path.lexists(link):
        raise FileExistsError(link)
    elif target.is_dir():
        shutil.copytree(target, link, ignore_dangling_symlinks=True)
    elif target.exists():
        shutil.copy(target, link)
