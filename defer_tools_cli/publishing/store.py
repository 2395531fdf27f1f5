"""Copies of files that no later edit changes, so that what is published is what was checked."""

import os
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Content, content_at


class TornError(DtmError):
    """A file changed while it was read."""


class FileStore:
    """Compressed chunks of files, each stored once. Any thread may read, and one at a time may add."""

    def __init__(self) -> None:
        os.makedirs(tempfile.gettempdir(), exist_ok=True)
        # It has no name, so no cleaner of temporary files can remove it.
        self._file = tempfile.TemporaryFile(prefix="dtm-store-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._position = threading.Lock()
        self._ranges: dict[bytes, range] = {}
        self.size = 0

    def keep(self, content: Content) -> Content:
        """Store a copy of `content`, and return the copy."""
        ranges, size = [], 0
        for chunk in content.chunks():
            ranges.append(self._add(chunk))
            size += len(chunk)
        if size != content.size:
            raise TornError("A file changed while it was read.")
        return StoredFile(self, ranges, content)

    def read(self, place: range) -> bytes:
        with self._position:
            self._file.seek(place.start)
            return zlib.decompress(self._file.read(len(place)))

    def _add(self, chunk: bytes) -> range:
        digest = sha256(chunk).digest()
        if digest not in self._ranges:
            unwritten = zlib.compress(chunk, zlib.Z_BEST_SPEED)
            place = range(self.size, self.size + len(unwritten))
            with self._position:
                self._file.seek(place.start)
                while unwritten:
                    unwritten = unwritten[self._file.write(unwritten) :]
            self._ranges[digest], self.size = place, place.stop
        return self._ranges[digest]


class StoredFile(Content):
    def __init__(self, store: FileStore, ranges: list[range], original: Content) -> None:
        # Old snapshots are freed late, and must not hold a store's disk space until then.
        self._store: FileStore = weakref.proxy(store)
        self._ranges = ranges
        self.size, self.executable, self.is_link = original.size, original.executable, original.is_link

    def chunks(self) -> Iterator[bytes]:
        return map(self._store.read, self._ranges)

    def is_still_at(self, path: Path) -> bool:
        return self == content_at(path)
