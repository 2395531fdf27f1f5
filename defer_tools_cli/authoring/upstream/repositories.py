"""A commit's files, read from git's objects so that no hook, filter or submodule comes into play."""

from functools import partial
from pathlib import Path

from defer_tools_cli.authoring.upstream.unpack import Member, Unpacked, unpack
from defer_tools_cli.formats.addresses import without_credentials
from defer_tools_cli.marketplace.origin import Source
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.spelling import did_you_mean
from defer_tools_cli.system.paths import contains_path
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.remotes import commit_of, is_commit


def resolve_ref(source: Source, refs: dict[str, str]) -> str:
    """The commit that the source's ref names now, among the repository's `refs`."""
    commit = commit_of(source.ref or "HEAD", refs)
    if commit or is_commit(source.ref):
        return commit or source.ref
    names = [name.split("/", 2)[-1] for name in refs if name.startswith(("refs/heads/", "refs/tags/"))]
    raise DtmError(
        f"{without_credentials(source.location)} has no ref {source.ref or 'HEAD'}.",
        did_you_mean(source.ref, names, "Name a branch, tag or commit."),
    )


def check_out(repository: Path, commit: str, folder: Path, only: str | None = None) -> Unpacked:
    """Write the commit's files into `folder`. With `only`, write just that subfolder and the top-level files."""
    members, submodules = [], []
    with git.objects(repository, isolated=True) as objects:
        for line in git.run("ls-tree", "-r", "-l", "-z", commit, cwd=repository, isolated=True).split("\0")[
            :-1
        ]:
            details, _, path = line.partition("\t")
            mode, kind, object_id, size = details.split()
            if kind == "commit":
                submodules.append(path)
            elif only is None or contains_path(only, path) or "/" not in path:
                members.append(Member(path, int(mode, 8), int(size), partial(objects.chunks, object_id)))
        unpacked = unpack(members, folder)
    return unpacked._replace(dropped=unpacked.dropped + submodules)
