"""Files as one parentless git commit, whose id depends on their content alone."""

import os
from collections.abc import Iterator
from hashlib import sha1

from dulwich import objects
from dulwich.object_format import DEFAULT_OBJECT_FORMAT
from dulwich.pack import pack_header_chunks, pack_object_chunks

from defer_tools_cli.system.blobs import Content, Files

_AUTHOR = b"dtm <dtm@localhost>"
_TIME = 1_700_000_000


def commit_files(files: Files) -> tuple[str, list[objects.ShaFile]]:
    """The commit's id, and all its objects."""
    stored: dict[bytes, objects.ShaFile] = {}
    trees = {"": objects.Tree()}
    for path, blob in files.items():
        stored_blob = objects.Blob.from_string(b"".join(blob.chunks()))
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


class Packer:
    """Compresses only the objects that the previous pack did not have."""

    def __init__(self) -> None:
        self._entries: dict[bytes, bytes] = {}

    def chunks(self, packed: list[objects.ShaFile]) -> Iterator[bytes]:
        self._entries = {each.id: self._entries.get(each.id) or _entry(each) for each in packed}
        checksum = sha1(usedforsecurity=False)
        for chunk in (*pack_header_chunks(len(self._entries)), *self._entries.values()):
            checksum.update(chunk)
            yield chunk
        yield checksum.digest()


def _entry(stored: objects.ShaFile) -> bytes:
    return b"".join(pack_object_chunks(stored.type_num, stored.as_raw_chunks(), DEFAULT_OBJECT_FORMAT))


def _tree_of(folder: str, trees: dict[str, objects.Tree]) -> objects.Tree:
    if folder not in trees:
        _tree_of(folder.rpartition("/")[0], trees)
        trees[folder] = objects.Tree()
    return trees[folder]


def _mode(blob: Content) -> int:
    return 0o120000 if blob.is_link else 0o100755 if blob.executable else 0o100644
