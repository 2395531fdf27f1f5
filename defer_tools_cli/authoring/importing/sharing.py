"""Which of a project's files are meant to be shared, and why the others stay behind."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.audit.files import is_script_name
from defer_tools_cli.authoring.importing.project import OWN_FOLDER, SETTINGS, Project, own_path
from defer_tools_cli.claude_code.names import words
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.marketplace.private_files import why_private
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import DiskFile
from defer_tools_cli.system.files import BOM, encode, read_text
from defer_tools_cli.system.paths import contains_path, join, parents_of
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.vcs.ignore_rules import GITIGNORE, PERSONAL_RULES, Match, matches_under
from defer_tools_cli.vcs.repository import repository_of
from defer_tools_cli.vcs.worktree import Worktree

# People write these. Any other file may be a program's output, and counts as data.
_TEXT = words(
    ".md .mdx .rst .yaml .yml .toml .ini .cfg .conf .html .css .svg .tex .j2 .jinja .tmpl .template .xsd"
)
_CODE = words(".sql .jq .awk .sed .go .rs .java .kt .swift .c .h .cpp .cs .r .lock .mod .sum")
_PACKAGE_FILE = re.compile(
    r"(?:package(?:-lock)?|tsconfig.*|deno)\.json|requirements.*\.txt|Dockerfile|LICENSE.*|\.gitignore"
)
# A hook's rules and settings come as these too, so they are taken if git tracks them.
_SETTINGS_OR_DATA = (".json", ".txt")
_COMPONENT_FOLDERS = {own_path(kind.top_level_place()) for kind in KINDS if kind.default_place}
# Only a rule that matches every name in a folder matches this one.
_ANY_NAME = "\x01"


class Reason(NamedTuple):
    """Why a file stays behind. `path` is that file, or the folder above it that the reason is about."""

    path: str
    why: str


class IgnoredFiles:
    """The ignore rules of the repository, or plain folder, at `top`.

    Many projects ignore all of .claude/, or all their skills, just to keep them out of that repository. Such
    a rule does not count, unless it is the start of an allow-list. git reads no further once a folder is
    ignored, so it is asked about copies of the rules from which those are struck out.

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
        while True:
            answers = self._ask([*(join(folder, _ANY_NAME) for folder in collections), *files])
            let_through = [path for path in files if not answers[path].is_ignored]
            rules = {folder: answers[join(folder, _ANY_NAME)] for folder in collections}
            allow_lists = {
                rule
                for folder, rule in rules.items()
                if any(contains_path(folder, path) for path in let_through)
            }
            wholesale = {rule for rule in rules.values() if rule.is_ignored} - allow_lists
            if not wholesale:
                return
            for rule in wholesale:
                self._rules[rule.source][rule.line - 1] = ""

    def _ask(self, paths: list[str]) -> dict[str, Match]:
        folders = {folder for path in paths for folder in ("", *parents_of(path))}
        files = [join(folder, GITIGNORE) for folder in folders]
        self._rules |= {file: _lines_of(self._top / file) for file in files if file not in self._rules}
        rules = {file: "\n".join(self._rules[file]) for file in (PERSONAL_RULES, *files) if self._rules[file]}
        return matches_under({file: encode(text) for file, text in rules.items()}, paths)

    def _below_top(self, places: list[Path]) -> list[str]:
        """The paths from the top of those `places` that are at or below it."""
        inside = (place for place in places if place.is_relative_to(self._top))
        return ["/".join(place.relative_to(self._top).parts) for place in inside]


