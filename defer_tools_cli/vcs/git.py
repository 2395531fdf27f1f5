"""Running the user's own git, which knows their credentials."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from defer_tools_cli.formats.addresses import without_credentials
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.files import decode, encode

# Set inside git hooks, where they would aim every call at the hook's repository.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
_GIT = ("git", "--literal-pathspecs", "-c", "core.fsmonitor=false")


class GitError(DtmError):
    pass


def run(*arguments: str, cwd: str | Path | None = None, timeout: float = 600) -> str:
    try:
        done = subprocess.run(
            [*_GIT, *arguments],
            cwd=cwd,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
        )
    except FileNotFoundError as error:
        raise GitError("git is not on PATH.", "Install git.") from error
    except subprocess.TimeoutExpired:
        raise GitError(f"git {arguments[0]} gave no answer in {timeout:g} s.") from None
    if done.returncode:
        said = " ".join(decode(done.stderr or done.stdout).replace("fatal: ", "").replace("\0", "").split())
        raise GitError(f"git {arguments[0]} failed: {without_credentials(said)}")
    return decode(done.stdout)


def ask(*arguments: str, cwd: str | Path) -> str | None:
    """The answer to a question that git may decline, as outside a repository."""
    try:
        return run(*arguments, cwd=cwd).strip()
    except GitError:
        return None


def remote_refs(url: str, timeout: float = 60) -> dict[str, str]:
    """The commit of each ref at `url`."""
    lines = run("ls-remote", "--", url, timeout=timeout).splitlines()
    # An annotated tag is followed by its commit, marked ^{}, which so replaces it.
    return {name.removesuffix("^{}"): commit for commit, _, name in (x.partition("\t") for x in lines)}


def commit_of(ref: str, refs: dict[str, str]) -> str | None:
    return refs.get(ref) or refs.get(f"refs/tags/{ref}") or refs.get(f"refs/heads/{ref}")


def fetch(url: str, commit: str, folder: str | Path, timeout: float = 600, trees_only: bool = False) -> str:
    """Bring `commit`, which may be abbreviated, into a new repository in `folder`. Returns it in full."""
    run("init", "--quiet", "--bare", "--template=", cwd=folder)
    start = ("fetch", "--quiet", "--no-tags", *(["--filter=blob:none"] if trees_only else []))
    try:
        run(*start, "--depth=1", "--", url, commit, cwd=folder, timeout=timeout)
    except GitError:
        # Some servers hand out only the commits that a ref points at.
        everything = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        run(*start, "--", url, *everything, cwd=folder, timeout=timeout)
    found = ask("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}", cwd=folder)
    if not found:
        raise GitError(f"There is no commit {commit} at {without_credentials(url)}.")
    return found


class Objects:
    """Reads many objects through one git process."""

    def __init__(self, questions: IO[bytes], answers: IO[bytes]) -> None:
        self._questions, self._answers = questions, answers

    def read(self, name: str) -> bytes | None:
        if "\n" in name:
            return None
        self._questions.write(encode(name) + b"\n")
        self._questions.flush()
        size = self._answers.readline().rstrip().rpartition(b" ")[2]
        return self._answers.read(int(size) + 1)[:-1] if size.isdigit() else None


@contextmanager
def objects(cwd: str | Path) -> Iterator[Objects]:
    pipe = subprocess.PIPE
    command = [*_GIT, "cat-file", "--batch"]
    with subprocess.Popen(command, cwd=cwd, env=_environment(), stdin=pipe, stdout=pipe) as process:
        yield Objects(cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout))


def _environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    return inherited | {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_OPTIONAL_LOCKS": "0",
        # Leaves out ext::, which would run a command named in a URL.
        "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    }
