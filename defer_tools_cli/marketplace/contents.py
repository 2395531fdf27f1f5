"""Which files make up a plugin: the one answer for every command. `audit/gate.py` says which may leave."""

import os
import posixpath
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from defer_tools_cli.marketplace.delivery import Delivery
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.host import can_make_links
from defer_tools_cli.system.paths import contains_path, join, parents_of, relative_path
from defer_tools_cli.system.tree import MAX_FOLDER_DEPTH, Tree

MAX_FILES = 50_000
MAX_BYTES = 500 * 2**20
File = TypeVar("File")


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
    # The paths in the tree of the submodules that are not checked out.
    empty_submodules: list[str] = field(default_factory=list)

    def without(self, names: Collection[str]) -> "Contents":
        """These contents less the files `names`, and the symlinks that would then dangle."""
        if not names:
            return self
        files = {name: path for name, path in self.files.items() if name not in names}
        present = {place for name in files for place in (*parents_of(name), name)}
        links = {name: target for name, target in self.links.items() if link_target(name, target) in present}
        return replace(self, files=files, links=links)

    def read(self) -> Files:
        """The content of each file and symlink. Over the size limit, it raises before opening any file."""
        files: Files = {name: self.tree.file(path) for name, path in self.files.items()}
        require_within_limit({self.tree.absolute(self.files[name]): file for name, file in files.items()})
        if IgnoreRules.of(self.tree).worktree:
            delivery = Delivery.of(self.tree)
            files = {name: delivery.as_git_has_it(self.files[name], file) for name, file in files.items()}
        return files | {name: Blob(os.fsencode(target), is_link=True) for name, target in self.links.items()}


def require_within_limit(files: Files) -> None:
    if (size := sum(file.size for file in files.values())) > MAX_BYTES:
        raise DtmError(
            f"A plugin has {size // 2**20:,} MiB, over the limit of {MAX_BYTES // 2**20} MiB. "
            f"Its largest file is {max(files, key=lambda name: files[name].size)}",
            "Move large files out of it, or name them in a .gitignore.",
        )


def link_target(name: str, written: str) -> str:
    """The path that the symlink `name`, whose text is `written`, leads to."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(name), written))


def links_as_copies(files: Mapping[str, File], links: Mapping[str, str]) -> dict[str, File]:
    """`files`, and again under each symlink's name those that it leads to. `links` has each symlink's text."""
    targets = {name: link_target(name, written) for name, written in links.items()}
    waiting = {name: target for name, target in targets.items() if not contains_path(target, name)}
    found = dict(files)
    while waiting:
        # A symlink comes after those on the way to its target, or in the folder that it leads to.
        with_links = {place for name in waiting for place in (*parents_of(name), name)}
        ready = [
            name
            for name, target in waiting.items()
            if target not in with_links and not any(folder in waiting for folder in parents_of(target))
        ]
        # Symlinks in a circle are followed once.
        for name in ready or list(waiting):
            target = waiting.pop(name)
            inside = [target] if target in found else [path for path in found if contains_path(target, path)]
            found |= {name + path.removeprefix(target): found[path] for path in inside}
            if len(found) > MAX_FILES:
                raise DtmError(f"Symlinks give a plugin more than the limit of {MAX_FILES:,} files.")
    return found


def without_links(files: Files) -> Files:
    """`files` with each symlink replaced by a copy of the file or folder that it leads to."""
    links = {name: file.text(name) for name, file in files.items() if file.is_link}
    return links_as_copies({name: file for name, file in files.items() if not file.is_link}, links)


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
        # The only folder that git tracks as such is a submodule.
        if not tree.entries(current) and rules.tracks(current):
            contents.empty_submodules.append(current)
        if current.count("/") >= MAX_FOLDER_DEPTH:
            raise DtmError(
                f"{tree.absolute(folder)} has folders nested deeper than the limit of {MAX_FOLDER_DEPTH}."
            )
        if current in tree.unreadable:
            raise DtmError(f"{tree.absolute(current)} cannot be read ({tree.unreadable[current]}).")
        if len(contents.files) + len(pending) > MAX_FILES:
            raise DtmError(f"{tree.absolute(folder)} has more than the limit of {MAX_FILES:,} files.")
    return contents
