"""Anthropic's own repositories, which may use reserved names."""

from pathlib import Path

from defer_tools_cli.claude_code import reserved
from defer_tools_cli.vcs import git


def is_vendor_repository(root: str | Path) -> bool:
    """Whether the repository's origin, or else its first remote, is under github.com/anthropics."""
    remotes = git.ask("config", "--get-regexp", r"^remote\..*\.url$", cwd=root) or ""
    urls = dict(line.partition(" ")[::2] for line in remotes.splitlines())
    # A fork has Anthropic's repository as a further remote, and may not use its names.
    return reserved.is_vendor_remote(urls.get("remote.origin.url") or next(iter(urls.values()), ""))
