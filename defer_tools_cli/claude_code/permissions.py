"""Claude Code's permission rules, such as `Bash(git *)`: what one allows, and whether one includes another."""

import glob
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_RULE = re.compile(r"([^(]*)(?:\((.*)\))?", re.DOTALL)
_FORMER_NAMES = {"Task": "Agent"}
# The patterns of these are paths, in which * stays within one folder and ** does not.
_FILE_TOOLS = ("Read", "Edit", "Write", "Glob", "Grep", "NotebookEdit")


def is_rule(text: str) -> bool:
    return re.fullmatch(r"[\w*-]+(?:\([^()]*(?:\([^()]*\)[^()]*)*\))?", text.strip()) is not None


def tool_of(rule: str) -> str:
    return _parts(rule)[0]


def allows_command(rules: Iterable[str], command: str) -> bool:
    """Whether one of `rules` pre-approves a single shell command, given as it is written."""
    patterns = (pattern for tool, pattern in map(_parts, rules) if tool == "Bash")
    # Quotes count, except around the program's own name.
    spellings = {command, re.sub(r"""^(["'])(.*?)\1""", r"\2", command)}
    return any(_matches(form, text) for pattern in patterns for form in _forms(pattern) for text in spellings)


def includes(wide: str, narrow: str) -> bool:
    """Whether the rule `wide` allows everything that the rule `narrow` does."""
    (wide_tool, wide_pattern), (tool, pattern) = _parts(wide), _parts(narrow)
    is_whole_server = wide_tool.startswith("mcp__") and tool.startswith(f"{wide_tool}__")
    if not (is_whole_server or _matches(wide_tool, tool) or wide_tool == f"{tool}__*"):
        return False
    if wide_pattern == "*":
        return True
    if tool in _FILE_TOOLS:
        return pattern != "*" and _includes_paths(wide_pattern, pattern)
    # A * in the narrow rule is taken as a character, which only a * in the wide one can match.
    return all(any(_matches(outer, inner) for outer in _forms(wide_pattern)) for inner in _forms(pattern))


def _parts(rule: str) -> tuple[str, str]:
    """A rule's tool and its pattern, which is * if it has none."""
    parts = _RULE.fullmatch(rule.strip())
    tool, pattern = (parts[1], parts[2] or "*") if parts else (rule, "*")
    return _FORMER_NAMES.get(tool, tool), pattern


def _forms(pattern: str) -> list[str]:
    """The plain patterns that `pattern` stands for. `git *` and `git:*` both allow `git` alone too."""
    if pattern.endswith((":*", " *")):
        return [pattern[:-2], f"{pattern[:-2]} *"]
    return [pattern]


def _matches(pattern: str, text: str) -> bool:
    return fnmatchcase(text, "*".join(map(glob.escape, pattern.split("*"))))


def _includes_paths(wide: str, narrow: str) -> bool:
    outer, inner = (pattern.removeprefix("./").split("/") for pattern in (wide, narrow))
    # Such a pattern starts somewhere other than the current folder.
    starts_elsewhere = inner[0] in ("", "~") and inner[0] != outer[0]
    if ".." in inner or starts_elsewhere or (inner[:2] == ["", ""]) != (outer[:2] == ["", ""]):
        return outer == inner
    if outer[-1] == "**":
        outer, inner = outer[:-1], inner[: len(outer) - 1]
    return len(outer) == len(inner) and all(
        _matches(part, name) and (name != "**" or part == "**")
        for part, name in zip(outer, inner, strict=True)
    )
