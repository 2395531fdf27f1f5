"""Fetching: each source is downloaded once, however many plugins are taken from it."""

import errno
import itertools
import os
import struct
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from defer_tools_cli.authoring.upstream.repositories import FetchedCommit, check_out, resolve_ref
from defer_tools_cli.authoring.upstream.unpack import PackedFile, Unpacked, unpack
from defer_tools_cli.components.registry import looks_like_plugin
from defer_tools_cli.deferral.mod import bundled_folder
from defer_tools_cli.formats.addresses import is_git_url, is_loopback
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.origin import Source
from defer_tools_cli.reporting import DtmError, Progress, unreported
from defer_tools_cli.system.blobs import DiskFile, digest_of, read_chunks
from defer_tools_cli.system.concurrency import raise_if_cancelled
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.system.paths import relative_path
from defer_tools_cli.vcs.anonymous import public_address
from defer_tools_cli.vcs.remotes import fetch_commit, remote_refs

Value = TypeVar("Value")
if TYPE_CHECKING:
    import httpx

MAX_DOWNLOAD_BYTES = 200 * 2**20
_TIMEOUT_SECONDS = 30


class GoneError(DtmError):
    """A source that was a folder or file on this machine no longer exists."""


class Download(NamedTuple):
    """A source as a folder, with its commit or digest."""

    root: Path
    revision: str
    unpacked: Unpacked = Unpacked([], [], [])


class Downloads:
    """A thread-safe cache of fetched sources.

    It remembers failures too, so that planning under the lock asks no server again. If it `is_anonymous`,
    it gets only what a stranger could.
    """

    def __init__(self, scratch: Path, progress: Progress = unreported, is_anonymous: bool = False) -> None:
        self._scratch, self.progress, self.is_anonymous = scratch, progress, is_anonymous
        self._numbers = itertools.count()
        self._locks: dict[object, threading.Lock] = {}
        self._outcomes: dict[object, Any] = {}

    def new_folder(self) -> Path:
        """An unused path in the scratch folder, which is deleted with the downloads."""
        return self._scratch / str(next(self._numbers))

    def once(self, key: object, work: Callable[[], Value]) -> Value:
        """The result of `work`, which runs only once for each `key`. A DtmError is cached and raised again."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._outcomes:
                try:
                    self._outcomes[key] = work()
                except DtmError as error:
                    self._outcomes[key] = error
        if isinstance(self._outcomes[key], DtmError):
            raise self._outcomes[key]
        return cast(Value, self._outcomes[key])

    def refs(self, url: str) -> dict[str, str]:
        _require_git_url(url)
        return self.once(("refs", url), partial(remote_refs, url, anonymous=self.is_anonymous))

    def newest_commit(self, source: Source) -> str:
        return resolve_ref(source, self.refs(source.location))

    def get(self, source: Source, pin: str = "") -> Download:
        """The source as a local folder, fetched if need be. `pin` is the commit or digest wanted."""
        if source.kind == "bundled":
            return Download(bundled_folder(), "")
        if source.is_on_this_machine and not os.path.exists(source.location):
            raise GoneError(
                f"{locate.real(source.location)} does not exist.",
                "Correct or remove its [[origin]] in dtm.toml.",
            )
        if source.kind == "folder":
            return Download(locate.real(source.location), "")
        if source.kind == "git":
            url, wanted = source.location, pin or self.newest_commit(source)
            repository, commit = self.once(("fetch", url, wanted), partial(self.fetch, url, wanted))
            return self.check_out(repository, commit, source.path)
        unzipped = self.once((source.location, pin), partial(self._zip, source, pin))
        return _without_wrapper(unzipped, source.path)

    def check_out(
        self, repository: Path, commit: str, path: str, submodules: Sequence[FetchedCommit] = ()
    ) -> Download:
        """The files of `commit`: all of them, or if that fails just the plugin's folder, `path`."""

        def files(only: str | None) -> Download:
            folder = self.new_folder()
            return Download(folder, commit, check_out(repository, commit, folder, only, submodules))

        try:
            return self.once(("files", repository), partial(files, None))
        except DtmError:
            if not path:
                raise
            # What is too large or cannot be written may lie outside the plugin.
            return self.once(("files", repository, path), partial(files, path))

    def fetch(self, url: str, commit: str) -> tuple[Path, str]:
        """Fetch `commit` into a new repository, and return its folder and the full commit id."""
        _require_git_url(url)
        repository = self.new_folder()
        repository.mkdir()
        return repository, fetch_commit(url, commit, repository, anonymous=self.is_anonymous)

    def _zip(self, source: Source, expected: str) -> Download:
        """Download the zip if it is remote, check any `expected` sha256, and unpack it."""
        archive, folder = Path(source.location), self.new_folder()
        if not source.is_on_this_machine:
            archive = self.new_folder()
            url = public_address(source.location) if self.is_anonymous else source.location
            _download(url, archive, self.progress)
        digest = digest_of(DiskFile(archive))
        if expected and digest != expected.lower():
            raise DtmError(
                f"The zip's sha256 is {digest}, not {expected}.", "Check the address and the digest."
            )
        return Download(folder, digest, _unzip(archive, folder, source.location))


