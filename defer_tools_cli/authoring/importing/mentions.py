"""Where text names a path in the project, and which of those paths it starts."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from defer_tools_cli.authoring.importing.project import Project, is_own
from defer_tools_cli.claude_code.script_starts import script_starts
from defer_tools_cli.formats.shell import Command, literal_word, read_script
from defer_tools_cli.marketplace import locate
from defer_tools_cli.system.paths import normalized

_PROJECT = r"""\$CLAUDE_PROJECT_DIR|\$\{CLAUDE_PROJECT_DIR(?::-[^}]*)?\}|\$\{?PWD\}?|\$\(git rev-parse --show-toplevel\)"""
_HOME = r"~|\$HOME|\$\{HOME\}"
# What comes after one of these is the folder in which a program starts.
_ENTERING = ("cd", "pushd", "--directory", "--project", "--cwd", "--prefix")
# A text for Claude to read. Other files that `cat` reads, such as package.json, are each project's own.
_GUIDE = re.compile(r".+/.+\.(?:md|txt)")

# What comes before a file that a shell command writes to.
WRITING = r"""(?:(?<![-=])>>? ?|\btee (?:-a |--append )?)["']?"""


class Mentions:
    """Finds the project's paths in commands and text, however the project's root is written."""

    def __init__(self, project: Project) -> None:
        self._project = project
        is_home = project.root == locate.real(Path.home())
        roots = "|".join([_PROJECT, re.escape(project.root.as_posix()), *([_HOME] if is_home else [])])
        # The project's root, perhaps quoted or left implicit, then a path from there.
        self.pattern = re.compile(
            rf"""(?:"(?:{roots})"/|(?:{roots})/|(?<![\w./$}}~-])(?:\./)?)(?P<path>[\w.][\w.+-]*(?:/[\w.+@-]+)*(?<!\.))"""
        )

    def in_shell(self, text: str) -> list[Command]:
        """The commands in shell code, with every project path made relative to the project's root."""
        return read_script(self._bare(text)).all_commands

    def in_arguments(self, words: list[str]) -> list[Command]:
        """The command that a program and its arguments make, with project paths made relative likewise."""
        return [Command([literal_word(self._bare(word)) for word in words])]

    def started_by(self, commands: list[Command], is_server: bool = False) -> set[str]:
        """The project's scripts that `commands` run, and the folders that they start in."""
        # A hook that enters a folder outside .claude/ mostly works on the project, so that folder does not
        # count.
        scripts = {
            path
            for start in script_starts(commands)
            if self._project.file(path := normalized(start.script.text) or "")
            and (start.reader != "cat" or _GUIDE.fullmatch(path))
        }
        folders = {path for path in self._after(_ENTERING, commands) if is_server or is_own(path)}
        return (scripts | folders) - {"", ".claude"}

    def run_in_place(self, commands: list[Command]) -> list[str]:
        """The project's folders and Python modules that `commands` need in their current place."""
        modules = (name.replace(".", "/") for name in self._after(("-m",), commands))
        paths = [*self._after(_ENTERING, commands), *(path + end for path in modules for end in (".py", ""))]
        return [path for path in paths if path and self._project.tree.kind(path)]

    def _bare(self, text: str) -> str:
        """`text` with the project's root stripped from each path."""
        return self.pattern.sub(lambda match: match["path"], text)

    @staticmethod
    def _after(leads: tuple[str, ...], commands: list[Command]) -> Iterator[str]:
        """The paths in `commands` that directly follow one of the words `leads`."""
        for command in commands:
            words = [part for word in command.words for part in word.text.split("=", 1)]
            yield from (normalized(word) or "" for before, word in pairwise(words) if before in leads)
