"""Paths within a tree: relative, with forward slashes, and "" for the root itself."""

import re

_UNNAMEABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


def relative_path(folder: str, path: str) -> str:
    """`path` as seen from `folder`, which holds it."""
    return path[len(folder) + 1 :] if folder else path


def contains_path(folder: str, path: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def paths_overlap(one: str, other: str) -> bool:
    """Whether either path holds the other."""
    return contains_path(one, other) or contains_path(other, one)


def normalized(path: str) -> str | None:
    """`path` without `.` parts and extra slashes.

    None if it is absolute, has a `..`, or has a character that no file name can have.
    """
    parts = [part for part in path.split("/") if part not in ("", ".")]
    return None if path.startswith("/") or ".." in parts or _UNNAMEABLE.search(path) else "/".join(parts)


def parents_of(path: str) -> list[str]:
    """The folders above `path`, outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]
