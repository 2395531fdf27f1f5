"""Files as one parentless git commit, whose id depends on their content alone."""

import os
from collections.abc import Callable, Iterable

from dulwich import objects
from dulwich.object_format import DEFAULT_OBJECT_FORMAT
from dulwich.pack import write_pack_objects

from defer_tools_cli.change import Blob, Files

_AUTHOR = b"dtm <dtm@localhost>"
_TIME = 1_700_000_000


def commit_files(files: Files) -> tuple[str, list[objects.ShaFile]]:
    """The commit's id, and all its objects."""
    stored: dict[bytes, objects.ShaFile] = {}
    trees = {"": objects.Tree()}
    for path, blob in files.items():
        stored_blob = objects.Blob.from_string(blob.data)
        stored[stored_blob.id] = stored_blob
        folder, _, name = path.rpartition("/")
        _tree_of(folder, trees).add(os.fsencode(name), _mode(blob), stored_blob.id)
    for path in sorted(trees, key=len, reverse=True):
        stored[trees[path].id] = trees[path]
        if path:
            folder, _, name = path.rpartition("/")
            trees[folder].add(os.fsencode(name), 0o40000, trees[path].id)
    commit = objects.Commit()
    commit.tree = trees[""].id
    commit.author = commit.committer = _AUTHOR
    commit.author_time = commit.commit_time = _TIME
    commit.author_timezone = commit.commit_timezone = 0
    commit.message = b"Snapshot of the marketplace\n"
    return commit.id.decode(), [commit, *stored.values()]


def write_pack(write: Callable[[bytes], object], packed: Iterable[objects.ShaFile]) -> None:
    write_pack_objects(write, [(each, None) for each in packed], DEFAULT_OBJECT_FORMAT, deltify=False)  # type: ignore[arg-type]


def _tree_of(folder: str, trees: dict[str, objects.Tree]) -> objects.Tree:
    if folder not in trees:
        _tree_of(folder.rpartition("/")[0], trees)
        trees[folder] = objects.Tree()
    return trees[folder]


def _mode(blob: Blob) -> int:
    return 0o120000 if blob.is_link else 0o100755 if blob.executable else 0o100644
