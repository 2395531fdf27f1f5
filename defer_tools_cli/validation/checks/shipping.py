"""Files that are here, but would not reach a user who installs from git."""

from functools import cached_property

from defer_tools_cli.components.file_kind import MarkdownKind
from defer_tools_cli.components.json_kind import JsonKind
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.system.paths import contains_path, relative_path
from defer_tools_cli.system.tree import EntryType
from defer_tools_cli.validation.checker import Checker

_COMPONENT_FOLDERS = {
    ".claude-plugin",
    *(kind.top_level_place() for kind in KINDS if issubclass(kind, MarkdownKind | JsonKind)),
}


class Shipping:
    """Runs after a plugin's other checks, which tell what it needs."""

    def __init__(self, checker: Checker, is_lone: bool) -> None:
        self._checker, self._tree, self._is_lone = checker, checker.tree, is_lone
        self._oddities: dict[str, list[tuple[str, EntryType]]] = {}

    def check(self, folder: str) -> None:
        if folder not in self._oddities:
            everything = [(folder, self._tree.kind(folder) or "folder"), *self._tree.walk(folder)]
            self._oddities[folder] = [
                (path, kind)
                for path, kind in everything
                if kind == "special" or path in self._tree.links or path in self._tree.unreadable
            ]
        try:
            for path, kind in self._oddities[folder]:
                self._check_oddity(folder, path, kind)
            self._check_ignored(folder)
        except UnreadableError as error:
            self._checker.at_path("file-unreadable", ".gitignore", error.cause)

    def _check_oddity(self, folder: str, path: str, kind: EntryType) -> None:
        checker = self._checker
        if path in self._tree.unreadable:
            checker.at_path(
                "file-unreadable", path, f"The folder cannot be read ({self._tree.unreadable[path]})."
            )
            return
        first, _, rest = relative_path(folder, path).partition("/")
        is_needed = any(contains_path(path, needed) for needed in checker.needed)
        is_component = is_needed or (first in _COMPONENT_FOLDERS and "/" not in rest and "." not in rest)
        target = self._tree.target(path)
        if not is_component and self._rules.excludes(path):
            return
        if kind == "special":
            if not is_needed:
                checker.at_path("file-dropped", path, "This is not a regular file.")
        elif kind == "dangling":
            rule = "link-broken" if is_component else "file-dropped"
            checker.at_path(rule, path, "The link leads to nothing, or runs in a circle.")
        elif kind == "folder" and self._tree.loops(path):
            checker.at_path("file-dropped", path, "The link leads to a folder that holds it.")
        elif target is None:
            # Around a lone plugin there may be a marketplace that holds the target.
            rule = "link-broken" if is_component and not self._is_lone else "file-dropped"
            checker.at_path(
                rule, path, f"The link leads out of the {'plugin' if self._is_lone else 'marketplace'}."
            )
        elif path != folder and not contains_path(folder, target):
            checker.at_path("link-copied", path, f"The link leads to {target}, outside the plugin.")

    def _check_ignored(self, folder: str) -> None:
        whole = folder and self._rules.excludes(folder, True)
        for path in [folder] if whole else sorted(filter(self._rules.excludes, self._checker.needed)):
            if any(contains_path(path, tracked) for tracked in self._tracked_although_ignored):
                self._checker.at_path("file-not-served", path, "The plugin needs this, and it is ignored.")
            else:
                self._checker.at_path("file-ignored", path, "The plugin needs this, and it is ignored.")

    @cached_property
    def _rules(self) -> IgnoreRules:
        return IgnoreRules(self._tree)

    @cached_property
    def _tracked_although_ignored(self) -> list[str]:
        from defer_tools_cli.vcs import git

        arguments = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard", "--exclude=.env*")
        return (git.ask(*arguments, cwd=self._tree.root) or "").split("\0")
