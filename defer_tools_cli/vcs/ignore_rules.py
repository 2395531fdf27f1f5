"""Asking git which ignore rule decides a path, with or without a repository."""

import posixpath
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

from defer_tools_cli.system.blobs import Blob, save_files
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.vcs import git

GITIGNORE = ".gitignore"
# The rules of a repository that are the user's own, and that every .gitignore overrides.
PERSONAL_RULES = ".git/info/exclude"


class Match(NamedTuple):
    """The rule that decides a path, by its file and line. `source` is empty if there is no such rule."""

    is_ignored: bool
    source: str
    line: int


def check_ignore(run_git: Callable[..., str], paths: Collection[str]) -> dict[str, Match]:
    """The rule that decides each path. Paths need not exist, and a folder's ends in a slash."""
    if not paths:
        return {}
    options = ("-z", "--stdin", "--no-index", "--verbose", "--non-matching")
    answer = run_git("check-ignore", *options, stdin="".join(f"./{path}\0" for path in paths))
    fields = answer.split("\0")[:-1]
    return {
        path: Match(bool(source) and not rule.startswith("!"), source, int(line or 0))
        for path, source, line, rule in zip(paths, fields[0::4], fields[1::4], fields[2::4], strict=True)
    }


def matches_under(rule_files: Mapping[str, bytes], paths: Collection[str]) -> dict[str, Match]:
    """Like `check_ignore`, in a repository that has only `rule_files`, by their paths.

    A path is a folder's if another of `paths` lies below it.
    """
    if not any(rule_files.values()):
        return dict.fromkeys(paths, Match(is_ignored=False, source="", line=0))
    with scratch_folder("ignore") as folder:
        git.init_scratch(folder)
        save_files({path: Blob(rules) for path, rules in rule_files.items()}, folder)
        for parent in {posixpath.dirname(path) for path in paths}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        return check_ignore(partial(git.run, cwd=folder, accepted_codes=(0, 1), isolated=True), paths)
