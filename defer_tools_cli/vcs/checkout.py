"""A folder as it is at some revision, in a scratch clone. No hook runs, and the repository is not changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from defer_tools_cli.system.folders import remove_tree, scratch_folder
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.history import NoHistoryError, require_history


class Checkout:
    """A scratch clone of the repository that holds `folder`. `path` is that folder in the clone."""

    def __init__(self, folder: str, revision: str, clone: Path) -> None:
        require_history(folder)
        self._folder, self._revision, self._clone, self._commit = folder, revision, clone, ""
        self._top, _, inside = git.run("rev-parse", "--show-toplevel", "--show-prefix", cwd=folder).partition(
            "\n"
        )
        self.path = clone / inside.removesuffix("\n")
        self.catch_up()

    def catch_up(self) -> None:
        """Check out the revision again if it has moved, or if files of the clone were deleted."""
        # A cleaner of temporary files may delete them while a server runs.
        commit = git.ask(
            "rev-parse", "--verify", "--end-of-options", f"{self._revision}^{{commit}}", cwd=self._folder
        )
        if not commit:
            raise NoHistoryError(
                f"git knows no commit {self._revision}.", "Name a branch, tag or commit, or fetch it first."
            )
        is_whole = (
            self._clone.is_dir() and git.ask("--git-dir=.git", "ls-files", "--deleted", cwd=self._clone) == ""
        )
        if is_whole and commit == self._commit:
            return
        if (
            not is_whole
            or git.ask("checkout", "--quiet", "--force", "--detach", commit, cwd=self._clone) is None
        ):
            self._clone_at(commit)
        self._commit = commit

    def _clone_at(self, commit: str) -> None:
        remove_tree(self._clone)
        self._clone.mkdir(0o700, parents=True)
        options = ("--config=core.autocrlf=false", f"--config=core.hooksPath={os.devnull}", "--template=")
        git.run("clone", "--quiet", "--shared", "--no-checkout", *options, "--", self._top, str(self._clone))
        git.run("checkout", "--quiet", "--detach", commit, cwd=self._clone)
        # Reserved names are judged by the remote.
        remote = git.ask("config", "remote.origin.url", cwd=self._folder)
        git.run("remote", "set-url", "--", "origin", remote or self._top, cwd=self._clone)


@contextmanager
def checked_out(folder: str, revision: str) -> Iterator[Checkout]:
    with scratch_folder("checkout") as scratch:
        yield Checkout(folder, revision, scratch / "clone")
