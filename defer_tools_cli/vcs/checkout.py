"""A folder as it is at some revision or in the index, in a scratch repository: whole, or refused.

No hook or filter runs. The user's repository changes only by gaining the objects that it lacked.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from defer_tools_cli.reporting import first_few
from defer_tools_cli.system.blobs import DiskFile
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.folders import remove_tree, scratch_folder
from defer_tools_cli.system.paths import contains_path, normalized, paths_overlap, relative_path
from defer_tools_cli.vcs import git, lfs, submodules
from defer_tools_cli.vcs.history import NoHistoryError, require_history
from defer_tools_cli.vcs.repository import remote_address

_NOBODY = ("-c", "user.name=dtm", "-c", "user.email=dtm@example.invalid")
# They are stored in the scratch repository, since it is also read by git with the user's settings.
_SETTINGS = f"""[core]
autocrlf = false
eol = lf
longpaths = true
hooksPath = {os.devnull}
excludesFile = {os.devnull}
attributesFile = {os.devnull}
"""
_FETCH_SECONDS = 120

# Given the folder at the revision and a submodule's path in it, says whether the submodule's files matter.
IsNeeded = Callable[[Path, str], bool]


class _Store:
    """The git folder of one of the user's repositories or submodules, from which files are taken."""

    def __init__(self, git_folder: Path) -> None:
        self.git_folder = git_folder
        common_folder = self._git("rev-parse", "--path-format=absolute", "--git-common-dir")
        self.common_folder = Path(common_folder.strip())

    def obtain(self, commit: str) -> None:
        """Fetch what is missing of `commit` and its files. Raises GitError if that fails."""
        if not self._git("rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}", may_fail=True):
            remote = next(iter(self._git("remote").split()), "origin")
            options = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
            self._git("fetch", "--quiet", *options, "--", remote, commit)
        if "\n?" in self._git("rev-list", "--objects", "--no-walk", "--missing=print", commit):
            # To count their lines, a partial clone fetches all the files in one request.
            nothing = self._git("hash-object", "-t", "tree", "--stdin").strip()
            self._git("diff-tree", "-r", "--shortstat", nothing, commit)

    def check_out(self, commit: str, clone: Path) -> None:
        """Put the files of `commit` in `clone`, which becomes a repository that borrows this one's objects."""
        if not (clone / ".git").exists():
            self._lend_to(clone)
        git.run("checkout", "--quiet", "--force", "--detach", commit, cwd=clone, isolated=True)
        # git reports success even if it could not read a file.
        if lost := git.run("ls-files", "-z", "--deleted", cwd=clone, isolated=True).split("\0")[:-1]:
            raise git.GitError(f"git cannot read {first_few(lost, 3)} at {commit[:12]}.", "Run `git fsck`.")
        self._replace_lfs_pointers(clone)

    def _lend_to(self, clone: Path) -> None:
        # Not `git clone`, which could only be isolated at the price of the user's safe.directory.
        object_format = self._git("rev-parse", "--show-object-format").strip()
        git.init_scratch(clone, object_format=object_format, settings=_SETTINGS)
        objects = (self.common_folder / "objects").as_posix()
        (clone / ".git/objects/info/alternates").write_bytes(encode(f"{objects}\n"))
        if (self.common_folder / "shallow").exists():
            shutil.copyfile(self.common_folder / "shallow", clone / ".git/shallow")
        tags = self._git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (clone / ".git/packed-refs").write_bytes(encode(tags))
        # The copy of a partial clone fetches older files from the same place, if its history is read.
        promisors = self._git("config", "--get-regexp", r"^remote\..*\.promisor$", "true", may_fail=True)
        if promisors:
            url = self._git("config", promisors.partition(".promisor ")[0] + ".url").strip()
            for key, value in {"url": url, "promisor": "true", "partialCloneFilter": "blob:none"}.items():
                git.run("config", "--", f"remote.promisor.{key}", value, cwd=clone, isolated=True)

    def _replace_lfs_pointers(self, clone: Path) -> None:
        """Put in the large files that git LFS has on this machine. The others stay pointers."""
        storage = self._git("config", "--get", "lfs.storage", may_fail=True).strip() or "lfs"
        objects = self.common_folder / storage / "objects"
        if not objects.is_dir():
            return
        tracked = git.run("ls-files", "-z", cwd=clone, isolated=True)
        fields = git.run("check-attr", "-z", "--stdin", "filter", cwd=clone, stdin=tracked, isolated=True)
        for path in re.findall("([^\0]+)\0filter\0lfs\0", fields):
            file = clone / path
            digest = file.is_file() and not file.is_symlink() and lfs.digest_pointed_at(DiskFile(file))
            if digest and (content := objects / digest[:2] / digest[2:4] / digest).is_file():
                shutil.copyfile(content, file)

    def _git(self, *arguments: str, may_fail: bool = False) -> str:
        # A removed submodule still names its working folder, which git would try to enter.
        command = ("--git-dir=.", "--work-tree=.", *arguments)
        codes = (0, 1) if may_fail else (0,)
        return git.run(*command, cwd=self.git_folder, timeout=_FETCH_SECONDS, accepted_codes=codes)


