"""Which files the commits of a repository, and its working folder, changed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from defer_tools_cli.reporting import DtmError
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.repository import repository_of

_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--relative", "--no-ext-diff")
# Each of these overrules a setting that would hide edits, or change the form of the output.
_PLAIN_LOG = ("--root", "--no-follow", "--no-show-signature", "--encoding=UTF-8", "--ignore-submodules=none")

_UNSHALLOW = "Run `git fetch --unshallow`; in GitHub Actions, set fetch-depth: 0."
_ABSENT, _SUBMODULE = "000000", "160000"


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
    question = ("rev-parse", "--is-shallow-repository", "--verify", "--quiet", "HEAD")
    try:
        answers = git.run(*question, cwd=folder, accepted_codes=(0, 1)).split()
    except git.GitError as error:
        if repository_of(Path(folder)):
            raise NoHistoryError(error.cause, error.next_step) from error
        answers = []
    if len(answers) < 2:
        raise NoHistoryError(
            "The folder is not in a git repository with a commit.",
            "dtm finds changes from git's history: run `git init` there, and commit.",
        )
    return answers[0] == "true"


def branch_point(folder: str, ref: str) -> str:
    """The commit at which HEAD left `ref`."""
    lacks_commits = is_shallow(folder)
    commit = git.commit_id(ref, folder)
    base = commit and git.ask("merge-base", commit, "HEAD", cwd=folder)
    if not base and lacks_commits:
        raise NoHistoryError(f"This is a shallow clone, whose history does not reach {ref}.", _UNSHALLOW)
    if not base:
        raise NoHistoryError(f"git knows no commit {ref} that shares history with HEAD.", "Fetch it first.")
    return base


def committed_edits(folder: str, paths: list[str]) -> list[FileEdit]:
    """All edits below `paths` on the way to HEAD, newest first. A shallow clone is refused."""
    require_whole_history(folder)
    return edits_up_to("HEAD", folder, paths)


def require_whole_history(folder: str) -> None:
    if is_shallow(folder):
        raise NoHistoryError("This is a shallow clone, which lacks the history of versions.", _UNSHALLOW)


def subjects_between(repository: Path, start: str, end: str, path: str) -> list[str]:
    """The subjects of the commits to `path` that `end` has and `start` lacks, newest first."""
    options = ("--no-merges", "-z", "--format=%s", f"{start}..{end}")
    return git.run("log", *options, "--", path or ".", cwd=repository, isolated=True).split("\0")[:-1]


def edits_up_to(commit: str, folder: str, paths: list[str]) -> list[FileEdit]:
    """The edits below `paths` on the way to `commit`, newest first, as far back as the clone reaches."""
    options = ("--first-parent", "--diff-merges=first-parent", "--format=%H", *_PLAIN_LOG, *_RAW)
    return list(_parse_edits(git.run("log", *options, commit, "--", *paths, cwd=folder), ""))


def working_edits(folder: str, paths: list[str], base: str) -> list[FileEdit]:
    """How the working folder differs from the commit `base`, below `paths`."""
    # Without the refresh, a file that was only touched would count as changed.
    diff = ("-c", "diff.autoRefreshIndex=true", "diff", "--ignore-submodules=none", *_RAW)
    edits = list(_parse_edits(git.run(*diff, base, "--", *paths, cwd=folder), base))
    for submodule in [edit for edit in edits if edit.after.startswith(_SUBMODULE)]:
        edits += _edits_inside(submodule, Path(folder, submodule.path))
    untracked = git.run("ls-files", "-z", "--others", "--exclude-standard", "--", *paths, cwd=folder)
    return edits + [FileEdit(base, path, _ABSENT, "untracked") for path in untracked.split("\0") if path]


def _edits_inside(submodule: FileEdit, folder: Path) -> list[FileEdit]:
    """The files that changed with a submodule, which is in `folder`. All of them, if its past is not here."""
    if repository_of(folder) != folder:
        return []
    earlier = submodule.before.removeprefix(_SUBMODULE)
    if not submodule.before.startswith(_SUBMODULE) or not git.ask("cat-file", "-t", earlier, cwd=folder):
        earlier = git.empty_tree(folder)
    return [
        replace(edit, base=submodule.base, path=f"{submodule.path}/{edit.path}")
        for edit in working_edits(str(folder), ["."], earlier)
    ]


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
