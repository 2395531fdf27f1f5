"""A view of files that are yet to be written, so that they can be checked without a copy on disk."""

from defer_tools_cli.system.blobs import Content, Files
from defer_tools_cli.system.files import UnreadableError, require_text
from defer_tools_cli.system.paths import contains_path, join
from defer_tools_cli.system.tree import EntryType, Tree

# Linux gives up on a path after this many symlinks.
_MOST_LINKS = 40


class PlannedTree(Tree):
    """A `Tree` that answers as if `files` were saved in `root`, which need not exist."""

    is_on_disk = False

    def __init__(self, root: str, files: Files) -> None:
        super().__init__(root)
        self._files = files
        self._folders: dict[str, set[str]] = {"": set()}
        for path in files:
            while path:
                path, _, name = path.rpartition("/")
                self._folders.setdefault(path, set()).add(name)

    def file(self, path: str) -> Content:
        return self._files[self.target(path) or ""]

    def read_text(self, path: str) -> str:
        name = self.absolute(path)
        if self.kind(path) != "file":
            raise UnreadableError(name, "is not a regular file")
        try:
            return require_text(name, self.file(path).text(name))
        except OSError as error:
            raise UnreadableError(name, f"cannot be read ({error.strerror})") from error

    def target(self, path: str) -> str | None:
        if path in self._folders or (path in self._files and not self._files[path].is_link):
            return path
        return self._follow(path)[0]

    def loops(self, link: str) -> bool:
        target, place = self.target(link), self.target(link.rpartition("/")[0])
        return target is not None and place is not None and contains_path(target, place)

    def _follow(self, path: str) -> tuple[str | None, bool]:
        """Resolve the symlinks in `path`: its target (None if outside the tree), and whether that exists."""
        real, pending, followed, exists = "", path.split("/"), 0, True
        while pending:
            name = pending.pop(0)
            exists = exists and real in self._folders
            if name == "..":
                if not real:
                    return None, False
                real = real.rpartition("/")[0]
            elif (file := self._files.get(join(real, name))) and file.is_link:
                followed += 1
                if followed > _MOST_LINKS:
                    return join(real, name), False
                written = file.text(path)
                if written.startswith("/"):
                    return None, False
                pending[:0] = written.split("/")
            elif name != ".":
                real = join(real, name)
        return real, exists and (real in self._files or real in self._folders)

    def _scan(self, folder: str) -> dict[str, EntryType]:
        real = self.target(folder) or ""
        listing: dict[str, EntryType] = {}
        for name in sorted(self._folders[real]):
            path: str | None = join(real, name)
            exists = True
            if path in self._files and self._files[path].is_link:
                self.links.add(join(folder, name))
                path, exists = self._follow(path)
            listing[name] = "dangling" if not exists else "folder" if path in self._folders else "file"
        return listing
