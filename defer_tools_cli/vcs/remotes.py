"""Asking a remote repository what it has, and fetching from it."""

import os
import re
import time
from pathlib import Path

from defer_tools_cli.system.folders import statuses_below
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.anonymous import as_stranger
from defer_tools_cli.vcs.git import GitError

MAX_FETCHED_BYTES = 500 * 2**20
_FETCH_SECONDS = 600
_FETCH_OPTIONS = ("--quiet", "--no-tags", "--keep", "--no-auto-gc", "--no-recurse-submodules")
# What git says when a server hands out only the commits that a ref points at, or only whole histories.
_NEEDS_EVERYTHING = re.compile(r"not our ref|unadvertised object|find remote ref|not support shallow")


def remote_refs(url: str, timeout: float = 60, anonymous: bool = False) -> dict[str, str]:
    """The commit of each ref at `url`."""
    address, run = as_stranger(url) if anonymous else (url, git.run)
    lines = run("ls-remote", "--", address, timeout=timeout).splitlines()
    # An annotated tag is followed by its commit, marked ^{}, which replaces the tag's own id here.
    return {name.removesuffix("^{}"): commit for commit, _, name in (line.partition("\t") for line in lines)}


def commit_of(ref: str, refs: dict[str, str]) -> str | None:
    return refs.get(ref) or refs.get(f"refs/tags/{ref}") or refs.get(f"refs/heads/{ref}")


def fetch_commit(
    url: str,
    commit: str,
    folder: Path,
    timeout: float = _FETCH_SECONDS,
    trees_only: bool = False,
    other: str = "",
    anonymous: bool = False,
) -> str:
    """Fetch `commit`, which may be abbreviated, into a new repository in `folder`. Returns its full id.

    With an `other` commit, the histories of both are fetched. If `anonymous`, no credentials are used.
    """
    address, run = as_stranger(url) if anonymous else (url, git.run)
    # The length of a full id tells which hash the repository uses.
    full_ids = [commit] if len(commit) in (40, 64) else remote_refs(url, timeout, anonymous).values()
    # Not bare, since safe.bareRepository may hide that from the fetch, which needs the user's settings.
    git.init_scratch(folder, object_format="sha256" if 64 in map(len, full_ids) else "sha1")
    deadline = time.monotonic() + timeout

    def refuse_too_much() -> None:
        if sum(status.st_size for _, status in statuses_below(folder)) > MAX_FETCHED_BYTES:
            raise GitError(f"{url} sends more than the limit of {MAX_FETCHED_BYTES // 2**20} MiB.")

    def fetch(*arguments: str) -> None:
        command = ["-c", f"core.hooksPath={os.devnull}", "fetch", *_FETCH_OPTIONS]
        if trees_only:
            command.append("--filter=blob:none")
        run(*command, *arguments, cwd=folder, timeout=deadline - time.monotonic(), watch=refuse_too_much)
        refuse_too_much()

    try:
        if other:
            fetch("--", address, commit, other)
        else:
            fetch("--depth=1", "--", address, commit)
    except GitError as error:
        if not _NEEDS_EVERYTHING.search(error.cause):
            raise
        fetch("--", address, "+refs/heads/*:refs/remotes/source/*", "+refs/tags/*:refs/tags/*")
    found = git.commit_id(commit, folder, isolated=True)
    if not found:
        raise GitError(f"There is no commit {commit} at {url}.")
    return found


def is_commit(ref: str) -> bool:
    """Whether `ref` looks like a commit id, full or abbreviated."""
    return re.fullmatch(r"[0-9a-f]{7,64}", ref) is not None
