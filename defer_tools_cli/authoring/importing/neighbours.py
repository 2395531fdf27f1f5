"""The files that a script needs beside it, as far as its text can tell."""

import posixpath
import re
from pathlib import Path

from defer_tools_cli.authoring.importing.project import Project, is_own
from defer_tools_cli.system.paths import join, normalized, relative_path

_UPWARD_PATH = re.compile(r"(?<![\w.])(?:\.\./)+[\w.-]*\w(?:/[\w.-]*\w)*")
# Two folders up from a script in .claude/hooks is the project, but from its copy it is not.
_WAY_TO_THE_PROJECT = re.compile(
    r"""\.\./\.\.|["']\.\.["'], *["']\.\.["']|(?:\.parent){3}|\.parents\[[2-9]"""
)
# Node reads this to tell which kind of module a script is.
_NODE_PACKAGE, _NODE_SUFFIXES = "package.json", (".js", ".ts")


def neighbours_of(project: Project, path: str, text: str) -> list[str]:
    """Paths that may lead to no file."""
    folder, suffix = posixpath.dirname(path), Path(path).suffix
    upward = [normalized(posixpath.normpath(join(folder, each))) or "" for each in _UPWARD_PATH.findall(text)]
    # Only among these do files keep their places.
    above = [
        each + ending
        for each in upward
        if is_own(each) == is_own(path)
        for ending in ("", suffix, f"/index{suffix}")
    ]
    package = [join(folder, _NODE_PACKAGE)] if folder and suffix in _NODE_SUFFIXES else []
    return [*_named_below(project, path, text), *above, *package]


def looks_upward_for_the_project(path: str, text: str) -> bool:
    return is_own(path) and _WAY_TO_THE_PROJECT.search(text) is not None


def _named_below(project: Project, path: str, text: str) -> list[str]:
    """The files beside and below a script that it names, as in an import."""
    folder, suffix = posixpath.dirname(path), Path(path).suffix
    if folder:
        near = [
            each
            for each in project.files_in(folder)
            if is_own(path) or Path(each).suffix in (suffix, ".json")
        ]
    else:
        near = [name for name in project.tree.entries("") if Path(name).suffix == suffix]
    words = {*re.findall(r"[\w-]+", text), "__init__", "index"}
    return [
        each
        for each in near
        if not each.endswith(".md")
        and words.issuperset(Path(relative_path(folder, each)).with_suffix("").parts)
    ]
