"""A folder as the next commit will have it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from defer_tools_cli.system.files import encode
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.vcs import git

_NOBODY = ("-c", "user.name=dtm", "-c", "user.email=dtm@example.invalid")


@contextmanager
def staged_commit(folder: Path) -> Iterator[tuple[Path, str]]:
    """A commit of what is staged, on no branch: the folder from which to check it out, and its id."""
    git_folder, common_folder, inside = git.run(
        "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--show-prefix", cwd=folder
    ).split("\n")[:3]
    head = git.ask("rev-parse", "--verify", "HEAD", cwd=folder)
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
