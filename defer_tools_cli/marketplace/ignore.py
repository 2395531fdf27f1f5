"""What git ignores and tracks in a tree, which need not be a repository."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from defer_tools_cli.marketplace.private_files import is_never_shared
from defer_tools_cli.system.paths import join, parents_of, relative_path
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.vcs.git import GitError
from defer_tools_cli.vcs.ignore_rules import GITIGNORE
from defer_tools_cli.vcs.repository import repository_of
from defer_tools_cli.vcs.worktree import Worktree


class IgnoreRules:
    """Answers which paths of a tree are ignored or never shared, asking git as seldom as it can."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        # Without git, nothing is ignored or tracked.
        self.asks_git = True
        self._verdicts: dict[tuple[str, bool], bool] = {}
        self._git_verdicts: dict[tuple[str, bool], bool] = {}
        self._has_gitignore: dict[str, bool] = {}
        self._worktrees: dict[str, Worktree | None] = {}

    @classmethod
    def of(cls, tree: Tree) -> "IgnoreRules":
        """The rules for `tree`, made only once because they start git."""
        return tree.derived(cls)

    @cached_property
    def worktree(self) -> Worktree | None:
        """The git worktree at the tree's root, or None if git does not decide there."""
        return self._worktree_at("")

    def excludes(self, path: str, is_folder: bool = False) -> bool:
        """Whether `path` is private or ignored."""
        return is_never_shared(path) or self._ignores(path, is_folder)

    def tracks(self, path: str) -> bool:
        """Whether the repository nearest to the file `path`, which may be a submodule, tracks it."""
        top = next(reversed(self._nested_repositories(path)), "")
        worktree = self._worktree_at(top)
        return worktree is not None and relative_path(top, path) in worktree.modes

    def excluded_among(self, files: Collection[str]) -> set[str]:
        """The `files` that are private or ignored. They need not exist yet."""
        self.ask_ahead(files)
        return set(filter(self.excludes, files))

    def ask_ahead(self, files: Collection[str]) -> None:
        """Ask git about all `files` in one call, so that `excludes` finds the answers cached."""
        ruled = (path for path in files if self._has_rules(path.rpartition("/")[0]))
        if new := [path for path in ruled if path not in self._outermost.included]:
            folders = {folder for path in new for folder in parents_of(path)}
            # git refuses a path beyond a symlink, and listing the folders on the way finds the symlinks.
            for folder in folders:
                self._tree.entries(folder)
            self._ask_git([*((folder, True) for folder in folders), *((path, False) for path in new)])

    def treats_alike(self, folder: str, sibling: str) -> bool:
        """Whether the rules above `folder` would ignore the same files if it were called `sibling`."""
        tree = self._tree
        inside = [(path, kind == "folder" and path not in tree.links) for path, kind in tree.walk(folder)]
        here = [(folder, True), *inside]
        there = [(sibling + path[len(folder) :], is_folder) for path, is_folder in here]
        if not self._has_rules(folder.rpartition("/")[0]):
            return True
        old, new = (
            self._outermost.matches([_as_asked(*place) for place in side]).values() for side in (here, there)
        )
        # The folder's own .gitignore files move with it.
        return all(
            was.is_ignored == now.is_ignored or f"/{folder}/" in f"/{was.source}"
            for was, now in zip(old, new, strict=True)
        )

    def _ignores(self, path: str, is_folder: bool) -> bool:
        """Whether `path`, or a folder above it, is ignored."""
        if not path or self._is_surely_included(path):
            return False
        key, parent = (path, is_folder), path.rpartition("/")[0]
        if key not in self._verdicts:
            self._verdicts[key] = self._ignores(parent, True) or self._own_verdict(parent, path, is_folder)
        return self._verdicts[key]

    def _own_verdict(self, parent: str, path: str, is_folder: bool) -> bool:
        """Whether `path` itself is ignored, given that its folder `parent` is not."""
        tree, above = self._tree, parents_of(path)
        # Listing the folders on the way records the symlinks among them.
        tree.entries(parent)
        if tree.links and not tree.links.isdisjoint(above):
            real = tree.target(path)
            return real is not None and real != path and self._ignores(real, is_folder)
        # A submodule, or a clone that lies in the tree, has rules of its own besides.
        for top in self._nested_repositories(path):
            inner, name = self._worktree_at(top), relative_path(top, path)
            asked = _as_asked(name, is_folder)
            if inner and name not in inner.included and inner.matches([asked])[asked].is_ignored:
                return True
        if not self._has_rules(parent):
            return False
        # One question for the whole folder, since its other files are asked about next.
        siblings = [(join(parent, name), kind == "folder") for name, kind in tree.entries(parent).items()]
        self._ask_git([(path, is_folder), *siblings])
        return self._git_verdicts[path, is_folder]

    def _is_surely_included(self, path: str) -> bool:
        """A quick answer for most paths, so that they need no question of their own."""
        parent = path.rpartition("/")[0]
        if self._has_rules(parent):
            return path in self._outermost.included
        return self._tree.links.isdisjoint(parents_of(path)) and not self._nested_repositories(path)

    def _has_rules(self, folder: str) -> bool:
        """Whether the tree is in a repository, or a .gitignore lies on the way to `folder`."""
        if self.worktree or not self.asks_git:
            return self.worktree is not None
        if folder not in self._has_gitignore:
            has_own = self._tree.entries(folder).get(GITIGNORE) == "file"
            if has_own:
                # git would silently find no rule in a file that was saved as UTF-16. This raises.
                self._tree.read_text(join(folder, GITIGNORE))
            parent = folder.rpartition("/")[0]
            self._has_gitignore[folder] = has_own or (bool(folder) and self._has_rules(parent))
        return self._has_gitignore[folder]

    def _nested_repositories(self, path: str) -> list[str]:
        """The submodules and clones that `path` lies in, outermost first."""
        return [folder for folder in parents_of(path) if ".git" in self._tree.entries(folder)]

    @cached_property
    def _outermost(self) -> Worktree:
        return self.worktree or Worktree(self._tree.root, in_repository=False)

    def _ask_git(self, paths: list[tuple[str, bool]]) -> None:
        """Ask git about each (path, is_folder) that has no answer yet, and cache the answers."""
        worktree, links = self._outermost, self._tree.links
        unknown = {
            _as_asked(path, is_folder and path not in links): (path, is_folder)
            for path, is_folder in reversed(paths)
            if path not in worktree.included
            and (path, is_folder) not in self._git_verdicts
            and links.isdisjoint(parents_of(path))
        }
        for asked, match in worktree.matches(unknown).items():
            self._git_verdicts[unknown[asked]] = match.is_ignored

    def _worktree_at(self, folder: str) -> Worktree | None:
        if not self.asks_git:
            return None
        if folder not in self._worktrees:
            self._worktrees[folder] = _open_worktree(Path(self._tree.absolute(folder)))
        return self._worktrees[folder]


def _open_worktree(folder: Path) -> Worktree | None:
    """The worktree at `folder`, or None if git fails, or no repository includes anything there."""
    top = repository_of(folder)
    if not top:
        return None
    try:
        worktree = Worktree(str(folder))
        # A repository that ignores the whole tree, such as one of dotfiles, has no say inside it.
        return worktree if top == folder or worktree.included else None
    except GitError:
        return None


def _as_asked(path: str, is_folder: bool) -> str:
    """`path` as `git check-ignore` takes it, with a final slash for a folder."""
    return f"{path}/" if is_folder else path
