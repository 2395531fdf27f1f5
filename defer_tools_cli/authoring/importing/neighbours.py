"""The files that a script needs beside it, as far as its text can tell."""

import posixpath
import re
from fnmatch import fnmatchcase
from pathlib import Path

from defer_tools_cli.authoring.importing.mentions import WRITING
from defer_tools_cli.authoring.importing.project import Project, is_own
from defer_tools_cli.system.paths import join, normalized, relative_path

_UPWARD_PATH = re.compile(r"(?<![\w.])(?:\.\./)+[\w.-]*\w(?:/[\w.-]*\w)*")
# As in a loop over checks.d/*.sh.
_PATTERN = re.compile(r"(?<![\w.-])[\w-][\w.-]*/\*[\w.]*")
# Two folders up from a script in .claude/hooks is the project, but from its copy it is not.
_WAY_TO_THE_PROJECT = re.compile(
    r"""\.\./\.\.|["']\.\.["'], *["']\.\.["']|(?:\.parent){3}|\.parents\[[2-9]"""
)
# Node reads this to tell which kind of module a script is.
_NODE_PACKAGE, _NODE_SUFFIXES = "package.json", (".js", ".ts")


def neighbours_of(project: Project, path: str, text: str) -> list[str]:
    """The paths that the script at `path` may need, judging by its `text`. Some may not exist."""
    folder, suffix = posixpath.dirname(path), Path(path).suffix
    upward = [
        normalized(posixpath.normpath(join(folder, mention))) or "" for mention in _UPWARD_PATH.findall(text)
    ]
    # Relative paths survive the import only if both files are inside .claude/, or both outside it.
    above = [
        target + ending
        for target in upward
        if is_own(target) == is_own(path)
        for ending in ("", suffix, f"/index{suffix}")
    ]
    package = [join(folder, _NODE_PACKAGE)] if folder and suffix in _NODE_SUFFIXES else []
    return [
        candidate
        for candidate in (*_named_below(project, path, text), *above, *package)
        if not _is_written(candidate, text)
    ]


def looks_upward_for_the_project(path: str, text: str) -> bool:
    return is_own(path) and _WAY_TO_THE_PROJECT.search(text) is not None


def needs_packages(project: Project, path: str) -> bool:
    """Whether `path` is a package.json whose dependencies have to be installed."""
    return posixpath.basename(path) == _NODE_PACKAGE and bool(project.json(path).root.get("dependencies"))


def _is_written(path: str, text: str) -> bool:
    """Whether the script `text` writes to `path`, which makes that its output and not something it needs."""
    name = re.escape(posixpath.basename(path))
    return (
        re.search(rf"(?<!\S)[0-9]?{WRITING}(?=[$~.])[^\n;&|<>]{{0,200}}/{name}(?![\w.-])", text) is not None
    )


def _named_below(project: Project, path: str, text: str) -> list[str]:
    """The files beside and below a script that it names, as in an import."""
    folder, suffix = posixpath.dirname(path), Path(path).suffix
    if folder:
        near = [
            file
            for file in project.files_in(folder)
            if is_own(path) or Path(file).suffix in (suffix, ".json")
        ]
    else:
        near = [name for name in project.tree.entries("") if Path(name).suffix == suffix]
    words = {*re.findall(r"[\w-]+", text), "__init__", "index"}
    patterns = _PATTERN.findall(text.replace('"', ""))

    def is_in_a_pattern(file: str) -> bool:
        return any(fnmatchcase(relative_path(folder, file), pattern) for pattern in patterns)

    return [
        file
        for file in near
        if not file.endswith(".md")
        and (
            words.issuperset(Path(relative_path(folder, file)).with_suffix("").parts) or is_in_a_pattern(file)
        )
    ]
