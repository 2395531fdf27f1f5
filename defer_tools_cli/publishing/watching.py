"""Telling which files changed, by looking at folders again."""

import os
from collections.abc import Iterable
from contextlib import suppress

# Of one folder: each file's times, size and inode, or None for a folder.
Stamps = dict[str, tuple[int, ...] | None]


def scan(folders: Iterable[str]) -> dict[str, Stamps]:
    """The present stamps of the files in each of `folders`."""
    return {folder: _stamps_in(folder) for folder in folders}


def stamp_files(paths: Iterable[str]) -> Stamps:
    stamps: Stamps = {}
    for path in paths:
        with suppress(OSError):
            stamps[path] = _stamp(os.stat(path))
    return stamps


def changed_paths(before: dict[str, Stamps], after: dict[str, Stamps]) -> list[str]:
    """The paths in the folders of `after` that were added, removed or changed since `before`."""
    return [
        f"{folder}/{name}"
        for folder, stamps in after.items()
        if (earlier := before.get(folder, {})) != stamps
        for name in {name for name, _ in earlier.items() ^ stamps.items()}
    ]


def _stamps_in(folder: str) -> Stamps:
    try:
        with os.scandir(folder) as entries:
            return {
                entry.name: None
                if entry.is_dir(follow_symlinks=False)
                else _stamp(entry.stat(follow_symlinks=False))
                for entry in entries
            }
    except OSError:
        return {}


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