@contextmanager
def open_downloads(is_anonymous: bool = False) -> Iterator[Downloads]:
    with scratch_folder("fetch") as scratch:
        yield Downloads(scratch, is_anonymous=is_anonymous)


def _without_wrapper(download: Download, path: str) -> Download:
    """The download, rooted inside the single top-level folder that most zips wrap everything in."""
    folder = download.root
    wrapper, *others = sorted(folder.iterdir()) or [folder]
    if others or not wrapper.is_dir() or (path and (folder / path).exists()):
        return download
    if looks_like_plugin(folder) or locate.is_marketplace(folder):
        return download
    inside = ([relative_path(wrapper.name, path) for path in paths] for paths in download.unpacked)
    return Download(wrapper, download.revision, Unpacked(*inside))


def _require_git_url(url: str) -> None:
    if not is_git_url(url):
        raise DtmError(f"{url!r} is not a git address.")


def _download(url: str, target: Path, progress: Progress) -> None:
    import httpx

    from defer_tools_cli.system.web import web_client

    client = web_client(_TIMEOUT_SECONDS, _require_tls)
    client.headers["Accept-Encoding"] = "identity"
    try:
        with client, client.stream("GET", url) as response, target.open("wb") as file:
            if not response.is_success:
                raise DtmError(f"{url} answers {response.status_code} {response.reason_phrase}.")
            total = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_bytes():
                if max(total, file.tell() + len(chunk)) > MAX_DOWNLOAD_BYTES:
                    raise DtmError(f"{url} is over the download limit of {MAX_DOWNLOAD_BYTES // 2**20} MiB.")
                raise_if_cancelled()
                file.write(chunk)
                progress(file.tell(), total or None)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise DtmError(f"The download of {url} failed: {error}") from error


def _unzip(archive: Path, folder: Path, name: str) -> Unpacked:
    """Unpack `archive` into `folder`. `name` is what to call it in an error message."""
    # Some builds of Python lack it.
    from lzma import LZMAError

    damage = (zipfile.BadZipFile, zlib.error, LZMAError, struct.error, RuntimeError, EOFError, ValueError)
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [_member(opened, info) for info in opened.infolist()]
            return unpack([member for member in members if _is_content(member.name)], folder)
    except (*damage, OSError) as error:
        # Damaged bzip2 gives an OSError with no number, and a damaged offset one for a bad seek.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise DtmError(f"{name} cannot be read as a zip file: {error}") from error


def _require_tls(request: "httpx.Request") -> None:
    if request.url.scheme != "https" and not is_loopback(request.url.host):
        raise DtmError(f"{request.url} is not https, so anyone on the way could alter it.")


def _is_content(name: str) -> bool:
    """Whether a zip member is a real file, not a folder or macOS metadata."""
    return not name.endswith(("/", ".DS_Store")) and not name.startswith("__MACOSX/")


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> PackedFile:
    def chunks() -> Iterator[bytes]:
        with archive.open(info) as file:
            # Asking for more than the stated size makes zipfile check the end.
            yield from read_chunks(file, info.file_size + 1)

    return PackedFile(info.filename.replace("\\", "/"), info.external_attr >> 16, info.file_size, chunks)
