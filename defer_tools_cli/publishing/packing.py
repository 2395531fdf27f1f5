"""Files as one parentless git commit, whose id depends on their content alone.

Each object is compressed once, into a temporary file with no name, which no cleaner can remove. A pack is
then a list of ranges of that file, so an edit takes only the room of what it changed.
"""

import io
import itertools
import os
import struct
import tempfile
import threading
import weakref
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from hashlib import sha1
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Content, Files, content_at
from defer_tools_cli.system.files import encode

_COMMIT, _TREE, _BLOB = (1, b"commit"), (2, b"tree"), (3, b"blob")
_SIGNATURE = b"dtm <dtm@localhost> 1700000000 +0000"
_CHUNK_BYTES = 2**20


class TornError(DtmError):
    """A file changed while it was read."""


class Packed(NamedTuple):
    """Where an object's entry in a pack is in the store."""

    id: bytes
    start: int
    length: int


class ObjectStore:
    """Compressed git objects in one temporary file. Any thread may read, and one at a time may add."""

    def __init__(self) -> None:
        os.makedirs(tempfile.gettempdir(), exist_ok=True)
        self._file = tempfile.TemporaryFile(prefix="dtm-serve-", buffering=0)  # noqa: SIM115
        # It closes, and so frees its room, when the last pack that needs it is gone.
        weakref.finalize(self, self._file.close)
        self._position = threading.Lock()
        self._objects: dict[bytes, Packed] = {}
        self.size = 0

    def keep(self, content: Content) -> "StoredFile":
        """Store a copy of `content`, which no later edit changes."""
        if isinstance(content, StoredFile):
            return content
        return StoredFile(self, self._add(_BLOB, content.size, content.chunks()), content)

    def add(self, kind: tuple[int, bytes], data: bytes) -> Packed:
        """Store a commit or tree object, unless it is already there."""
        known = self._objects.get(
            sha1(b"%s %d\0%s" % (kind[1], len(data), data), usedforsecurity=False).digest()
        )
        return known or self._add(kind, len(data), [data])

    def read(self, start: int, length: int) -> bytes:
        with self._position:
            self._file.seek(start)
            return self._file.read(length)

    def chunks(self, start: int, length: int) -> Iterator[bytes]:
        return (
            self.read(at, min(_CHUNK_BYTES, start + length - at))
            for at in range(start, start + length, _CHUNK_BYTES)
        )

    def _add(self, kind: tuple[int, bytes], size: int, chunks: Iterable[bytes]) -> Packed:
        """Hash and compress an object from `chunks`, and keep it if it is new.

        Raises TornError if the chunks do not add up to `size`.
        """
        digest = sha1(b"%s %d\0" % (kind[1], size), usedforsecurity=False)
        compressor, pending, end, read = zlib.compressobj(), _entry_header(kind[0], size), self.size, 0
        for chunk in chunks:
            digest.update(chunk)
            read += len(chunk)
            pending += compressor.compress(chunk)
            if len(pending) >= _CHUNK_BYTES:
                end, pending = self._write(end, pending), b""
        if read != size:
            raise TornError("A file changed while it was read.")
        # Until `size` moves, the next object overwrites what a failed write left.
        if digest.digest() not in self._objects:
            end = self._write(end, pending + compressor.flush())
            self._objects[digest.digest()] = Packed(digest.digest(), self.size, end - self.size)
            self.size = end
        elif end > self.size:
            self._file.truncate(self.size)
        return self._objects[digest.digest()]

    def _write(self, start: int, data: bytes) -> int:
        """Write `data` at the offset `start`, and return the offset of its end."""
        with self._position:
            self._file.seek(start)
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
        return start + len(data)


