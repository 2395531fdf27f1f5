"""The folder to import from."""

import os
from pathlib import Path

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.formats.frontmatter import Markdown
from defer_tools_cli.marketplace import locate
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Content, DiskFile
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import contains_path, join, relative_path
from defer_tools_cli.system.tree import Tree

OWN_FOLDER = ".claude"
SETTINGS, SERVERS = f"{OWN_FOLDER}/settings.json", ".mcp.json"
# The setting that lists the servers which a project does not start.
TURNED_OFF = "disabledMcpjsonServers"


class Project:
    """The folder to import from.

    Paths are from `root`, with Claude Code's folder called .claude whatever its real name is.
    """

    def __init__(self, given: str) -> None:
        path = locate.real(given)
        if not path.is_dir():
            raise DtmError(f"{given} is not a folder.")
        is_root = (path / OWN_FOLDER).is_dir() or (path.name != OWN_FOLDER and (path / ".mcp.json").is_file())
        self.root, self.folder = (path, path / OWN_FOLDER) if is_root else (path.parent, path)
        self.tree = Tree(str(self.root))
        self.own_tree = Tree(str(locate.real(self.folder)))
        self.as_plugin = Plugin(self.own_tree, "")
        self._files_in: dict[str, list[str]] = {}

    def file(self, path: str) -> Content | None:
        """The content of the file at `path`, or None if there is none."""
        tree, name = self._place_of(path)
        return DiskFile(os.path.realpath(tree.absolute(name))) if tree.kind(name) == "file" else None

    def files_in(self, folder: str) -> list[str]:
        """The files below `folder`."""
        if folder not in self._files_in:
            tree, name = self._place_of(folder)
            below = tree.walk(name, follow_links=True)
            self._files_in[folder] = [
                join(folder, relative_path(name, path)) for path, kind in below if kind == "file"
            ]
        return self._files_in[folder]

    def links_out_of(self, folder: str) -> list[str]:
        """The symlinks below `folder` that lead to a folder elsewhere, which `files_in` does not follow."""
        tree, name = self._place_of(folder)
        links = (path for path, kind in tree.walk(name) if kind == "folder" and path in tree.links)
        return [join(folder, relative_path(name, link)) for link in links if tree.target(link) is None]

    def on_disk(self, path: str) -> Path:
        return self.folder / relative_path(OWN_FOLDER, path) if is_own(path) else self.root / path

    def path_at(self, place: Path) -> str:
        """The path of what is at `place` on disk."""
        if place.is_relative_to(self.folder):
            return own_path("/".join(place.relative_to(self.folder).parts))
        return HOST.path_from(self.root, place)

    def path_of(self, given: str) -> str:
        """The path of a file or folder that a user names from the project, from .claude/ or from the current folder."""
        for base in (self.root, self.folder, Path.cwd()):
            place = Path(os.path.normpath(base / Path(given).expanduser()))
            if place.exists() and place.is_relative_to(self.root) and place not in (self.root, self.folder):
                return self.path_at(place)
        raise DtmError(
            f"{self.root} has no file or folder {given}.", "Give --include a path as the summary lists it."
        )

    def require_readable(self) -> None:
        """Raise if a folder that was looked into could not be read."""
        for tree in (self.own_tree, self.tree):
            for folder, reason in tree.unreadable.items():
                # A project with only servers has no .claude.
                if os.path.exists(tree.absolute(folder)):
                    raise DtmError(
                        f"{tree.absolute(folder)} cannot be read ({reason}), so nothing was imported.",
                        "Make it readable, or leave its component out with --only.",
                    )

    def markdown(self, path: str) -> Markdown:
        return Markdown(*self._place_of(path))

    def json(self, path: str) -> JsonDocument:
        return JsonDocument(*self._place_of(path))

    def _place_of(self, path: str) -> tuple[Tree, str]:
        """The tree that holds `path`, and its path within that tree."""
        return (self.own_tree, relative_path(OWN_FOLDER, path)) if is_own(path) else (self.tree, path)


def own_path(name: str) -> str:
    """The path from the project's root of `name`, a path within .claude/."""
    return join(OWN_FOLDER, name)


def is_own(path: str) -> bool:
    """Whether `path` is inside .claude/."""
    return contains_path(OWN_FOLDER, path)


def path_in_plugin(path: str) -> str:
    """Where a project file goes in the plugin: its path within .claude/, or else its path under project/."""
    # Files keep their relative places, so that a script still finds its neighbours.
    return relative_path(OWN_FOLDER, path) if is_own(path) else join("project", path)
