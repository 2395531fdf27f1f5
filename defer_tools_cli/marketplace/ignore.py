"""What never leaves a maintainer's machine: secrets, generated files, and what a .gitignore names."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING

from defer_tools_cli.files import BOM, encode, read_text
from defer_tools_cli.marketplace.config import CONFIG
from defer_tools_cli.marketplace.tree import Tree, below, join

if TYPE_CHECKING:
    from dulwich.ignore import IgnoreFilter


def is_private(path: str) -> bool:
    """Whether `path` is withheld whatever .gitignore says."""
    parts = path.lower().split("/")
    return (
        path == CONFIG
        or "/.claude-plugin/types/" in f"/{path}/"
        or any(part in (".git", "git~1", ".dtm", ".env") or part.startswith(".env.") for part in parts)
    )


class IgnoreRules:
    """The .gitignore files of a tree and, within its repository, of the folders above it."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._filters: dict[str, IgnoreFilter | None] = {}
        self._folders: dict[str, bool] = {"": False}
        self._outer = _outer_filters(Path(tree.root))

    def withholds(self, path: str, is_folder: bool = False) -> bool:
        return is_private(path) or self.ignores(path, is_folder)

    def ignores(self, path: str, is_folder: bool = False) -> bool:
        if is_folder and path in self._folders:
            return self._folders[path]
        ignored = self.ignores(path.rpartition("/")[0], True) or self._matches(path, "/" * is_folder)
        if is_folder:
            self._folders[path] = ignored
        return ignored

    def _matches(self, path: str, slash: str) -> bool:
        folder = path
        while folder:
            folder = folder.rpartition("/")[0]
            rules = self._filter(folder)
            verdict = rules.is_ignored(below(folder, path) + slash) if rules else None
            if verdict is not None:
                return verdict
        verdicts = (rules.is_ignored(f"{prefix}/{path}{slash}") for prefix, rules in self._outer)
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def _filter(self, folder: str) -> "IgnoreFilter | None":
        if folder not in self._filters:
            path = join(folder, ".gitignore")
            self._filters[folder] = (
                _load(self._tree.absolute(path)) if self._tree.kind(path) == "file" else None
            )
        return self._filters[folder]


def _load(path: str | Path) -> "IgnoreFilter":
    from dulwich.ignore import IgnoreFilter, read_ignore_patterns

    return IgnoreFilter(read_ignore_patterns(io.BytesIO(encode(read_text(path).removeprefix(BOM)))))


def _outer_filters(root: Path) -> list[tuple[str, "IgnoreFilter"]]:
    """The rules above `root`, nearest first, each with the path from its folder down to `root`."""
    chain = [root, *root.parents]
    top = next((n for n, folder in enumerate(chain) if os.path.exists(folder / ".git")), 0)
    outer = [
        (root.relative_to(folder).as_posix(), _load(folder / ".gitignore"))
        for folder in chain[1 : top + 1]
        if os.path.isfile(folder / ".gitignore")
    ]
    # A repository that ignores the whole tree, such as one of dotfiles, has no say inside it.
    for prefix, rules in outer:
        if any(
            rules.is_ignored(f"{folder.as_posix()}/") for folder in [Path(prefix), *Path(prefix).parents][:-1]
        ):
            return []
    return outer
