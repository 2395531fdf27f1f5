"""What upstream's commits say about an update."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.authoring.upstream.downloads import Downloads
from defer_tools_cli.marketplace.origin import PinnedSource
from defer_tools_cli.vcs.git import GitError
from defer_tools_cli.vcs.history import subjects_between
from defer_tools_cli.vcs.remotes import fetch_commit

_HISTORY_SECONDS = 30


class Commits(NamedTuple):
    """The subjects of the commits to a plugin that an update takes, and of those that it undoes."""

    taken: Sequence[str] = ()
    undone: Sequence[str] = ()


def commits_between(downloads: Downloads, old: PinnedSource, new: PinnedSource) -> Commits:
    """The commits to the folder of `new`. None if the history cannot be had, since an update can do without."""
    url, path, start, end = new.source.location, new.source.path, old.revision, new.revision
    if new.source.kind != "git" or not start or start == end:
        return Commits()

    def fetch() -> Path:
        folder = downloads.new_folder()
        folder.mkdir()
        fetch_commit(url, end, folder, _HISTORY_SECONDS, trees_only=True, other=start)
        return folder

    try:
        history = downloads.once(("history", url, start, end), fetch)
        return Commits(
            subjects_between(history, start, end, path), subjects_between(history, end, start, path)
        )
    except GitError:
        return Commits()
