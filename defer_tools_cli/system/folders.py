"""Whole folders: removing them, and telling whether anything in them changed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from defer_tools_cli.system.host import HOST, can_make_links


def remove_tree(folder: Path) -> None:
    """Remove as much as can be, read-only files and folders too."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink() or not folder.exists():
        return
    for parent, folders, files in os.walk(folder):
        # Windows deletes no read-only file. Elsewhere a file's mode may be shared with another name of it.
        for name in folders + files if HOST.is_windows else folders:
            if not os.path.islink(path := os.path.join(parent, name)):
                with suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch_folder(purpose: str) -> Iterator[Path]:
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
    """Each file and link, by its path from `folder`. One that goes meanwhile is passed over."""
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
    """Make `target`, a folder or a file, appear at `link`. Where there are no links, it is a copy."""
    link.parent.mkdir(parents=True, exist_ok=True)
    if can_make_links():
        link.symlink_to(target, target_is_directory=target.is_dir())
    elif os.path.lexists(link):
        raise FileExistsError(link)
    elif target.is_dir():
        shutil.copytree(target, link, ignore_dangling_symlinks=True)
    elif target.exists():
        shutil.copy(target, link)
