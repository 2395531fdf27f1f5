"""Which ref of a repository a copy or a pin follows, and the later releases beside it."""

import re

from defer_tools_cli.authoring.upstream.downloads import Downloads
from defer_tools_cli.authoring.upstream.repositories import resolve_ref
from defer_tools_cli.marketplace.origin import Source
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.vcs.remotes import commit_of, is_commit

_NUMBERED = re.compile(r"(.*?)([0-9]+(?:\.[0-9]+)*)")


def destination(downloads: Downloads, name: str, source: Source, to: str) -> tuple[Source, str]:
    """The source to follow from now on, and the commit or digest to take. `to` is REF, COMMIT or REF@COMMIT."""
    if not to:
        return source, downloads.newest_commit(source) if source.kind == "git" else ""
    if source.kind == "zip" and re.fullmatch("[0-9a-f]{64}", to):
        return source, to
    if source.kind != "git":
        raise DtmError(f"--to needs a git repository, and {name} comes from a {source.kind} source.")
    ref, _, commit = to.rpartition("@")
    if ref and is_commit(commit):
        return source._replace(ref=ref), commit
    refs = downloads.refs(source.location)
    commit = resolve_ref(source._replace(ref=to), refs)
    # Given only a commit, a source that follows a branch keeps following it. One on a tag is pinned to the commit.
    keeps_branch = not commit_of(to, refs) and (not source.ref or f"refs/heads/{source.ref}" in refs)
    return source if keeps_branch else source._replace(ref=to), commit


def later_tag(downloads: Downloads, source: Source) -> str:
    """The highest tag with the same prefix as the source's tag, or "" if there is no later one."""
    refs = downloads.refs(source.location) if source.kind == "git" and source.ref else {}
    pinned = _NUMBERED.fullmatch(source.ref)
    if not pinned or f"refs/tags/{source.ref}" not in refs:
        return ""
    tags = (
        _NUMBERED.fullmatch(name.removeprefix("refs/tags/")) for name in refs if name.startswith("refs/tags/")
    )
    latest = max(
        (tag for tag in tags if tag and tag[1] == pinned[1]),
        key=lambda tag: list(map(int, tag[2].split("."))),
    )
    return latest[0] if refs[f"refs/tags/{latest[0]}"] != refs[f"refs/tags/{source.ref}"] else ""