class StoredFile(Content):
    """Content that is read back from an `ObjectStore`."""

    def __init__(self, store: ObjectStore, packed: Packed, original: Content) -> None:
        # Only packs keep a store alive. Snapshots are freed late, and would hold its disk space until then.
        self._store: ObjectStore = weakref.proxy(store)
        self.packed = packed
        self.size, self.executable, self.is_link = original.size, original.executable, original.is_link

    def chunks(self) -> Iterator[bytes]:
        header = len(_entry_header(_BLOB[0], self.size))
        inflater, pending = zlib.decompressobj(), b""
        for compressed in self._store.chunks(self.packed.start + header, self.packed.length - header):
            while more := inflater.decompress(compressed, _CHUNK_BYTES - len(pending)):
                compressed, pending = inflater.unconsumed_tail, pending + more
                if len(pending) == _CHUNK_BYTES:
                    yield pending
                    pending = b""
        if pending:
            yield pending

    def is_still_at(self, path: Path) -> bool:
        return self == content_at(path)


class Pack:
    """A git pack with `files` as one commit: a header, ranges of the store, and a checksum."""

    def __init__(self, store: ObjectStore, files: Files) -> None:
        self.store = store
        objects: list[Packed] = []
        tree = _store_tree(store, _nested(files), objects).id.hex().encode()
        message = b"tree %s\nauthor %s\ncommitter %s\n\nSnapshot of the marketplace\n" % (
            tree,
            _SIGNATURE,
            _SIGNATURE,
        )
        commit = store.add(_COMMIT, message)
        self.commit = commit.id.hex()
        distinct = sorted({commit, *objects}, key=lambda packed: packed.start)
        self.ranges: list[range] = []
        for _, start, length in distinct:
            joined = self.ranges.pop().start if self.ranges and self.ranges[-1].stop == start else start
            self.ranges.append(range(joined, start + length))
        self.size = sum(map(len, self.ranges))
        self.header = struct.pack(">4sII", b"PACK", 2, len(distinct))
        checksum = sha1(self.header, usedforsecurity=False)
        for part in self.ranges:
            for chunk in store.chunks(part.start, len(part)):
                checksum.update(chunk)
        self.trailer = checksum.digest()


class PackReader(io.RawIOBase):
    """A seekable file that reads as `opening` and then the pack."""

    def __init__(self, pack: Pack, opening: bytes) -> None:
        self._store, self._at = pack.store, 0
        self._parts: list[bytes | range] = [opening + pack.header, *pack.ranges, pack.trailer]
        self._ends = list(itertools.accumulate(map(len, self._parts)))

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._at, os.SEEK_END: self._ends[-1]}[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        number = bisect_right(self._ends, self._at)
        if number == len(self._parts):
            return b""
        rest = self._parts[number][self._at - self._ends[number] :][: _CHUNK_BYTES if size < 0 else size]
        self._at += len(rest)
        return rest if isinstance(rest, bytes) else self._store.read(rest.start, len(rest))


def _nested(files: Files) -> dict[str, Any]:
    """`files` as a dictionary for each folder, in which a subfolder's name ends in a slash."""
    folders: dict[str, dict[str, Any]] = {"": {}}

    def folder_at(path: str) -> dict[str, Any]:
        if path not in folders:
            parent, _, name = path.rpartition("/")
            # git sorts a folder as if its name ended in a slash.
            folders[path] = folder_at(parent)[f"{name}/"] = {}
        return folders[path]

    for path, content in files.items():
        parent, _, name = path.rpartition("/")
        folder_at(parent)[name] = content
    return folders[""]


def _store_tree(store: ObjectStore, folder: dict[str, Any], objects: list[Packed]) -> Packed:
    """Store `folder` as a git tree and return it. It and every object below it are added to `objects`."""
    lines = []
    for name, content in sorted((encode(name), content) for name, content in folder.items()):
        if isinstance(content, dict):
            lines.append(b"40000 %s\0%s" % (name[:-1], _store_tree(store, content, objects).id))
            continue
        objects.append(store.keep(content).packed)
        mode = b"120000" if content.is_link else b"100755" if content.executable else b"100644"
        lines.append(b"%s %s\0%s" % (mode, name, objects[-1].id))
    objects.append(store.add(_TREE, b"".join(lines)))
    return objects[-1]


def _entry_header(kind: int, size: int) -> bytes:
    """The header of an object's entry in a pack."""
    # The type and four bits of the size, then seven bits a byte. The top bit says that more follow.
    header, size = [kind << 4 | size & 15], size >> 4
    while size:
        header[-1] |= 128
        header.append(size & 127)
        size >>= 7
    return bytes(header)
