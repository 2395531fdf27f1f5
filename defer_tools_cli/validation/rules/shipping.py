"""Files that are here, but would not reach a user who installs from git."""

from functools import cached_property

from defer_tools_cli.components.file_kinds import MarkdownKind
from defer_tools_cli.components.json_kinds import JsonKind
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.marketplace.delivery import Delivery
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.system.paths import contains_path, relative_path
from defer_tools_cli.system.tree import EntryType
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Group, Rule
from defer_tools_cli.validation.rules.files import FILE_UNREADABLE

LINK_BROKEN = Rule(
    "link-broken",
    "error",
    Group.FILES,
    finds="A component that is a dangling symlink, or a symlink out of the marketplace.",
    effect="It is dropped silently on install.",
    fix="Put the real files there.",
)
FILE_DROPPED = Rule(
    "file-dropped",
    "warning",
    Group.FILES,
    finds="A dangling symlink, a symlink out of the marketplace or a special file, where it is not a component.",
    effect="It is missing from an installed copy.",
    fix="Put the real file there, or remove it.",
)
LINK_COPIED = Rule(
    "link-copied",
    "note",
    Group.FILES,
    finds="A symlink to elsewhere in the marketplace.",
    effect="An install from git replaces it with a copy.",
    fix="Nothing, if that is intended.",
)
FILE_IGNORED = Rule(
    "file-ignored",
    "error",
    Group.FILES,
    finds="A file that the plugin needs, which git ignores and does not track.",
    effect="It works from this folder, and is missing when installed from git.",
    fix="Take it out of the rule that `git check-ignore -v FILE` names.",
)
FILE_NOT_SERVED = Rule(
    "file-not-served",
    "warning",
    Group.FILES,
    finds="A file that the plugin needs, which git tracks although it is ignored or private.",
    effect="`dtm serve-marketplace` and `dtm add` leave it out.",
    fix="Take it out of .gitignore.",
)


FOLDER_GITLINK = Rule(
    "folder-gitlink",
    "error",
    Group.FILES,
    finds="A plugin's folder, or a needed one, that git holds as a nested repository with no .gitmodules entry.",
    effect="It is empty when installed from git.",
    fix="Run `git rm --cached` on it, move its .git away and add its files, or make it a submodule.",
)

_COMPONENT_FOLDERS = {
    ".claude-plugin",
    *(kind.top_level_place() for kind in KINDS if issubclass(kind, MarkdownKind | JsonKind)),
}


class Shipping:
    """Checks that a plugin's files survive an install from git.

    It must run after the plugin's other checks, which record the files that the plugin needs.
    """

    def __init__(self, checker: Checker, is_lone: bool) -> None:
        self._checker, self._tree, self._is_lone = checker, checker.tree, is_lone

    def check(self, folder: str) -> None:
        tree = self._tree
        try:
            for path, kind in [(folder, tree.kind(folder) or "folder"), *tree.walk(folder)]:
                if kind == "special" or path in tree.links or path in tree.unreadable:
                    self._check_irregular(folder, path, kind)
            self._check_ignored(folder)
            if self._rules.worktree:
                for link in filter(
                    None, map(Delivery.of(self._tree).bare_gitlink, [folder, *self._checker.needed])
                ):
                    self._checker.at_path(FOLDER_GITLINK, link, "git has only a commit's id for this folder.")
        except UnreadableError as error:
            self._checker.at_path(FILE_UNREADABLE, ".gitignore", error.cause)

    def _check_irregular(self, folder: str, path: str, kind: EntryType) -> None:
        """Report a symlink, special file or unreadable folder that an install would drop or copy."""
        checker = self._checker
        if path in self._tree.unreadable:
            checker.at_path(
                FILE_UNREADABLE, path, f"The folder cannot be read ({self._tree.unreadable[path]})."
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
                checker.at_path(FILE_DROPPED, path, "This is not a regular file.")
        elif kind == "dangling":
            rule = LINK_BROKEN if is_component else FILE_DROPPED
            checker.at_path(rule, path, "The symlink points to nothing, or is circular.")
        elif kind == "folder" and self._tree.loops(path):
            checker.at_path(FILE_DROPPED, path, "The symlink points to a folder that holds it.")
        elif target is None:
            # Around a lone plugin there may be a marketplace that holds the target.
            rule = LINK_BROKEN if is_component and not self._is_lone else FILE_DROPPED
            checker.at_path(
                rule, path, f"The symlink points out of the {'plugin' if self._is_lone else 'marketplace'}."
            )
        elif path != folder and not contains_path(folder, target):
            checker.at_path(LINK_COPIED, path, f"The symlink points to {target}, outside the plugin.")

    def _check_ignored(self, folder: str) -> None:
        """Report the plugin's folder, or files that it needs, if they are ignored."""
        whole = folder and self._rules.excludes(folder, True)
        for path in [folder] if whole else sorted(filter(self._rules.excludes, self._checker.needed)):
            tracked = self._rules.worktree.modes if self._rules.worktree else {}
            rule = FILE_NOT_SERVED if any(contains_path(path, file) for file in tracked) else FILE_IGNORED
            self._checker.at_path(rule, path, "The plugin needs this, and it is ignored.")

    @cached_property
    def _rules(self) -> IgnoreRules:
        return IgnoreRules.of(self._tree)
