"""Finding the repository that a folder is in."""

import os
from pathlib import Path

from defer_tools_cli.vcs import git


def repository_of(folder: Path) -> Path | None:
    """The top folder of the git working tree that `folder` is in, if it is in one."""
    return next((top for top in (folder, *folder.parents) if os.path.exists(top / ".git")), None)


def main_checkout_of(folder: Path) -> Path | None:
    """The top of the repository that `folder` is in. For a linked worktree, it is that of the main one."""
    top = repository_of(folder)
    if top and (top / ".git").is_file():
        common = git.ask("rev-parse", "--path-format=absolute", "--git-common-dir", cwd=top) or ""
        return Path(common).parent if Path(common).name == ".git" else top
    return top


def remote_address(folder: str | Path) -> str:
    """The address of the repository's remote `origin`, or else of its first. Empty if it has none."""
    lines = git.ask(*git.ANY_OWNER, "config", "--get-regexp", r"^remote\..*\.url$", cwd=folder) or ""
    urls = dict(line.partition(" ")[::2] for line in lines.splitlines())
    return urls.get("remote.origin.url") or next(iter(urls.values()), "")
