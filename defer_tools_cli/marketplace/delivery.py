"""How a file arrives in a user's clone, where that differs from the working folder."""

from contextlib import suppress
from functools import cached_property

from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.system.blobs import Content, ConvertedFile, save_files
from defer_tools_cli.system.files import MAX_TEXT_BYTES
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import join, parents_of
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.worktree import given_crlf

ATTRIBUTES = ".gitattributes"


class Delivery:
    """Answers what executable bit and line endings a file of the tree has once git has stored it."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._worktree = tree, IgnoreRules.of(tree).worktree

    @classmethod
    def of(cls, tree: Tree) -> "Delivery":
        return tree.derived(cls)

    def as_git_has_it(self, path: str, file: Content) -> Content:
        """`file` as git stores it, undoing what a Windows checkout does to executable bits and line ends."""
        file.executable = self.is_executable(path, file.executable)
        may_be_converted = self._worktree and self._worktree.converts_all and file.size <= MAX_TEXT_BYTES
        if may_be_converted and self._is_converted(path):
            return ConvertedFile(self._tree.absolute(path), file.executable)
        return file

    def is_executable(self, path: str, on_disk: bool) -> bool:
        """Whether a file is executable: by its bit `on_disk`, or by git's where the disk keeps none."""
        mode = self._mode(path)
        differs_in_git = mode and (mode == "100755") != on_disk
        if differs_in_git and self._worktree and not self._worktree.has_executable_bits:
            return mode == "100755"
        return on_disk

    def lacks_executable_bit(self, path: str, on_disk: bool) -> bool:
        """Whether a file is known to lack the executable bit, in git's index or on disk."""
        mode = self._mode(path)
        if not mode:
            # Without git, Windows cannot tell.
            return not on_disk and HOST.has_executable_bits
        return mode != "100755" or not self.is_executable(path, on_disk)

    def with_gits_line_ends(self, path: str, data: bytes) -> bytes:
        """`data` without the CRLF that git itself added in checking the file out, as with core.autocrlf."""
        is_converted = b"\r\n" in data and self._is_converted(self._real(path))
        return data.replace(b"\r\n", b"\n") if is_converted else data

    def _is_converted(self, path: str) -> bool:
        return self._worktree is not None and path in self._worktree.converted_to_crlf

    def crlf_rule(self, path: str) -> str | None:
        """If git's attributes give a file CRLF on every system, the .gitattributes in which to change that."""
        candidates = (join(folder, ATTRIBUTES) for folder in ["", *parents_of(path)])
        files = [candidate for candidate in candidates if self._tree.kind(candidate) == "file"]
        # In a repository, the file may be above the marketplace.
        if not (files or self._worktree) or self._real(path) not in self._given_crlf:
            return None
        return files[-1] if files else f"A {ATTRIBUTES} above this folder"

    @cached_property
    def _given_crlf(self) -> set[str]:
        if self._worktree:
            return given_crlf(self._worktree.folder, self._worktree.included)
        # git answers only in a repository, so it gets an empty one with the same attributes.
        paths = [path for path, kind in self._tree.walk("") if kind == "file"]
        rule_files = [path for path in paths if path.rpartition("/")[2] == ATTRIBUTES]
        with suppress(git.GitError), scratch_folder("attributes") as folder:
            save_files({path: self._tree.file(path) for path in rule_files}, folder)
            git.init_scratch(folder)
            return given_crlf(folder, paths, isolated=True)
        return set()

    def bare_gitlink(self, path: str) -> str | None:
        """The folder at or above `path` that git holds only as a commit's id, with no address to fetch it from."""
        worktree = self._worktree
        for place in (*parents_of(path), path):
            if worktree and worktree.modes.get(place) == "160000" and not worktree.is_submodule(place):
                return place
        return None

    def _mode(self, path: str) -> str | None:
        """The file's mode in git's index, or None if it is not tracked."""
        return self._worktree.modes.get(self._real(path)) if self._worktree else None

    def _real(self, path: str) -> str:
        """`path` with its symlinks resolved, unless they lead out of the tree."""
        return (self._tree.target(path) or path) if self._tree.links else path
