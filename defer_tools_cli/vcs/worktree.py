"""Asking git which files of a working folder belong to its repository."""

import os
import re
from bisect import bisect_right
from collections.abc import Collection
from functools import cached_property, partial
from pathlib import Path

from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.ignore_rules import GITIGNORE, Match, check_ignore
from defer_tools_cli.vcs.repository import repository_of


class Worktree:
    """What git knows of the files in `folder`. Raises GitError outside a repository.

    Paths are from `folder`, which may lie below the repository's top. `included` has the files that are not
    ignored, and their folders. Without `in_repository`, the folder counts as a repository that tracks nothing.
    """

    def __init__(self, folder: str, in_repository: bool = True) -> None:
        self.folder, self._in_repository = folder, in_repository
        # The mode of each tracked file, as in the index.
        self.modes: dict[str, str] = {}
        untracked = []
        for line in self._paths("ls-files", "-z", "--stage", "--others", "--exclude-standard"):
            if line[:6].isdigit() and "\t" in line:
                self.modes[line.partition("\t")[2]] = line[:6]
            else:
                untracked.append(line.removesuffix("/"))
        # A .gitignore is shared, and so applies to tracked files too. The user's own rules do not.
        options = ("-z", "--cached", "--ignored", f"--exclude-per-directory={GITIGNORE}")
        hidden = self._paths("ls-files", *options) if self.modes else []
        self.included = (self.modes.keys() - set(hidden)).union(untracked)
        folders = self.included
        while folders := {path.rpartition("/")[0] for path in folders} - self.included:
            self.included = self.included | folders

    def tracked_in(self, folder: str) -> list[str]:
        """The tracked files below `folder`."""
        # "0" is the character after the slash.
        start, end = (bisect_right(self._tracked, folder + mark) for mark in "/0")
        return self._tracked[start:end] if folder else self._tracked

    @cached_property
    def _tracked(self) -> list[str]:
        return sorted(self.modes)

    def matches(self, paths: Collection[str]) -> dict[str, Match]:
        """The ignore rule that decides each path. Paths need not exist, and a folder's ends in a slash."""
        return check_ignore(self._git, paths)

    @cached_property
    def has_executable_bits(self) -> bool:
        return trusts_executable_bits(self.folder)

    @cached_property
    def converts_all(self) -> bool:
        """Whether git changes the line ends of every text file, as it does on Windows."""
        return self._git("config", "--get", "core.autocrlf").strip().lower() in ("true", "input")

    @cached_property
    def converted_to_crlf(self) -> set[str]:
        """The files that have CRLF here, and LF once git has stored them."""
        lines = self._paths("ls-files", "-z", "--eol", "--cached", "--others", "--exclude-standard")
        return {
            path
            for state, _, path in (line.partition("\t") for line in lines)
            if re.match(r"i/(lf)? +w/crlf", state)
            and "-text" not in state
            and (self.converts_all or re.search("text|eol", state))
        }

    def is_submodule(self, path: str) -> bool:
        top, _, prefix = self._git("rev-parse", "--show-toplevel", "--show-prefix").partition("\n")
        declared = self._paths("config", "-z", "--file", f"{top}/.gitmodules", "--get-regexp", r"\.path$")
        return prefix.removesuffix("\n") + path in (setting.partition("\n")[2] for setting in declared)

    def set_executable_bit(self, path: str, has_bit: bool = True, moved_from: str = "") -> None:
        """Set or clear a file's executable bit in git's index, without staging changes to its content.

        A file that is new to git is added. With `moved_from`, the staged content is that of the file's old
        path.
        """
        tracked = moved_from or path
        if tracked not in self.modes:
            change = "--chmod=+x" if has_bit else "--chmod=-x"
            git.run("update-index", "--add", change, "--", path, cwd=self.folder)
            return
        blob = self._git("rev-parse", f":./{tracked}").strip()
        prefix = self._git("rev-parse", "--show-prefix").removesuffix("\n")
        entry = f"{'100755' if has_bit else '100644'},{blob},{prefix}{path}"
        git.run("update-index", "--add", "--cacheinfo", entry, cwd=self.folder)

    def set_executable_bits(self, paths: list[str]) -> None:
        """Set the executable bit in git's index for each of `paths` that git tracks."""
        for path in (path for path in paths if self.modes.get(path) == "100644"):
            self.set_executable_bit(path)

    def files_that_decide(self) -> list[str]:
        """The files that affect what git ignores here, apart from the .gitignore files inside the folder."""
        index = self._git("rev-parse", "--git-path", "index").strip()
        above = [str(parent / GITIGNORE) for parent in Path(self.folder).parents]
        return [os.path.join(self.folder, path) for path in (index, *self.personal_ignore_files(), *above)]

    def personal_ignore_files(self) -> list[str]:
        """The user's own files of ignore rules: the one for every repository, then the one for this."""
        default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
        users = self._git("config", "--path", "--get", "core.excludesFile").strip() or default
        own = self._git("rev-parse", "--git-path", "info/exclude").strip()
        return [os.path.join(self.folder, path) for path in (users, own)]

    def _paths(self, *arguments: str) -> list[str]:
        """Run git and split its NUL-separated output."""
        return self._git(*arguments).split("\0")[:-1]

    def _git(self, *arguments: str, stdin: str | None = None) -> str:
        run = partial(git.run, cwd=self.folder, stdin=stdin, accepted_codes=(0, 1))
        if self._in_repository:
            return run(*git.ANY_OWNER, *arguments)
        with scratch_folder("ignore") as repository:
            git.init_scratch(repository, bare=True)
            return run(f"--git-dir={repository}", "--work-tree=.", *arguments, isolated=True)


def given_crlf(folder: str | Path, paths: Collection[str], isolated: bool = False) -> set[str]:
    """The `paths` that the repository's attributes give CRLF line ends in every clone."""
    # The user's own attributes apply to no one else's clone.
    shared = (*git.ANY_OWNER, "-c", f"core.attributesFile={os.devnull}")
    asked = "".join(f"{path}\0" for path in paths if path)
    command = (*shared, "check-attr", "-z", "--stdin", "eol", "text", "crlf")
    fields = git.run(*command, cwd=folder, stdin=asked, isolated=isolated).split("\0")
    # Each answer is a path, an attribute and its value. `crlf` is the old name of `text`.
    return {
        path
        for path, eol, text, crlf in zip(fields[0::9], fields[2::9], fields[5::9], fields[8::9], strict=False)
        if eol == "crlf" and (crlf if text == "unspecified" else text) != "unset"
    }


def trusts_executable_bits(folder: str | Path) -> bool:
    """Whether git takes executable bits from the disk (core.fileMode). On Windows it does not."""
    return git.ask(*git.ANY_OWNER, "config", "--type=bool", "core.fileMode", cwd=folder) != "false"


def ignore_privately(path: Path) -> None:
    """Keep a personal file out of commits, without changing a shared .gitignore."""
    if not path.exists() or not repository_of(path.parent):
        return
    if git.ask("check-ignore", "--", path.name, cwd=path.parent):
        return
    if exclude := git.ask("rev-parse", "--git-path", "info/exclude", cwd=path.parent):
        (path.parent / exclude).parent.mkdir(exist_ok=True)
        with (path.parent / exclude).open("a", encoding="utf-8") as rules:
            rules.write(f"\n**/{path.parent.name}/{path.name}\n")
