"""A commit's files, read from git's objects so that no hook or filter comes into play."""

import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.authoring.upstream.unpack import PackedFile, Unpacked, unpack
from defer_tools_cli.formats.addresses import is_git_url
from defer_tools_cli.marketplace.origin import Source
from defer_tools_cli.reporting import DtmError, did_you_mean
from defer_tools_cli.system.paths import contains_path, join, paths_overlap
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.remotes import commit_of, is_commit
from defer_tools_cli.vcs.submodules import declared_at


class FetchedCommit(NamedTuple):
    """A commit in a scratch repository, whose files belong at `path` in the source."""

    path: str
    repository: Path
    commit: str


def resolve_ref(source: Source, refs: dict[str, str]) -> str:
    """The commit that the source's ref names now, among the repository's `refs`."""
    commit = commit_of(source.ref or "HEAD", refs)
    if commit or is_commit(source.ref):
        return commit or source.ref
    names = [name.split("/", 2)[-1] for name in refs if name.startswith(("refs/heads/", "refs/tags/"))]
    raise DtmError(
        f"{source.location} has no ref {source.ref or 'HEAD'}.",
        did_you_mean(source.ref, names, "Name a branch, tag or commit."),
    )


def fetch_with_submodules(
    url: str, commit: str, wanted: str, fetch: Callable[[str, str], tuple[Path, str]], prefix: str = ""
) -> list[FetchedCommit]:
    """Fetch a commit, and then every submodule that holds the folder `wanted` or lies in it."""
    repository, full_id = fetch(url, commit)
    fetched = [FetchedCommit(prefix, repository, full_id)]
    for submodule in declared_at(repository, commit):
        path = join(prefix, submodule.path)
        if not submodule.url or not paths_overlap(path, wanted):
            continue
        try:
            address = _submodule_address(url, submodule.url)
            fetched += fetch_with_submodules(address, submodule.commit, wanted, fetch, path)
        except git.GitError as error:
            raise DtmError(
                f"The submodule {path} cannot be fetched. {error.cause}",
                "Get access to it, or clone the source yourself and add the folder.",
            ) from error
    return fetched


def _submodule_address(parent: str, written: str) -> str:
    """A submodule's full address. One that starts with ./ or ../ is relative to that of its `parent`."""
    address = written
    if written.startswith(("./", "../")):
        # The host ends at the first slash, or in user@host:path at the colon.
        host = re.match(r"[^/]*://[^/]*|[^:]*:", parent)
        start = host.end() if host else 0
        address = parent[:start] + posixpath.normpath(f"{parent[start:]}/{written}")
    # As in git, a remote repository may not reach into this machine.
    if not is_git_url(address) or (address.startswith("file:") and not parent.startswith("file:")):
        raise git.GitError(f"{written!r} is not the address of a remote repository.")
    return address


def check_out(
    repository: Path,
    commit: str,
    folder: Path,
    only: str | None = None,
    submodules: Sequence[FetchedCommit] = (),
) -> Unpacked:
    """Write the commit's files into `folder`. With `only`, write just that subfolder and the top-level files."""
    members, gitlinks = [], set()
    with ExitStack() as readers:
        for part in (FetchedCommit("", repository, commit), *submodules):
            objects = readers.enter_context(git.objects(part.repository, isolated=True))
            listing = git.run("ls-tree", "-r", "-l", "-z", part.commit, cwd=part.repository, isolated=True)
            for line in listing.split("\0")[:-1]:
                details, _, name = line.partition("\t")
                mode, kind, object_id, size = details.split()
                path = join(part.path, name)
                if kind == "commit":
                    gitlinks.add(path)
                elif only is None or contains_path(only, path) or "/" not in path:
                    members.append(
                        PackedFile(path, int(mode, 8), int(size), partial(objects.chunks, object_id))
                    )
        unpacked = unpack(members, folder)
    empty = sorted(gitlinks - {submodule.path for submodule in submodules})
    return unpacked._replace(dropped=unpacked.dropped + empty)
