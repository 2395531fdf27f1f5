"""Running git: with the user's settings, which hold their credentials, or isolated from them."""

import os
import re
import subprocess
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE
from typing import IO, cast

from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import read_chunks
from defer_tools_cli.system.files import decode, encode
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.processes import run_program

# For questions that run nothing of the repository's, which are safe in one that another user owns.
ANY_OWNER = ("-c", "safe.directory=*")
_MISLEADING_VARIABLES = (
    # Set inside git hooks, where they would aim every call at the hook's repository.
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_NAMESPACE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_SHALLOW_FILE"),
    # These change what a path, or `git config`, means.
    *("GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"),
    *("GIT_CONFIG", "GIT_ATTR_SOURCE"),
)
_NO_SETTINGS = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_ATTR_NOSYSTEM": "1"}
# git reads these two files from the home folder even if no setting names them.
_NO_PERSONAL_FILES = ("-c", f"core.excludesFile={os.devnull}", "-c", f"core.attributesFile={os.devnull}")
_OTHER_OWNER = re.compile(r"dubious ownership in repository at '(.*)'")


class GitError(DtmError):
    pass


def run(
    *arguments: str,
    cwd: str | Path | None = None,
    timeout: float = 600,
    stdin: str | None = None,
    accepted_codes: Collection[int] = (0,),
    watch: Callable[[], None] = lambda: None,
    isolated: bool = False,
    variables: Mapping[str, str] | None = None,
) -> str:
    """Run git and return its output. Raises GitError unless the exit code is one of `accepted_codes`.

    `watch` is called while git runs, and may raise to stop it. `isolated` is for scratch repositories: git
    then ignores the user's and the system's settings, their ignore and attribute files, and GIT_* variables.
    `variables` are added to its environment either way.
    """
    verb = next((word for word in arguments if not word.startswith("-") and "=" not in word), "")
    try:
        data = None if stdin is None else encode(stdin)
        # check-ignore does not accept --literal-pathspecs.
        literal = [] if verb == "check-ignore" else ["--literal-pathspecs"]
        command = [*_command(isolated), *literal, *arguments]
        environment = {**_environment(isolated), **(variables or {})}
        done = run_program(command, timeout, cwd, environment, data, watch)
    except FileNotFoundError as error:
        raise GitError(f"git cannot start: {error.filename or cwd} does not exist.") from error
    except subprocess.TimeoutExpired:
        raise GitError(f"git {verb} gave no answer in {timeout:.3g} s.") from None
    if done.returncode not in accepted_codes:
        if refused := _OTHER_OWNER.search(decode(done.stderr)):
            trust = HOST.command_line(["git", "config", "--global", "--add", "safe.directory", refused[1]])
            raise GitError(
                f"git refuses the repository {refused[1]}, because another user owns it.",
                f"If you trust it, run `{trust}`.",
            )
        said = " ".join(decode(done.stderr or done.stdout).replace("fatal: ", "").replace("\0", "").split())
        raise GitError(f"git {verb} failed: {said}")
    return decode(done.stdout)


def ask(*arguments: str, cwd: str | Path, isolated: bool = False) -> str | None:
    """Run git and return its stripped output, or None if it fails, as it does outside a repository."""
    try:
        return run(*arguments, cwd=cwd, isolated=isolated).strip()
    except GitError:
        return None


def start(
    *arguments: str, cwd: str | Path, isolated: bool, stdin: int = PIPE, stderr: int | None = None
) -> subprocess.Popen[bytes]:
    """Start git, for input or output that is too large to hold. The caller reads its output and waits for it."""
    command, environment = [*_command(isolated), *arguments], _environment(isolated)
    return subprocess.Popen(command, cwd=cwd, env=environment, stdin=stdin, stdout=PIPE, stderr=stderr)


def commit_id(revision: str, cwd: str | Path, isolated: bool = False) -> str | None:
    """The full id of the commit that `revision` names, or None if git knows none."""
    commit = f"{revision}^{{commit}}"
    return ask("rev-parse", "--verify", "--end-of-options", commit, cwd=cwd, isolated=isolated)


def init_scratch(
    folder: str | Path, bare: bool = False, object_format: str = "sha1", settings: str = ""
) -> None:
    """Make the existing `folder` a repository that is the same for every user. Use it with `isolated`."""
    options = ["--template=", "--initial-branch=main", f"--object-format={object_format}"]
    run("init", "--quiet", *options, *(["--bare"] if bare else []), cwd=folder, isolated=True)
    with Path(folder, "config" if bare else ".git/config").open("a", encoding="utf-8") as config:
        config.write(settings)


def empty_tree(folder: str | Path) -> str:
    """The id of a tree with no files, which depends on the hash that the repository of `folder` uses."""
    return run("hash-object", "-t", "tree", "--stdin", cwd=folder).strip()


class Objects:
    """Reads many objects through one git process."""

    def __init__(self, questions: IO[bytes], answers: IO[bytes]) -> None:
        self._questions, self._answers = questions, answers

    def read(self, name: str) -> bytes:
        """The content of the object `name`. Empty if there is no such object."""
        return b"".join(self.chunks(name))

    def chunks(self, name: str) -> Iterator[bytes]:
        """The content of the object `name`, in chunks. Read them all before asking for another object."""
        if "\n" in name:
            return
        self._questions.write(encode(name) + b"\n")
        self._questions.flush()
        size = self._answers.readline().rstrip().rpartition(b" ")[2]
        if size.isdigit():
            yield from read_chunks(self._answers, int(size))
            self._answers.readline()


@contextmanager
def objects(cwd: str | Path, isolated: bool = False) -> Iterator[Objects]:
    """Start one `git cat-file` process, through which to read many objects."""
    with start("cat-file", "--batch", cwd=cwd, isolated=isolated) as process:
        yield Objects(cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout))


def _command(isolated: bool) -> list[str]:
    # Not a git.cmd, whose arguments would pass through a shell.
    program = HOST.find_program("git.exe" if HOST.is_windows else "git")
    if not program:
        raise GitError("git is not on PATH.", "Install git.")
    return [program, "-c", "core.fsmonitor=false", *(_NO_PERSONAL_FILES if isolated else ())]


def _environment(isolated: bool) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _MISLEADING_VARIABLES}
    if isolated:
        # GIT_EXEC_PATH is no setting: it says where git's own programs are.
        unwanted = {name for name in inherited if name.startswith("GIT_")} - {"GIT_EXEC_PATH"}
        inherited = {name: value for name, value in inherited.items() if name not in unwanted} | _NO_SETTINGS
    return inherited | {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_OPTIONAL_LOCKS": "0",
        # Some of its messages are told apart by their words.
        "LANGUAGE": "en",
        # Leaves out ext::, which would run a command named in a URL.
        "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    }
