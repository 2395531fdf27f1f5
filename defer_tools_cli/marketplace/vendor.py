"""Anthropic's own repositories, which may use reserved names."""

from pathlib import Path

from defer_tools_cli.claude_code import reserved
from defer_tools_cli.vcs.repository import remote_address


def is_vendor_repository(root: str | Path) -> bool:
    """Whether the repository's origin, or else its first remote, is under github.com/anthropics."""
    # A fork has Anthropic's repository as a further remote, and may not use its names.
    return reserved.is_vendor_remote(remote_address(root))
