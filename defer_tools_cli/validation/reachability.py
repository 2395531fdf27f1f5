"""Asking whether a remote source exists."""

import shutil
import subprocess
import tempfile
from urllib.parse import quote

import httpx

from defer_tools_cli.formats import versions
from defer_tools_cli.formats.addresses import is_git_url, is_url
from defer_tools_cli.marketplace.remote import Remote
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.remotes import commit_of, fetch_commit, remote_refs

TIMEOUT_SECONDS = 20


def why_unreachable(remote: Remote) -> str | None:
    source = remote.source
    try:
        if remote.type == "npm":
            return _npm_problem(remote)
        if remote.type == "archive" and is_url(remote.address):
            with httpx.stream(
                "GET", remote.address, timeout=TIMEOUT_SECONDS, follow_redirects=True
            ) as response:
                return _status_problem(response)
        if source and is_git_url(source.location):
            return _git_problem(source.location, source.ref, remote.pin, normalized(source.path) or "")
    except git.GitError as error:
        return error.cause
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        return str(error) or type(error).__name__
    return None


def _status_problem(response: httpx.Response) -> str | None:
    return None if response.is_success else f"the server answers {response.status_code}"


def _git_problem(url: str, ref: str, pin: str, path: str) -> str | None:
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
    registry = remote.node.text("registry") or _default_registry()
    url = f"{registry.rstrip('/')}/{quote(remote.address, safe='@')}"
    response = httpx.get(url, timeout=TIMEOUT_SECONDS, follow_redirects=True)
    wanted = remote.node.text("version")
    if not response.is_success or not wanted:
        return _status_problem(response)
    package = response.json()
    published, tags = (
        package.get(key) or {} if isinstance(package, dict) else {} for key in ("versions", "dist-tags")
    )
    if wanted in tags or any(versions.satisfies(str(version), wanted) for version in published):
        return None
    return f"no version satisfies {wanted}"


def _default_registry() -> str:
    """The one that the user's npm would ask, as Claude Code installs through npm."""
    npm = shutil.which("npm")
    if not npm:
        raise ValueError("there is no npm on PATH to name its registry")
    with tempfile.TemporaryDirectory(prefix="dtm-online-") as folder:
        command = [npm, "config", "get", "registry"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.strip()
