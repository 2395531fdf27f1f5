"""Files that are here, but would not reach a user who installs from git."""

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


def check_shipping(checker: Checker, folder: str, is_lone: bool) -> None:
    """Check that the files of the plugin in `folder` survive an install from git.

    It must run after the plugin's other checks, which record the files that the plugin needs.
    """
    tree = checker.tree
    try:
        for path, kind in [(folder, tree.kind(folder) or "folder"), *tree.walk(folder)]:
            if path in tree.unreadable:
                message = f"The folder cannot be read ({tree.unreadable[path]})."
                checker.at_path(FILE_UNREADABLE, path, message)
            elif kind == "special" or path in tree.links:
                _check_irregular(checker, folder, path, kind, is_lone)
        _check_ignored(checker, folder)
    except UnreadableError as error:
        checker.at_path(FILE_UNREADABLE, ".gitignore", error.cause)


def _check_irregular(checker: Checker, folder: str, path: str, kind: EntryType, is_lone: bool) -> None:
    """Report a symlink or special file that an install would drop or copy."""
    first, _, rest = relative_path(folder, path).partition("/")
    is_needed = any(contains_path(path, needed) for needed in checker.needed)
    is_component = is_needed or (first in _COMPONENT_FOLDERS and "/" not in rest and "." not in rest)
    target = checker.tree.target(path)
    if not is_component and IgnoreRules.of(checker.tree).excludes(path):
        return
    if kind == "special":
        if not is_needed:
            checker.at_path(FILE_DROPPED, path, "This is not a regular file.")
    elif kind == "dangling":
        rule = LINK_BROKEN if is_component else FILE_DROPPED
        checker.at_path(rule, path, "The symlink points to nothing, or is circular.")
    elif kind == "folder" and checker.tree.loops(path):
        checker.at_path(FILE_DROPPED, path, "The symlink points to a folder that holds it.")
    elif target is None:
        # Around a lone plugin there may be a marketplace that holds the target.
        rule = LINK_BROKEN if is_component and not is_lone else FILE_DROPPED
        message = f"The symlink points out of the {'plugin' if is_lone else 'marketplace'}."
        checker.at_path(rule, path, message)
    elif path != folder and not contains_path(folder, target):
        checker.at_path(LINK_COPIED, path, f"The symlink points to {target}, outside the plugin.")


def _check_ignored(checker: Checker, folder: str) -> None:
    """Report the plugin's folder, or files that it needs, if they are ignored or git has no files for them."""
    rules = IgnoreRules.of(checker.tree)
    is_all_ignored = folder and rules.excludes(folder, True)
    ignored = [folder] if is_all_ignored else sorted(filter(rules.excludes, checker.needed))
    for path in ignored:
        tracked = rules.worktree.modes if rules.worktree else {}
        rule = FILE_NOT_SERVED if any(contains_path(path, file) for file in tracked) else FILE_IGNORED
        checker.at_path(rule, path, "The plugin needs this, and it is ignored.")
    if rules.worktree:
        for path in (folder, *checker.needed):
            if link := Delivery.of(checker.tree).bare_gitlink(path):
                checker.at_path(FOLDER_GITLINK, link, "git has only a commit's id for this folder.")
