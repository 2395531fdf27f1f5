"""Which of a project's files are meant to be shared, and why the others stay behind."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.audit.files import is_script_name
from defer_tools_cli.authoring.importing.project import Project, own_path
from defer_tools_cli.claude_code.names import words
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.formats.gitignore import Pattern, parse_patterns, verdict_of
from defer_tools_cli.formats.secrets import is_credentials_file
from defer_tools_cli.marketplace.ignore import is_private
from defer_tools_cli.system.files import read_text
from defer_tools_cli.system.paths import contains_path, parents_of
from defer_tools_cli.vcs.repository import repository_of
from defer_tools_cli.vcs.worktree import Worktree

_LOCAL = re.compile(
    r".*\.local(?:\..*)?|agent-memory-local|.*\.log(?:\.[0-9]+)?|logs|\..*_history|history\.jsonl",
    re.IGNORECASE,
)
_SIGN_IN = re.compile(
    r"\.?(?:(?:.*[-_.])?(?:token|credentials?|secrets?|cookies|oauth)|auth|client_secret.*|service[-_]?account.*"
    r"|storage[-_]?state)(?:\.(?:json|pickle|txt|ya?ml|toml|ini))?"
    r"|\.(?:npmrc|pypirc|ssh|aws|envrc)|id_(?:rsa|dsa|ecdsa|ed25519)|.*\.(?:p12|pfx|key|keystore|kdbx)",
    re.IGNORECASE,
)
# What Claude Code itself keeps in its folder.
_CLAUDE_CODES_OWN = re.compile(
    r"\.claude/(?:settings[\w.]*\.json|\.claude\.json.*|history\.jsonl|defer-tools[\w.]*\.json"
    r"|projects|todos|plugins|sessions|session-env|shell-snapshots|file-history|debug|backups|worktrees|plans)"
)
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


class Reason(NamedTuple):
    """Why a file stays behind. `path` is that file, or the folder above it that the reason is about."""

    path: str
    why: str


class Sharing:
    """Decides which files of `project` stay behind. `included` are the paths that the user asked for."""

    def __init__(self, project: Project, included: Sequence[str]) -> None:
        self.project = project
        self.included = [project.path_of(given) for given in included]
        self._worktrees: dict[Path, Worktree] = {}
        self._rules: dict[Path, list[Pattern]] = {}

    def reason_against(
        self, path: str, component_file: str, is_for_a_program: bool = False, is_started: bool = False
    ) -> Reason | None:
        """Why the file `path`, which a component needs, stays behind, or None if it is taken.

        `is_for_a_program` means that a hook or server names it, and `is_started` that it runs or prints it.
        """
        if any(contains_path(included, path) for included in self.included):
            return None
        for place in (*parents_of(path), path):
            if why := self._why_by_name(place, is_folder=place != path):
                return Reason(place, why)
            if place not in (".claude", *_COMPONENT_FOLDERS) and self._is_ignored(
                place, is_folder=place != path
            ):
                return Reason(place, "an ignore rule names it")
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

    def _why_by_name(self, path: str, is_folder: bool) -> str | None:
        # A symlink must not bring in a private file under another name.
        names = {path.rpartition("/")[2], os.path.basename(os.path.realpath(self.project.on_disk(path)))}
        # A folder called logs or auth may be a whole skill.
        if is_folder and path.rpartition("/")[0] in _COMPONENT_FOLDERS - {own_path("hooks")}:
            return None
        if _CLAUDE_CODES_OWN.fullmatch(path) or any(_LOCAL.fullmatch(name) for name in names):
            return "private: local by its name"
        signs = (name for name in names if not is_folder or name.startswith("."))
        if self._holds_a_sign_in(path) or any(
            is_private(name) or is_credentials_file(name) or _SIGN_IN.fullmatch(name) for name in signs
        ):
            return "private: a sign-in by its name"
        return None

    def _is_code(self, path: str) -> bool:
        name, file = path.rpartition("/")[2], self.project.file(path)
        suffix = Path(name).suffix.lower()
        is_program = file is not None and (file.head(2) == b"#!" or (file.executable and not suffix))
        return is_program or suffix in _CODE or is_script_name(name) or bool(_PACKAGE_FILE.fullmatch(name))

    def _holds_a_sign_in(self, path: str) -> bool:
        """Whether a file with a name such as tokens.json, which may hold a design's colours, holds a sign-in."""
        file = self.project.file(path) if re.search(r"(?:tokens|sessions?)\.json$", path) else None
        return (
            file is not None
            and re.search(rb"(?i)token\"|cookie|secret|session_?id", file.head(2**16)) is not None
        )

    def _is_tracked(self, path: str) -> bool:
        real = Path(os.path.realpath(self.project.on_disk(path)))
        worktree = self._worktree_of(real.parent)
        return worktree is not None and real.relative_to(worktree.folder).as_posix() in worktree.modes

    def _is_ignored(self, path: str, is_folder: bool) -> bool:
        """Whether a rule names `path`, other than one that ignores all of .claude/ or of one of its kinds."""
        # git cannot be asked: it reads no further once a folder above is ignored.
        place = self.project.on_disk(path)
        files = [
            (folder, folder / ".gitignore") for folder in place.parents if folder.is_relative_to(self._top)
        ]
        files += [(self._top, file) for file in self._personal_ignore_files]
        verdicts = (
            verdict_of(self._rules_in(file, folder), place.relative_to(folder).as_posix(), is_folder)
            for folder, file in files
        )
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def _rules_in(self, file: Path, folder: Path) -> list[Pattern]:
        """The rules in an ignore file whose paths start from `folder`, less those that ignore components wholesale."""
        if file not in self._rules:
            # Only a rule that matches every name there can match this one.
            probes = (self.project.on_disk(f"{top}/\0") for top in (".claude", *_COMPONENT_FOLDERS))
            anything = [
                list(probe.relative_to(folder).parts) for probe in probes if probe.is_relative_to(folder)
            ]
            self._rules[file] = [
                rule
                for rule in parse_patterns(read_text(str(file)) if file.is_file() else "")
                if rule.is_negated or not any(rule.matches(names, is_folder=True) for names in anything)
            ]
        return self._rules[file]

    @cached_property
    def _top(self) -> Path:
        return repository_of(self.project.root) or self.project.root

    @cached_property
    def _personal_ignore_files(self) -> list[Path]:
        worktree = self._worktree_of(self.project.root)
        return [Path(file) for file in reversed(worktree.personal_ignore_files())] if worktree else []

    def _worktree_of(self, folder: Path) -> Worktree | None:
        top = repository_of(folder)
        if top and top not in self._worktrees:
            self._worktrees[top] = Worktree(str(top))
        return self._worktrees[top] if top else None
