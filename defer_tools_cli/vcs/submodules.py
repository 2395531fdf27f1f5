"""The submodules that a commit has."""

import re
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.vcs import git


class Submodule(NamedTuple):
    """`name` and `url` are empty if .gitmodules has no entry for it."""

    path: str
    commit: str
    name: str
    url: str


def declared_at(repository: Path, commit: str) -> list[Submodule]:
    """The submodules of `commit` in a scratch repository, without those nested in them."""
    listing = git.run("ls-tree", "-r", "-d", "-z", commit, cwd=repository, isolated=True)
    pins = re.findall("(?:^|\0)160000 commit ([0-9a-f]+)\t([^\0]+)", listing)
    if not pins:
        return []
    lines = git.ask("config", "-z", "--list", f"--blob={commit}:.gitmodules", cwd=repository, isolated=True)
    settings = dict(line.partition("\n")[::2] for line in (lines or "").split("\0"))
    names = {
        path: key.removeprefix("submodule.").removesuffix(".path")
        for key, path in settings.items()
        if key.endswith(".path")
    }
    return [
        Submodule(path, pin, names.get(path, ""), url=settings.get(f"submodule.{names.get(path)}.url", ""))
        for pin, path in pins
    ]
