"""What never leaves a maintainer's machine: secrets, generated files, and what a .gitignore names."""

import io
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from defer_tools_cli.marketplace.config import CONFIG
from defer_tools_cli.system.files import BOM, encode, read_text
from defer_tools_cli.system.paths import join, relative_path
from defer_tools_cli.system.tree import Tree

if TYPE_CHECKING:
    from dulwich.ignore import IgnoreFilter


_PRIVATE = re.compile(
    r"(?:^|/)(?:\.git|git~1|\.dtm|\.env(?:\.[^/]*)?|\.claude-plugin/types|__pycache__|\.DS_Store)(?:/|$)",
    re.IGNORECASE,
)


def is_private(path: str) -> bool:
    """Whether `path` is withheld whatever .gitignore says."""
    return path == CONFIG or _PRIVATE.search(path) is not None


class IgnoreRules:
    """The .gitignore files of a tree and, within its repository, of the folders above it."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._filters: dict[str, list[_Filter]] = {}
        self._folders: dict[str, bool] = {"": False}
        self._outer = [_Filter("", f"{prefix}/", rules) for prefix, rules in _outer_filters(Path(tree.root))]

    def excludes(self, path: str, is_folder: bool = False) -> bool:
        return is_private(path) or self._ignores(path, is_folder)

    def treats_alike(self, folder: str, sibling: str) -> bool:
        """Whether the rules above `folder` would ignore the same files if it were called `sibling`."""
        filters = self._filters_in(folder.rpartition("/")[0])
        names = [(relative_path(folder, path), kind == "folder") for path, kind in self._tree.walk(folder)]
        return all(
            _verdict(filters, join(folder, name), is_folder)
            == _verdict(filters, join(sibling, name), is_folder)
            for name, is_folder in [("", True), *names]
        )

    def _ignores(self, path: str, is_folder: bool) -> bool:
        if is_folder and path in self._folders:
            return self._folders[path]
        parent = path.rpartition("/")[0]
        filters = self._filters_in(parent)
        if not filters:
            return False
        ignored = self._ignores(parent, True) or _verdict(filters, path, is_folder)
        if is_folder:
            self._folders[path] = ignored
        return ignored

    def _filters_in(self, folder: str) -> list["_Filter"]:
        """Those that apply to what `folder` holds, nearest first."""
        filters = self._filters.get(folder)
        if filters is None:
            filters = self._filters_in(folder.rpartition("/")[0]) if folder else self._outer
            if self._tree.entries(folder).get(".gitignore") == "file":
                filters = [
                    _Filter(folder, "", _load(self._tree.absolute(join(folder, ".gitignore")))),
                    *filters,
                ]
            self._filters[folder] = filters
        return filters


class _Filter(NamedTuple):
    """The rules in `folder`, or above the tree, from where `prefix` leads down to it."""

    folder: str
    prefix: str
    rules: "IgnoreFilter"


def _verdict(filters: list[_Filter], path: str, is_folder: bool) -> bool:
    verdicts = (
        each.rules.is_ignored(each.prefix + relative_path(each.folder, path) + ("/" if is_folder else ""))
        for each in filters
    )
    return next((each for each in verdicts if each is not None), False)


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
