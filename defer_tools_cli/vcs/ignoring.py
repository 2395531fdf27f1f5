"""git's ignore rules."""

from pathlib import Path

from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.repository import repository_of


def ignore_privately(path: Path) -> None:
    """Keep a personal file out of commits, without changing a shared .gitignore."""
    if (
        not path.exists()
        or not repository_of(path.parent)
        or git.ask("check-ignore", "--", path.name, cwd=path.parent)
    ):
        return
    if exclude := git.ask("rev-parse", "--git-path", "info/exclude", cwd=path.parent):
        (path.parent / exclude).parent.mkdir(exist_ok=True)
        with (path.parent / exclude).open("a", encoding="utf-8") as rules:
            rules.write(f"\n**/{path.parent.name}/{path.name}\n")
