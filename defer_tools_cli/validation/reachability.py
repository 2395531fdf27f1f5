"""Asking whether a remote source exists."""

import re
import subprocess

from defer_tools_cli.formats.addresses import is_git_url, is_url
from defer_tools_cli.marketplace.remote import Remote
from defer_tools_cli.system.files import decode
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.system.processes import run_program
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.remotes import commit_of, fetch_commit, remote_refs

TIMEOUT_SECONDS = 20
_PACKAGE_OR_TARBALL = re.compile(
    r"(?:@[\w.~-]+/)?[\w~-][\w.~-]*(?:@[^:/]*)?$|https?://.*\.t(?:ar\.)?gz(?:\?|$)"
)


def why_unreachable(remote: Remote) -> str | None:
    """Why the remote source cannot be fetched, or None if it can or dtm cannot check it."""
    source = remote.source
    try:
        if remote.type == "npm":
            return _npm_problem(remote)
        if remote.type == "archive" and is_url(remote.address):
            return _archive_problem(remote.address)
        if source and is_git_url(source.location):
            return _git_problem(source.location, source.ref, remote.pin, normalized(source.path) or "")
    except git.GitError as error:
        return error.cause
    except ValueError as error:
        return str(error)
    return None


def _archive_problem(url: str) -> str | None:
    """Why the archive cannot be downloaded, if it cannot."""
    import httpx

    from defer_tools_cli.system.web import web_client

    try:
        with web_client(TIMEOUT_SECONDS) as client, client.stream("GET", url) as response:
            return None if response.is_success else f"the server answers {response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return str(error) or type(error).__name__


def _git_problem(url: str, ref: str, pin: str, path: str) -> str | None:
    """Which of the ref and the folder is missing from the repository, if any. Raises if git fails."""
    refs = remote_refs(url, TIMEOUT_SECONDS)
    commit = pin or commit_of(ref or "HEAD", refs)
    if not commit or (ref and not commit_of(ref, refs)):
        return f"there is no ref {ref or 'HEAD'}"
    if commit in refs.values() and not path:
        return None
    with scratch_folder("online") as folder:
        fetch_commit(url, commit, folder, TIMEOUT_SECONDS, trees_only=True)
        if git.ask("cat-file", "-t", f"{commit}:{path}", cwd=folder) != "tree":
            return f"there is no folder {path}"
    return None


def _npm_problem(remote: Remote) -> str | None:
    """Why npm cannot find the package or version, if it cannot."""
    # Claude Code installs through the user's own npm, which knows their registries and tokens.
    npm = HOST.find_program("npm")
    version, registry = remote.node.text("version"), remote.node.text("registry")
    if not npm:
        return "there is no npm on PATH to check it with"
    wanted = f"{remote.address}@{version}" if version and not is_url(remote.address) else remote.address
    if not _PACKAGE_OR_TARBALL.match(wanted):
        # npm would run the scripts of a git repository or a folder to pack it.
        return "it is neither a package of a registry nor a tarball's address"
    options = [
        "--json",
        "--ignore-scripts",
        "--fetch-retries=0",
        "--prefer-online",
        "--update-notifier=false",
    ]
    options += [f"--registry={registry}"] if registry else []
    if "://" in wanted:
        command = [npm, "pack", "--dry-run", *options, "--", wanted]
    else:
        command = [npm, "view", *options, "--", wanted, "version"]
    with scratch_folder("online") as folder:
        try:
            done = run_program(command, TIMEOUT_SECONDS, folder)
        except subprocess.TimeoutExpired:
            return f"npm gave no answer in {TIMEOUT_SECONDS} s"
    if not done.returncode and not done.stdout.strip():
        return "npm finds no such version"
    said = re.search(r'"summary": "(.*)"', decode(done.stdout))
    return f"npm says: {said[1] if said else decode(done.stderr).strip()[:200]}" if done.returncode else None
