"""Which of the project's files a text needs: those that it names or starts, and a script's neighbours."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from defer_tools_cli.authoring.importing.project import Project, is_own
from defer_tools_cli.claude_code.script_starts import script_starts
from defer_tools_cli.formats.shell import Command, literal_word, read_script
from defer_tools_cli.marketplace import locate
from defer_tools_cli.system.paths import join, normalized, relative_path

_PROJECT = r"""\$CLAUDE_PROJECT_DIR|\$\{CLAUDE_PROJECT_DIR(?::-[^}]*)?\}|\$\{?PWD\}?|\$\(git rev-parse --show-toplevel\)"""
_HOME = r"~|\$HOME|\$\{HOME\}"
# What comes after one of these is the folder in which a program starts.
_ENTERING = ("cd", "pushd", "--directory", "--project", "--cwd", "--prefix")
# A text for Claude to read. Other files that `cat` reads, such as package.json, are each project's own.
_GUIDE = re.compile(r".+/.+\.(?:md|txt)")

# What comes before a file that a shell command writes to.
WRITING = r"""(?:(?<![-=])>>? ?|\btee (?:-a |--append )?)["']?"""
_UPWARD_PATH = re.compile(r"(?<![\w.])(?:\.\./)+[\w.-]*\w(?:/[\w.-]*\w)*")
# As in a loop over checks.d/*.sh.
_PATTERN = re.compile(r"(?<![\w.-])[\w-][\w.-]*/\*[\w.]*")
# Two folders up from a script in .claude/hooks is the project, but from its copy it is not.
_WAY_TO_THE_PROJECT = re.compile(
    r"""\.\./\.\.|["']\.\.["'], *["']\.\.["']|(?:\.parent){3}|\.parents\[[2-9]"""
)
# Node reads this to tell which kind of module a script is.
_NODE_PACKAGE, _NODE_SUFFIXES = "package.json", (".js", ".ts")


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
    def _after(options: tuple[str, ...], commands: list[Command]) -> Iterator[str]:
        """The paths in `commands` that directly follow one of the words `options`."""
        for command in commands:
            words = [part for word in command.words for part in word.text.split("=", 1)]
            yield from (normalized(word) or "" for before, word in pairwise(words) if before in options)


class Neighbours:
    """Finds the files that a project's scripts need."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._by_stem: dict[str, dict[str, list[str]]] = {}

    def of(self, path: str, text: str) -> list[str]:
        """The paths that the script at `path` may need, judging by its `text`. Some may not exist."""
        folder, suffix = posixpath.dirname(path), Path(path).suffix
        upward = [
            normalized(posixpath.normpath(join(folder, mention))) or ""
            for mention in _UPWARD_PATH.findall(text)
        ]
        # Relative paths survive the import only if both files are inside .claude/, or both outside it.
        above = [
            target + ending
            for target in upward
            if is_own(target) == is_own(path)
            for ending in ("", suffix, f"/index{suffix}")
        ]
        package = [join(folder, _NODE_PACKAGE)] if folder and suffix in _NODE_SUFFIXES else []
        kinds = (suffix, ".json") if folder else (suffix,)
        below = [
            file for file in self._named_below(folder, text) if is_own(path) or Path(file).suffix in kinds
        ]
        return [*below, *above, *package]

    def _named_below(self, folder: str, text: str) -> list[str]:
        """The files in and below `folder` that `text` names, as in an import or with a pattern."""
        files = self._files_by_stem(folder)
        words = {*re.findall(r"[\w-]+", text), "__init__", "index"}
        named = [
            file
            for word in sorted(words)
            for file in files.get(word, ())
            if words.issuperset(re.findall(r"[\w-]+", posixpath.splitext(relative_path(folder, file))[0]))
        ]
        for pattern in set(_PATTERN.findall(text.replace('"', ""))):
            inside = self._project.files_in(join(folder, posixpath.dirname(pattern))) if folder else []
            named += [file for file in inside if fnmatchcase(relative_path(folder, file), pattern)]
        return [file for file in named if not file.endswith(".md")]

    def _files_by_stem(self, folder: str) -> dict[str, list[str]]:
        """The files below `folder`, by the first word of their names. At the project's top, only those in it."""
        if folder not in self._by_stem:
            self._by_stem[folder] = {}
            files = self._project.files_in(folder) if folder else self._project.tree.entries("")
            for file in files:
                stem = posixpath.basename(file).lstrip(".").partition(".")[0]
                self._by_stem[folder].setdefault(stem, []).append(file)
        return self._by_stem[folder]


def looks_upward_for_the_project(path: str, text: str) -> bool:
    return is_own(path) and _WAY_TO_THE_PROJECT.search(text) is not None


def needs_packages(project: Project, path: str) -> bool:
    """Whether `path` is a package.json whose dependencies have to be installed."""
    return posixpath.basename(path) == _NODE_PACKAGE and bool(project.json(path).root.get("dependencies"))


def is_written_by(text: str, path: str) -> bool:
    """Whether the script `text` writes to `path`, which makes that its output and not something it needs."""
    name = re.escape(posixpath.basename(path))
    in_shell = rf"(?<!\S)[0-9]?{WRITING}(?=[$~.])[^\n;&|<>]{{0,200}}/{name}(?![\w.-])"
    in_python = rf"""{name}["']\)*(?:, ?["'][aw]b?["']|\.write_)"""
    in_node = rf"""(?:write|append)File(?:Sync)?\((?:[\w.]+\([^()\n]*)?["'./]*{name}["']"""
    return re.search(f"{in_shell}|{in_python}|{in_node}", text) is not None
