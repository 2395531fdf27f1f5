"""The content of files, in memory or still on disk. Nothing here needs memory for a whole file."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import IO

from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.files import MAX_TEXT_BYTES, UnreadableError, decode
from defer_tools_cli.system.host import HOST

_CHUNK_BYTES = 2**20


class Content(ABC):
    """A file's bytes and executable bit, or a symlink's target."""

    size: int
    executable: bool
    is_link: bool = False

    @abstractmethod
    def chunks(self) -> Iterator[bytes]: ...

    @abstractmethod
    def is_still_at(self, path: Path) -> bool:
        """Whether `path` holds what this was read from, unchanged."""

    def text(self, name: str) -> str:
        """The whole content as text, up to the size limit. Errors call the file `name`."""
        if self.size > MAX_TEXT_BYTES:
            raise UnreadableError(name, f"is over the limit of {MAX_TEXT_BYTES // 2**20} MiB")
        return decode(b"".join(self.chunks()))

    def head(self, size: int) -> bytes:
        """The first `size` bytes."""
        return b"".join(islice(self.chunks(), size // _CHUNK_BYTES + 1))[:size]

    def has_bytes_of(self, other: "Content") -> bool:
        """Whether both have the same bytes, whatever their executable bits."""
        return self.size == other.size and all(map(bytes.__eq__, self.chunks(), other.chunks()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Content):
            return NotImplemented
        is_same_type = (self.executable, self.is_link) == (other.executable, other.is_link)
        return is_same_type and self.has_bytes_of(other)

    def save(self, path: Path) -> None:
        """Write this file or symlink at `path`, which must not exist yet."""
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.is_link:
            path.symlink_to(self.text(str(path)))
        else:
            write_new_file(path, self.chunks(), self.executable)


class Blob(Content):
    """Content that is held in memory."""

    def __init__(self, data: bytes, executable: bool = False, is_link: bool = False) -> None:
        self.data, self.size, self.executable, self.is_link = data, len(data), executable, is_link

    def chunks(self) -> Iterator[bytes]:
        return (self.data[start : start + _CHUNK_BYTES] for start in range(0, self.size, _CHUNK_BYTES))

    def is_still_at(self, path: Path) -> bool:
        found = content_at(path)
        return found is not None and found.is_link == self.is_link and self.has_bytes_of(found)


class DiskFile(Content):
    """Content that stays on disk, and is read only when it is needed."""

    def __init__(self, path: str | Path, executable: bool | None = None) -> None:
        status = os.stat(path)
        self.path, self.size, self.stamp = path, status.st_size, stamp_of(status)
        # Windows reports one for any .exe or .cmd.
        has_executable_bit = HOST.has_executable_bits and bool(status.st_mode & stat.S_IXUSR)
        self.executable = has_executable_bit if executable is None else executable

    def chunks(self) -> Iterator[bytes]:
        with open(self.path, "rb", buffering=0) as file:
            yield from read_chunks(file, self.size)

    def save(self, path: Path) -> None:
        try:
            super().save(path)
        finally:
            # Otherwise the copy could be truncated, or differ from what was checked.
            if not os.path.exists(self.path) or stamp_of(os.stat(self.path)) != self.stamp:
                raise DtmError(f"{self.path} changed while dtm was working.", "Run the command again.")

    def is_still_at(self, path: Path) -> bool:
        status = status_at(path)
        return status is not None and stamp_of(status) == self.stamp


class ConvertedFile(DiskFile):
    """A text file with CRLF on disk, read with LF."""

    def __init__(self, path: str, executable: bool) -> None:
        super().__init__(path, executable)
        self._original = DiskFile(path)
        self.size = sum(map(len, _with_unix_line_ends(self._original)))

    def chunks(self) -> Iterator[bytes]:
        return Blob(b"".join(_with_unix_line_ends(self._original))).chunks()


Files = dict[str, Content]


def stamp_of(status: os.stat_result) -> str:
    """A fingerprint of a file that changes when it is written or replaced, but not when it is moved."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def status_at(path: str | Path) -> os.stat_result | None:
    """The status of `path`, without following a symlink. None if nothing is there."""
    try:
        return os.lstat(path)
    except OSError:
        return None


def content_at(path: str | Path) -> Content | None:
    """The file or symlink at `path`, if there is one."""
    if os.path.islink(path):
        return Blob(os.fsencode(os.readlink(path)), is_link=True)
    return DiskFile(path) if os.path.isfile(path) else None


def read_chunks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Read up to `size` bytes of `stream`, a chunk at a time."""
    while size and (chunk := stream.read(min(size, _CHUNK_BYTES))):
        size -= len(chunk)
        yield chunk


def write_new_file(path: Path, chunks: Iterable[bytes], executable: bool) -> None:
    mode = 0o777 if executable else 0o666
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.writelines(chunks)


def save_files(files: Files, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        content.save(folder / name)


def content_hash(files: Files, ignore_line_ends: bool = False) -> str:
    """One SHA-256 of the files' names, types and bytes."""
    # The result is stored in dtm.toml, so the algorithm must not change.
    digest = sha256()
    for name, content in sorted(files.items()):
        size, chunks = content.size, content.chunks()
        if ignore_line_ends:
            size, chunks = sum(map(len, _with_unix_line_ends(content))), _with_unix_line_ends(content)
        kind = b"link" if content.is_link else b"exec" if content.executable else b"file"
        digest.update(b"%s %d %s\0" % (kind, size, os.fsencode(name)))
        for chunk in chunks:
            digest.update(chunk)
    return digest.hexdigest()


def _with_unix_line_ends(content: Content) -> Iterator[bytes]:
    # A chunk may end between the CR and the LF.
    held_back = b""
    for chunk in content.chunks():
        joined = held_back + chunk
        held_back = b"\r" if joined.endswith(b"\r") else b""
        yield joined.removesuffix(held_back).replace(b"\r\n", b"\n")
    yield held_back


def digest_of(content: Content) -> str:
    """The SHA-256 of the bytes, in hex."""
    digest = sha256()
    for chunk in content.chunks():
        digest.update(chunk)
    return digest.hexdigest()
