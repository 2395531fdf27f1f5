"""Fetching: each source is downloaded once, however many plugins are taken from it."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from defer_tools_cli.authoring.upstream import archives
from defer_tools_cli.authoring.upstream.repositories import check_out, resolve_ref
from defer_tools_cli.authoring.upstream.unpack import Unpacked
from defer_tools_cli.components.registry import looks_like_plugin
from defer_tools_cli.deferral.mod import bundled_folder
from defer_tools_cli.formats.addresses import is_git_url, without_credentials
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.origin import Source
from defer_tools_cli.reporting import DtmError, Progress, unreported
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.system.paths import relative_path
from defer_tools_cli.vcs.remotes import fetch_commit, remote_refs

Value = TypeVar("Value")


class GoneError(DtmError):
    """A source that was a folder or file on this machine no longer exists."""


class Download(NamedTuple):
    """A source as a folder, with its commit or digest."""

    root: Path
    revision: str
    unpacked: Unpacked = Unpacked([], [], [])


class Downloads:
    """A thread-safe cache of fetched sources.

    It remembers failures too, so that planning under the lock asks no server again.
    """

    def __init__(self, scratch: Path, progress: Progress = unreported) -> None:
        self._scratch, self.progress = scratch, progress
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
        return self.once(("refs", url), partial(remote_refs, url))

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
            return self._commit(source, pin or self.newest_commit(source))
        return _without_wrapper(
            self.once((source.location, pin), partial(self._zip, source, pin)), source.path
        )

    def _commit(self, source: Source, wanted: str) -> Download:
        """The files of the commit `wanted`: all of them, or if that fails just the plugin's folder."""
        url = source.location
        repository, commit = self.once(("fetch", url, wanted), partial(self._fetch, url, wanted))

        def files(only: str | None) -> Download:
            folder = self.new_folder()
            return Download(folder, commit, check_out(repository, commit, folder, only))

        try:
            return self.once((url, commit), partial(files, None))
        except DtmError:
            if not source.path:
                raise
            # What is too large or cannot be written may lie outside the plugin.
            return self.once((url, commit, source.path), partial(files, source.path))

    def _fetch(self, url: str, commit: str) -> tuple[Path, str]:
        """Fetch `commit` into a new repository, and return its folder and the full commit id."""
        _require_git_url(url)
        repository = self.new_folder()
        repository.mkdir()
        return repository, fetch_commit(url, commit, repository)

    def _zip(self, source: Source, digest: str) -> Download:
        """Download the zip if it is remote, check it against `digest`, and unpack it."""
        archive, folder = Path(source.location), self.new_folder()
        if not source.is_on_this_machine:
            archive = self.new_folder()
            archives.download(source.location, archive, self.progress)
        digest = archives.checked_digest(archive, digest)
        return Download(folder, digest, archives.unzip(archive, folder, without_credentials(source.location)))


@contextmanager
def open_downloads() -> Iterator[Downloads]:
    with scratch_folder("fetch") as scratch:
        yield Downloads(scratch)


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
        raise DtmError(f"{without_credentials(url)!r} is not a git address.")