class Sharing:
    """Decides which files of `project` stay behind, by stricter rules than those for a plugin's own folder.

    `included` are the paths that the user asked for, and `component_files` those that define its components.
    """

    def __init__(self, project: Project, included: Sequence[str], component_files: Sequence[str]) -> None:
        self.project = project
        self.included = [project.path_of(given) for given in included]
        self._component_files = [*component_files, SETTINGS]
        self._repositories: dict[Path, IgnoreRules] = {}
        self._ignored: dict[Path, IgnoredFiles] = {}

    def reason_against(
        self, path: str, component_file: str, is_for_a_program: bool = False, is_started: bool = False
    ) -> Reason | None:
        """Why the file `path`, which a component needs, stays behind, or None if it is taken.

        `is_for_a_program` means that a hook or server names it, and `is_started` that it runs or prints it.
        """
        if any(contains_path(included, path) for included in self.included):
            return None
        if reason := self._reason_by_place(path, component_file):
            return reason
        if self._is_code(path):
            return None
        suffix, is_tracked = Path(path).suffix.lower(), self._is_tracked(path)
        is_text = suffix in _TEXT or (suffix == ".txt" and (is_started or not is_for_a_program))
        if is_for_a_program and not is_text and not (suffix in _SETTINGS_OR_DATA and is_tracked):
            return Reason(path, "data that only a hook or server names")
        # A hook can record prompts in a file of any kind.
        if (is_for_a_program or not is_text) and not is_tracked and self._is_tracked(component_file):
            return Reason(path, "data that git does not track")
        return None

    def _reason_by_place(self, path: str, component_file: str) -> Reason | None:
        """Why a file stays behind, judged by where it seems to be and by where symlinks lead."""
        seen, real = self.project.on_disk(path), self._real(path)
        if private := why_private(path, lambda: DiskFile(real)):
            return Reason(private[0], f"private: {private[1]}")
        if ignored := self._ignored_files(self.project.root).ignored_place(seen):
            return Reason(self.project.path_at(ignored), "an ignore rule names it")
        if real == seen:
            return None
        home = next(filter(real.is_relative_to, self._homes(component_file)), None)
        if not home:
            return Reason(path, "a link that leads out of the project")
        # Claude Code's own files are known by their place in its folder.
        inside = real.relative_to(home).as_posix()
        name = own_path(inside) if home == self._real(OWN_FOLDER) else inside
        if private := why_private(name, lambda: DiskFile(real)):
            return Reason(path, f"a link to a private file: {private[1]}")
        if self._ignored_files(real.parent, otherwise=home).ignored_place(real):
            return Reason(path, "a link to a file that an ignore rule names")
        return None

    def _homes(self, component_file: str) -> list[Path]:
        """The folders that a component's symlinks may lead into."""
        # Claude Code's folder, a folder of components or a single one may be kept in a repository of dotfiles.
        homes = [self._real(OWN_FOLDER), *map(self._real, sorted(_COMPONENT_FOLDERS))]
        # Around ~/.claude lies everything that the user has.
        if self.project.root != locate.real(Path.home()):
            homes.append(self.project.root)
        return [*homes, self._real(component_file).parent]

    def _ignored_files(self, folder: Path, otherwise: Path | None = None) -> IgnoredFiles:
        """The rules of the repository that `folder` is in. Without one, they start at `otherwise`, or there."""
        top = repository_of(folder) or otherwise or folder
        if top not in self._ignored:
            self._ignored[top] = IgnoredFiles(
                top,
                self._rules_at(top).worktree if repository_of(top) else None,
                collections=self._seen_and_real([OWN_FOLDER, *_COMPONENT_FOLDERS]),
                components=self._seen_and_real(self._component_files),
            )
        return self._ignored[top]

    def _seen_and_real(self, paths: list[str]) -> list[Path]:
        return list({*map(self.project.on_disk, paths), *map(self._real, paths)})

    def _real(self, path: str) -> Path:
        return locate.real(self.project.on_disk(path))

    def _is_code(self, path: str) -> bool:
        name, file = path.rpartition("/")[2], self.project.file(path)
        suffix = Path(name).suffix.lower()
        is_program = file is not None and (file.head(2) == b"#!" or (file.executable and not suffix))
        return is_program or suffix in _CODE or is_script_name(name) or bool(_PACKAGE_FILE.fullmatch(name))

    def _is_tracked(self, path: str) -> bool:
        real = self._real(path)
        top = repository_of(real.parent)
        return top is not None and self._rules_at(top).tracks(real.relative_to(top).as_posix())

    def _rules_at(self, top: Path) -> IgnoreRules:
        """What git ignores and tracks in the repository at `top`."""
        if top not in self._repositories:
            self._repositories[top] = IgnoreRules(Tree(str(top)))
        if not self._repositories[top].worktree:
            raise DtmError(
                f"git cannot read the repository at {top}, so dtm cannot tell which files are shared.",
                "`git status` there shows the cause.",
            )
        return self._repositories[top]


def _lines_of(file: Path) -> list[str]:
    return read_text(file).removeprefix(BOM).split("\n") if os.path.isfile(file) else []
