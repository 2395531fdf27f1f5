"""Matching a .gitignore, for folders that git cannot be asked about. No pattern takes more than polynomial time."""

import glob
import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from defer_tools_cli.system.files import BOM


class Pattern(NamedTuple):
    """One line of a .gitignore.

    `segments` match a path from that file's folder. Each matches one name, except `**`, which matches any
    number.
    """

    segments: tuple[str, ...]
    is_negated: bool
    is_for_folders: bool

    def matches(self, names: list[str], is_folder: bool) -> bool:
        if self.is_for_folders and not is_folder:
            return False
        # How many names the segments so far can have matched.
        reached = {0}
        for segment in self.segments:
            if segment == "**":
                reached = set(range(min(reached), len(names) + 1))
            else:
                reached = {
                    count + 1
                    for count in reached
                    if count < len(names) and fnmatchcase(names[count], segment)
                }
            if not reached:
                return False
        return len(names) in reached


def parse_patterns(text: str) -> list[Pattern]:
    patterns = []
    for line in text.removeprefix(BOM).replace("\r\n", "\n").split("\n"):
        bare = line.rstrip(" ")
        line = line[: len(bare) + 1] if bare.endswith("\\") else bare
        if not line or line.startswith("#"):
            continue
        body = line.removeprefix("!").removesuffix("/")
        segments = [*([] if "/" in body else ["**"]), *map(_for_fnmatch, body.removeprefix("/").split("/"))]
        # At the end, ** matches what is in a folder, but not the folder.
        ending = ["*"] if segments[-1] == "**" else []
        patterns.append(Pattern((*segments, *ending), line.startswith("!"), line.endswith("/")))
    return patterns


def verdict_of(patterns: list[Pattern], path: str, is_folder: bool) -> bool | None:
    """Whether the last matching pattern ignores `path`, or None if none matches."""
    names = path.split("/")
    return next(
        (not pattern.is_negated for pattern in reversed(patterns) if pattern.matches(names, is_folder)), None
    )


def _for_fnmatch(segment: str) -> str:
    """Translate a pattern's segment from git's syntax to fnmatch's."""
    return re.sub(r"\\(.)", lambda escaped: glob.escape(escaped[1]), segment.replace("[^", "[!"))