class Checkout:
    """A scratch copy of the repository that holds `folder`. `path` is that folder in the copy."""

    def __init__(self, folder: str, revision: str, clone: Path, is_needed: IsNeeded) -> None:
        require_history(folder)
        self._folder, self._revision, self._clone, self._is_needed = folder, revision, clone, is_needed
        places = git.run("rev-parse", "--show-toplevel", "--absolute-git-dir", "--show-prefix", cwd=folder)
        top, git_folder, inside = places.removesuffix("\n").split("\n", 2)
        self._top, self._store, self._inside = Path(top), _Store(Path(git_folder)), inside.removesuffix("/")
        self._commit = ""
        # The scratch repositories: the clone, and then each submodule in it.
        self._repositories = [clone]
        self.path = clone / inside
        self.catch_up()

    def catch_up(self) -> None:
        """Check out the revision again if it has moved, or if files of the clone were deleted."""
        commit = git.commit_id(self._revision, self._folder)
        if not commit:
            raise NoHistoryError(
                f"git knows no commit {self._revision}.", "Name a branch, tag or commit, or fetch it first."
            )
        # A cleaner of temporary files may delete them while a server runs.
        is_whole = bool(self._commit) and all(map(_has_all_files, self._repositories))
        if is_whole and commit == self._commit:
            return
        try:
            self._store.obtain(commit)
        except git.GitError as error:
            raise NoHistoryError(
                f"This clone lacks files of {self._revision}, and cannot fetch them. {error.cause}",
                "Try again when its remote can be reached, or use a clone made without --filter.",
            ) from error
        # git would leave behind the files of a submodule that the new commit does not have.
        if not is_whole or len(self._repositories) > 1:
            remove_tree(self._clone)
            self._clone.mkdir(0o700, parents=True)
        self._commit, self._repositories = "", [self._clone]
        self._store.check_out(commit, self._clone)
        # Reserved names are judged by the remote.
        remote = remote_address(self._folder) or str(self._top)
        git.run("config", "--", "remote.origin.url", remote, cwd=self._clone, isolated=True)
        self._require_none_needed(self._fill_submodules(self._store, "", commit))
        self._commit = commit

    def _fill_submodules(self, parent: _Store, prefix: str, commit: str) -> dict[str, str]:
        """Check out the submodules of the repository at `prefix`. Returns why, for each that stays empty."""
        problems = {}
        for submodule in submodules.declared_at(self._clone / prefix, commit):
            path = prefix + submodule.path
            if not paths_overlap(path, self._inside):
                continue
            try:
                store = self._store_of(submodule, path, parent)
                store.obtain(submodule.commit)
            except git.GitError as error:
                # One that .gitmodules does not name is empty in every clone, which `validate` reports.
                if submodule.name:
                    problems[path] = error.cause
                continue
            self._repositories.append(self._clone / path)
            store.check_out(submodule.commit, self._clone / path)
            problems |= self._fill_submodules(store, f"{path}/", submodule.commit)
        return problems

    def _store_of(self, submodule: submodules.Submodule, path: str, parent: _Store) -> _Store:
        """The user's own clone of a submodule. No address is contacted that only .gitmodules names."""
        if name := normalized(submodule.name):
            for folder in (parent.git_folder, parent.common_folder):
                if (folder / "modules" / name / "HEAD").is_file():
                    return _Store(folder / "modules" / name)
        if not (self._top / path / ".git").exists():
            raise git.GitError("It was never cloned here.")
        return _Store(Path(git.run("rev-parse", "--absolute-git-dir", cwd=self._top / path).strip()))

    def _require_none_needed(self, problems: dict[str, str]) -> None:
        for path, problem in problems.items():
            holds_folder = contains_path(path, self._inside)
            if holds_folder or self._is_needed(self.path, relative_path(self._inside, path)):
                raise NoHistoryError(
                    f"The files of the submodule {path} at {self._revision} are missing. {problem}",
                    "Run `git submodule update --init --recursive` with that revision checked out; "
                    "in GitHub Actions, set submodules: recursive.",
                )


def _has_all_files(clone: Path) -> bool:
    return (clone / ".git/index").is_file() and (
        git.ask("--git-dir=.git", "ls-files", "--deleted", cwd=clone, isolated=True) == ""
    )


@contextmanager
def checked_out(
    folder: str, revision: str, is_needed: IsNeeded = lambda folder, path: True
) -> Iterator[Checkout]:
    """`folder` at `revision`. Raises NoHistoryError if files are missing, or a submodule that `is_needed`."""
    with scratch_folder("checkout") as scratch:
        yield Checkout(folder, revision, scratch / "clone", is_needed)


@contextmanager
def staged_commit(folder: Path) -> Iterator[tuple[Path, str]]:
    """A commit of what is staged, on no branch: the folder from which to check it out, and its id."""
    git_folder, common_folder, inside = git.run(
        "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--show-prefix", cwd=folder
    ).split("\n")[:3]
    head = git.commit_id("HEAD", folder)
    with scratch_folder("staged") as scratch:
        # A linked worktree with a copy of the index, since git may hold the lock on the real one.
        (scratch / inside).mkdir(parents=True, exist_ok=True)
        own = scratch / ".git"
        own.mkdir()
        (own / "commondir").write_bytes(encode(common_folder))
        (own / "HEAD").write_bytes(b"ref: refs/heads/staged\n")
        if (index := _index_in(Path(git_folder))).exists():
            shutil.copyfile(index, own / "index")
        for part in Path(git_folder).glob("sharedindex.*"):
            shutil.copyfile(part, own / part.name)
        tree = git.run("write-tree", cwd=scratch).strip()
        parents = ["-p", head] if head else []
        commit = git.run(*_NOBODY, "commit-tree", "-m", "Staged", *parents, tree, cwd=scratch).strip()
        (own / "HEAD").write_bytes(encode(f"{commit}\n"))
        # Before the first commit, only the scratch worktree has a history.
        yield folder if head else scratch / inside, commit


def _index_in(git_folder: Path) -> Path:
    """The index that will be committed. For `git commit -a` or `git commit FILE`, git tells hooks of another."""
    named = Path(os.environ.get("GIT_INDEX_FILE", "")).resolve()
    return named if named.is_file() and named.parent == git_folder.resolve() else git_folder / "index"
