"""A cached view of a folder that, like git and Linux, tells upper from lower case."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from defer_tools_cli.system.blobs import Content, DiskFile
from defer_tools_cli.system.files import is_within, read_text
from defer_tools_cli.system.paths import join

# A symlink has the kind of its target; "dangling" covers loops too.
EntryType = Literal["file", "folder", "special", "dangling"]
Derived = TypeVar("Derived")
MAX_FOLDER_DEPTH = 40
_TOOL_FOLDERS = frozenset({".git", ".dtm", ".venv", "node_modules", "__pycache__"})


class Tree:
    """A folder whose listings are read once and cached.

    Paths are relative to the root, with forward slashes; the root itself is "". `before_listing` is called
    with each folder's absolute path before it is read.
    """

    def __init__(self, root: str, before_listing: Callable[[str], None] | None = None) -> None:
        self.root, self._before_listing = root, before_listing
        self.links: set[str] = set()
        self.unreadable: dict[str, str] = {}
        self._derived: dict[object, Any] = {}
        self._by_lower_case: dict[str, dict[str, str]] = {}
        self._listings: dict[str, dict[str, EntryType]] = {}

    def derived(self, make: Callable[["Tree"], Derived]) -> Derived:
        """The result of `make(self)`, computed once for this tree."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return cast(Derived, self._derived[make])

    def absolute(self, path: str) -> str:
        return f"{self.root}/{path}" if path else self.root

    def holding(self, folder: Path) -> tuple["Tree", str]:
        """This tree and the path of `folder` in it or, for a folder outside it, a tree of that folder."""
        if folder.is_relative_to(self.root):
            return self, "/".join(folder.relative_to(self.root).parts)
        return self._derived.setdefault(folder, Tree(str(folder))), ""

    def file(self, path: str) -> Content:
        return DiskFile(self.absolute(path))

    def read_text(self, path: str) -> str:
        return read_text(self.absolute(path))

    def kind(self, path: str) -> EntryType | None:
        """The type of what is at `path`, or None if nothing is there."""
        if not path:
            return "folder"
        folder, _, name = path.rpartition("/")
        return self.entries(folder).get(name)

    def entries(self, folder: str) -> dict[str, EntryType]:
        """The name and type of everything in `folder`. Empty if there is no such folder."""
        if folder not in self._listings:
            exists = folder.count("/") < MAX_FOLDER_DEPTH and self.kind(folder) == "folder"
            self._listings[folder] = self._scan(folder) if exists else {}
        return self._listings[folder]

    def listed_folders(self) -> list[str]:
        """The absolute path of every folder that has been looked into so far."""
        return [self.absolute(folder) for folder in self._listings]

    def target(self, path: str) -> str | None:
        """`path` with its symlinks resolved, or None if they lead out of the tree."""
        # `join`, so that a path on another drive stays one.
        real = os.path.realpath(os.path.join(self.root, path))
        return real[len(self.root) + 1 :].replace(os.sep, "/") if is_within(real, self.root) else None

    def walk(self, folder: str, follow_links: bool = False) -> Iterator[tuple[str, EntryType]]:
        """Each path below `folder` with its type, without entering .git, node_modules and the like."""
        pending = [folder]
        followed: set[str | None] = set()
        while pending:
            current = pending.pop()
            for name, kind in self.entries(current).items():
                path = join(current, name)
                yield path, kind
                if kind != "folder" or name in _TOOL_FOLDERS:
                    continue
                if path not in self.links:
                    pending.append(path)
                elif follow_links and not self.loops(path) and self.target(path) not in (None, *followed):
                    followed.add(self.target(path))
                    pending.append(path)

    def loops(self, link: str) -> bool:
        """Whether the symlink `link` points at a folder that contains it."""
        place = os.path.realpath(os.path.dirname(self.absolute(link)))
        return is_within(place, os.path.realpath(self.absolute(link)))

    def in_other_case(self, path: str) -> str | None:
        """The existing path that differs from `path` in letter case alone."""
        found = ""
        for part in path.lower().split("/"):
            if found not in self._by_lower_case:
                self._by_lower_case[found] = {name.lower(): name for name in self.entries(found)}
            name = self._by_lower_case[found].get(part)
            if name is None:
                return None
            found = join(found, name)
        return found

    def _scan(self, folder: str) -> dict[str, EntryType]:
        """List `folder` from disk, and record its symlinks or why it is unreadable."""
        listing: dict[str, EntryType] = {}
        if self._before_listing:
            self._before_listing(self.absolute(folder))
        try:
            with os.scandir(self.absolute(folder)) as entries:
                for entry in entries:
                    if entry.is_file(follow_symlinks=False):
                        listing[entry.name] = "file"
                    elif entry.is_dir(follow_symlinks=False):
                        listing[entry.name] = "folder"
                    else:
                        listing[entry.name] = self._kind_of_link_or_special(folder, entry)
        except OSError as error:
            self.unreadable[folder] = str(error.strerror)
        return dict(sorted(listing.items()))

    def _kind_of_link_or_special(self, folder: str, entry: os.DirEntry[str]) -> EntryType:
        """The type of a symlink or special file. A symlink is also recorded in `links`."""
        if entry.is_symlink():
            self.links.add(join(folder, entry.name))
        if not os.path.exists(entry.path):
            return "dangling"
        return "file" if entry.is_file() else "folder" if entry.is_dir() else "special"
