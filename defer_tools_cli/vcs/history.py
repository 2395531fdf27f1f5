"""Which files the commits of a repository, and its working folder, changed."""

from collections.abc import Iterator
from dataclasses import dataclass

from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.vcs import git

_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--relative", "--no-ext-diff")


_UNSHALLOW = "Run `git fetch --unshallow`; in GitHub Actions, set fetch-depth: 0."


_ABSENT = "000000"


class NoHistoryError(DtmError):
    pass


@dataclass(frozen=True)
class FileEdit:
    """A file's mode and content before and after, with the revision that held the former."""

    base: str
    path: str
    before: str
    after: str


def require_history(folder: str) -> None:
    """Raise NoHistoryError unless `folder` is in a git repository with a commit."""
    is_shallow(folder)


def is_shallow(folder: str) -> bool:
    """Whether the repository lacks its older commits. Raises NoHistoryError outside a repository."""
    answer = git.ask("rev-parse", "--is-shallow-repository", "HEAD", cwd=folder)
    if answer is None:
        raise NoHistoryError(
            "The folder is not in a git repository with a commit.",
            "dtm finds changes from git's history: run `git init` there, and commit.",
        )
    return answer.startswith("true")


def branch_point(folder: str, ref: str) -> str:
    """The commit at which HEAD left `ref`."""
    lacks_commits = is_shallow(folder)
    commit = git.ask("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", cwd=folder)
    base = commit and git.ask("merge-base", commit, "HEAD", cwd=folder)
    if not base and lacks_commits:
        raise NoHistoryError(f"This is a shallow clone, whose history does not reach {ref}.", _UNSHALLOW)
    if not base:
        raise NoHistoryError(f"git knows no commit {ref} that shares history with HEAD.", "Fetch it first.")
    return base


def committed_edits(folder: str, paths: list[str]) -> list[FileEdit]:
    """All edits below `paths` on the way to HEAD, newest first. A shallow clone is refused."""
    if is_shallow(folder):
        raise NoHistoryError("This is a shallow clone, which lacks the history of versions.", _UNSHALLOW)
    return edits_up_to("HEAD", folder, paths)


def edits_up_to(commit: str, folder: str, paths: list[str]) -> list[FileEdit]:
    """The edits below `paths` on the way to `commit`, newest first, as far back as the clone reaches."""
    options = ("--first-parent", "-m", "--no-show-signature", "--format=%H", *_RAW)
    return list(_parse_edits(git.run("log", *options, commit, "--", *paths, cwd=folder), ""))


def working_edits(folder: str, paths: list[str], base: str) -> list[FileEdit]:
    """How the working folder differs from the commit `base`, below `paths`."""
    edits = list(_parse_edits(git.run("diff", *_RAW, base, "--", *paths, cwd=folder), base))
    untracked = git.run("ls-files", "-z", "--others", "--exclude-standard", "--", *paths, cwd=folder)
    return edits + [FileEdit(base, path, _ABSENT, "untracked") for path in untracked.split("\0") if path]


def _parse_edits(raw: str, base: str) -> Iterator[FileEdit]:
    """Parse the --raw output of `git diff` against `base`, or of `git log`, which names its own commits."""
    fields = iter(raw.split("\0"))
    for field in map(str.strip, fields):
        if field.startswith(":"):
            old_mode, new_mode, old_id, new_id, _ = field[1:].split()
            before = _ABSENT if old_mode == _ABSENT else old_mode + old_id
            yield FileEdit(base, next(fields), before, _ABSENT if new_mode == _ABSENT else new_mode + new_id)
        elif field:
            base = f"{field}^"
