"""Which of a project's files its ignore rules keep out of a plugin.

Many projects ignore all of .claude/, or all their skills, just to keep them out of that repository. Such a
rule does not count, unless it is the start of an allow-list. git reads no further once a folder is ignored, so
it is asked about copies of the rules from which those are struck out.
"""

import os
from pathlib import Path

from defer_tools_cli.system.files import BOM, encode, read_text
from defer_tools_cli.system.paths import contains_path, join, parents_of
from defer_tools_cli.vcs.ignore_rules import GITIGNORE, PERSONAL_RULES, Match, matches_under
from defer_tools_cli.vcs.worktree import Worktree

# Only a rule that matches every name in a folder matches this one.
_ANY_NAME = "\x01"


class IgnoredFiles:
    """The ignore rules of the repository, or plain folder, at `top`.

    `collections` are .claude/ and its folders of components, and `components` the files that define those.
    """

    def __init__(
        self, top: Path, worktree: Worktree | None, collections: list[Path], components: list[Path]
    ) -> None:
        self._top = top
        personal = map(Path, worktree.personal_ignore_files() if worktree else [])
        # The lines of each file of rules that has been read.
        self._rules = {PERSONAL_RULES: [line for file in personal for line in _lines_of(file)]}
        self._is_ignored: dict[str, bool] = {}
        # An allow-list may also let through only a README, or a folder of rules.
        others = [file for folder in collections for depth in ("*", "*/*") for file in folder.glob(depth)]
        files = [
            *components,
            *(file for file in others if os.path.isfile(file) and not file.name.startswith(".")),
        ]
        self._strike_out_wholesale_rules(self._below_top(collections), self._below_top(files))

    def ignored_place(self, file: Path) -> Path | None:
        """`file` or the outermost folder above it that is ignored, if there is one."""
        path = file.relative_to(self._top).as_posix()
        places = [*parents_of(path), path]
        if path not in self._is_ignored:
            # One question for the whole folder, since its other files are asked about next.
            siblings = self._below_top([sibling for sibling in file.parent.iterdir() if not sibling.is_dir()])
            answers = self._ask(list({*places, *siblings}))
            self._is_ignored |= {place: match.is_ignored for place, match in answers.items()}
        return next((self._top / place for place in places if self._is_ignored[place]), None)

    def _strike_out_wholesale_rules(self, collections: list[str], files: list[str]) -> None:
        allow_lists: set[Match] = set()
        for folder in sorted(collections):
            anything = join(folder, _ANY_NAME)
            inside = [path for path in files if contains_path(folder, path)]
            while True:
                answers = self._ask([anything, *inside])
                rule = answers[anything]
                if not all(answers[path].is_ignored for path in inside):
                    allow_lists.add(rule)
                if not rule.is_ignored or rule in allow_lists:
                    break
                self._rules[rule.source][rule.line - 1] = ""

    def _ask(self, paths: list[str]) -> dict[str, Match]:
        folders = {folder for path in paths for folder in ("", *parents_of(path))}
        files = [join(folder, GITIGNORE) for folder in folders]
        self._rules |= {file: _lines_of(self._top / file) for file in files if file not in self._rules}
        rules = {file: "\n".join(self._rules[file]) for file in (PERSONAL_RULES, *files) if self._rules[file]}
        return matches_under({file: encode(text) for file, text in rules.items()}, paths)

    def _below_top(self, places: list[Path]) -> list[str]:
        """The paths from the top of those `places` that are at or below it."""
        return [
            "/".join(place.relative_to(self._top).parts)
            for place in places
            if place.is_relative_to(self._top)
        ]


def _lines_of(file: Path) -> list[str]:
    return read_text(file).removeprefix(BOM).split("\n") if os.path.isfile(file) else []
