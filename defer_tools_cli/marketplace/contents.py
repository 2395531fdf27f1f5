"""Which files make up a plugin: the one answer for validate, add, bump, measure and serve."""

import os
import posixpath
from dataclasses import dataclass, field

from defer_tools_cli.marketplace.delivery import Delivery
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.host import can_make_links
from defer_tools_cli.system.paths import contains_path, join, relative_path
from defer_tools_cli.system.tree import MAX_FOLDER_DEPTH, Tree

MAX_FILES = 50_000
MAX_BYTES = 500 * 2**20


@dataclass
class Contents:
    """The files and symlinks that make up a plugin, each by its path within the plugin."""

    tree: Tree
    # Where each file really is in the tree.
    files: dict[str, str] = field(default_factory=dict)
    # Symlinks that stay inside the plugin, with their relative targets.
    links: dict[str, str] = field(default_factory=dict)
    # What was left out, and why.
    excluded: dict[str, str] = field(default_factory=dict)

    def read(self) -> Files:
        """The content of each file and symlink. Over the size limit, it raises before opening any file."""
        files: Files = {name: self.tree.file(path) for name, path in self.files.items()}
        require_within_limit({self.tree.absolute(self.files[name]): file for name, file in files.items()})
        if IgnoreRules.of(self.tree).worktree:
            files = {
                name: Delivery.of(self.tree).as_git_has_it(self.files[name], file)
                for name, file in files.items()
            }
        return files | {name: Blob(os.fsencode(target), is_link=True) for name, target in self.links.items()}


def require_within_limit(files: Files) -> None:
    if (size := sum(file.size for file in files.values())) > MAX_BYTES:
        raise DtmError(
            f"A plugin has {size // 2**20:,} MiB, over the limit of {MAX_BYTES // 2**20} MiB. "
            f"Its largest file is {max(files, key=lambda name: files[name].size)}",
            "Move large files out of it, or name them in a .gitignore.",
        )


def list_contents(tree: Tree, folder: str) -> Contents:
    """List the files of the plugin in `folder`, as an install from git would have them.

    Symlinks to elsewhere in the tree become copies, and those that lead out of it are excluded.
    """
    rules = IgnoreRules.of(tree)
    contents = Contents(tree)
    home = tree.target(folder)
    if home is None or rules.excludes(folder, True) or rules.excludes(home, True):
        return contents
    # Each folder to list: its name in the plugin, its real path, and the real folders that led to it.
    pending: list[tuple[str, str, tuple[str, ...]]] = [("", home, (home,))]
    while pending:
        prefix, current, trail = pending.pop()
        for child, kind in tree.entries(current).items():
            name, path = join(prefix, child), join(current, child)
            is_link = path in tree.links
            real = tree.target(path) if is_link else path
            if rules.excludes(path, kind == "folder" and not is_link):
                contents.excluded[name] = "ignored or private"
            elif kind in ("dangling", "special"):
                contents.excluded[name] = "a dangling link" if kind == "dangling" else "not a regular file"
            elif real is None:
                contents.excluded[name] = "a link that leads outside"
            elif is_link and rules.excludes(real, kind == "folder"):
                contents.excluded[name] = "a link to an ignored or private file"
            elif is_link and any(contains_path(real, step) for step in (*trail, current)):
                contents.excluded[name] = "a link to a folder that holds it"
            elif is_link and contains_path(home, real) and can_make_links():
                contents.links[name] = posixpath.relpath(f"/{relative_path(home, real)}", f"/{prefix}")
            elif kind == "folder":
                pending.append((name, real, (*trail, current) if is_link else trail))
            else:
                contents.files[name] = real
        if current.count("/") >= MAX_FOLDER_DEPTH:
            raise DtmError(
                f"{tree.absolute(folder)} has folders nested deeper than the limit of {MAX_FOLDER_DEPTH}."
            )
        if current in tree.unreadable:
            raise DtmError(f"{tree.absolute(current)} cannot be read ({tree.unreadable[current]}).")
        if len(contents.files) + len(pending) > MAX_FILES:
            raise DtmError(f"{tree.absolute(folder)} has more than the limit of {MAX_FILES:,} files.")
    return contents
