"""A commit's files, read from git's objects so that no hook, filter or submodule comes into play."""

import re
from pathlib import Path

from defer_tools_cli.authoring.upstream.unpack import is_within_limits, require_within_limits, unpack
from defer_tools_cli.formats.addresses import without_credentials
from defer_tools_cli.marketplace.config import Origin
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.spelling import did_you_mean
from defer_tools_cli.system.blobs import Blob
from defer_tools_cli.system.paths import contains_path
from defer_tools_cli.vcs import git


def newest_commit(origin: Origin) -> str:
    refs = git.remote_refs(origin.location)
    commit = git.commit_of(origin.ref or "HEAD", refs)
    if commit or is_commit(origin.ref):
        return commit or origin.ref
    names = [name.split("/", 2)[-1] for name in refs if name.startswith(("refs/heads/", "refs/tags/"))]
    raise DtmError(
        f"{without_credentials(origin.location)} has no ref {origin.ref or 'HEAD'}.",
        did_you_mean(origin.ref, names, "Name a branch, tag or commit with --ref."),
    )


def is_commit(ref: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{7,40}", ref) is not None


def check_out(origin: Origin, commit: str, repository: Path, folder: Path) -> tuple[str, list[str]]:
    """Returns the full commit, and what was dropped: submodules, and links that lead outside."""
    repository.mkdir()
    commit = git.fetch(origin.location, commit, repository)
    lines = git.run("ls-tree", "-r", "-l", "-z", commit, cwd=repository).split("\0")[:-1]
    listed = [(path, *details.split()) for details, _, path in (line.partition("\t") for line in lines)]
    blobs = [(path, mode, name, int(size)) for path, mode, kind, name, size in listed if kind == "blob"]
    if origin.path and not is_within_limits([size for *_, size in blobs]):
        blobs = [blob for blob in blobs if contains_path(origin.path, blob[0]) or "/" not in blob[0]]
    require_within_limits([size for *_, size in blobs])
    with git.objects(repository) as objects:
        files = (
            (path, Blob(objects.read(name) or b"", mode == "100755", mode == "120000"))
            for path, mode, name, _ in blobs
        )
        return commit, unpack(files, folder) + [path for path, _, kind, *_ in listed if kind == "commit"]
