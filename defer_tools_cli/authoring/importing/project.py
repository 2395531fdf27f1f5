"""The folder to import from, and which of its files may be taken."""

import os
import re

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.formats.frontmatter import Markdown
from defer_tools_cli.formats.secrets import is_credentials_file
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.ignore import IgnoreRules, is_private
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Content, DiskFile
from defer_tools_cli.system.paths import contains_path, join, relative_path
from defer_tools_cli.system.tree import Tree

# Personal, or written by Claude Code itself.
_NEVER_TAKEN = re.compile(
    r"(?:settings[\w.]*\.json|\.?credentials[\w.]*|\.claude\.json.*|history\.jsonl|defer-tools[\w.]*\.json"
    r"|(?:projects|todos|plugins|sessions|session-env|shell-snapshots|file-history|debug|backups|worktrees|plans)/.*"
    # What hooks have recorded, such as prompts.
    r"|(?:hooks/(?:.*/)?)?logs/.*|.*\.log)"
)
_OWN = ".claude"
SETTINGS, SERVERS = f"{_OWN}/settings.json", ".mcp.json"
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
        is_root = (path / _OWN).is_dir() or (path.name != _OWN and (path / ".mcp.json").is_file())
        self.root, self.folder = (path, path / _OWN) if is_root else (path.parent, path)
        self.tree = Tree(str(self.root))
        # A tree of its own, since a project may ignore all of a personal .claude/.
        self.own_tree = Tree(str(locate.real(self.folder)))
        self.as_plugin = Plugin(self.own_tree, "")

    def file(self, path: str) -> Content | None:
        """The content of the file at `path`, or None if it is absent, private or ignored."""
        tree, name = self._place_of(path)
        if (
            tree.kind(name) != "file"
            or is_credentials_file(name)
            or IgnoreRules.of(tree).excludes(name)
            or (tree is self.own_tree and _NEVER_TAKEN.fullmatch(name))
        ):
            return None
        real = os.path.realpath(tree.absolute(name))
        # Skills are often symlinks to a shared folder, but a symlink must not bring in a private file.
        if name in tree.links and (
            _NEVER_TAKEN.fullmatch(os.path.basename(real))
            or is_credentials_file(os.path.basename(real))
            or is_private(os.path.basename(real))
        ):
            return None
        return DiskFile(real)

    def files_in(self, folder: str) -> list[str]:
        """The files below `folder` that may be imported."""
        tree, name = self._place_of(folder)
        return [
            path
            for inner, _ in tree.walk(name, follow_links=True)
            if self.file(path := join(folder, relative_path(name, inner)))
        ]

    def withheld_in(self, folder: str) -> list[str]:
        """The private and ignored files below `folder`, except those that a program generates."""
        tree, name = self._place_of(folder)
        paths = (
            join(folder, relative_path(name, inner)) for inner, kind in tree.walk(name) if kind == "file"
        )
        return sorted(path for path in paths if not self.file(path) and not path.endswith(".DS_Store"))

    def markdown(self, path: str) -> Markdown:
        return Markdown(*self._place_of(path))

    def json(self, path: str) -> JsonDocument:
        return JsonDocument(*self._place_of(path))

    def _place_of(self, path: str) -> tuple[Tree, str]:
        """The tree that holds `path`, and its path within that tree."""
        return (self.own_tree, relative_path(_OWN, path)) if contains_path(_OWN, path) else (self.tree, path)


def own_path(name: str) -> str:
    """The path from the project's root of `name`, a path within .claude/."""
    return join(_OWN, name)


def is_own(path: str) -> bool:
    """Whether `path` is inside .claude/."""
    return contains_path(_OWN, path)


def path_in_plugin(path: str) -> str:
    """Where a project file goes in the plugin: its path within .claude/, or else its path under project/."""
    # Files keep their relative places, so that a script still finds its neighbours.
    return relative_path(_OWN, path) if is_own(path) else join("project", path)
