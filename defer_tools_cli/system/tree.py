"""A cached view of a folder that, like git and Linux, tells upper from lower case."""

import os
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar, cast

from defer_tools_cli.system.blobs import Content, DiskFile
from defer_tools_cli.system.files import is_within, read_text
from defer_tools_cli.system.paths import join

# A link has the kind of its target; "dangling" covers loops too.
EntryType = Literal["file", "folder", "special", "dangling"]
Derived = TypeVar("Derived")
MAX_FOLDER_DEPTH = 40
_TOOL_FOLDERS = frozenset({".git", ".dtm", ".venv", "node_modules", "__pycache__"})


class Tree:
    """Paths are relative to the root, with forward slashes; the root itself is ""."""

    is_on_disk = True

    def __init__(self, root: str, before_listing: Callable[[str], None] | None = None) -> None:
        self.root, self._before_listing = root, before_listing
        self.links: set[str] = set()
        self.unreadable: dict[str, str] = {}
        self._derived: dict[object, Any] = {}
        self._by_lower_case: dict[str, dict[str, str]] = {}
        self._listings: dict[str, dict[str, EntryType]] = {}

    def derived(self, make: Callable[["Tree"], Derived]) -> Derived:
        """What `make` works out from this view, made once."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return cast(Derived, self._derived[make])

    def absolute(self, path: str) -> str:
        return f"{self.root}/{path}" if path else self.root

    def file(self, path: str) -> Content:
        return DiskFile(self.absolute(path))

    def read_text(self, path: str) -> str:
        return read_text(self.absolute(path))

    def kind(self, path: str) -> EntryType | None:
        if not path:
            return "folder"
        folder, _, name = path.rpartition("/")
        return self.entries(folder).get(name)

    def entries(self, folder: str) -> dict[str, EntryType]:
        if folder not in self._listings:
            exists = folder.count("/") < MAX_FOLDER_DEPTH and self.kind(folder) == "folder"
            self._listings[folder] = self._scan(folder) if exists else {}
        return self._listings[folder]

    def listed_folders(self) -> list[str]:
        """Every folder that was looked into, as an absolute path."""
        return [self.absolute(folder) for folder in self._listings]

    def target(self, path: str) -> str | None:
        """Where `path` really is, or None if links lead it out of the tree."""
        # `join`, so that a path on another drive stays one.
        real = os.path.realpath(os.path.join(self.root, path))
        return real[len(self.root) + 1 :].replace(os.sep, "/") if is_within(real, self.root) else None

    def walk(self, folder: str, follow_links: bool = False) -> Iterator[tuple[str, EntryType]]:
        """Everything below `folder`, but for the insides of .git, node_modules and their like."""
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
        """Whether `link` points at a folder that holds it."""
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
                        listing[entry.name] = self._kind_of_oddity(folder, entry)
        except OSError as error:
            self.unreadable[folder] = str(error.strerror)
        return dict(sorted(listing.items()))

    def _kind_of_oddity(self, folder: str, entry: os.DirEntry[str]) -> EntryType:
        if entry.is_symlink():
            self.links.add(join(folder, entry.name))
        if not os.path.exists(entry.path):
            return "dangling"
        return "file" if entry.is_file() else "folder" if entry.is_dir() else "special"
