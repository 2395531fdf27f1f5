"""Hook matchers, and names of tools."""

import re
from collections.abc import Iterable

from defer_tools_cli.claude_code import names
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import shown
from defer_tools_cli.reporting.spelling import near_miss
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule

UNKNOWN_TOOL = Rule(
    "unknown-tool",
    "warning",
    Group.FILES,
    finds="A near miss of a tool's name in a matcher or a list of tools.",
    effect="The name matches no tool.",
    fix="Correct it. If it is new, add it to `known.tools` in dtm.toml.",
    example=Example(
        "agents/taster.md", wrong="---\ntools: Read, WebFecth\n---", right="---\ntools: Read, WebFetch\n---"
    ),
)
HOOK_MATCHER = Rule(
    "hook-matcher",
    "error",
    Group.HOOKS,
    finds="A matcher that is an invalid regular expression, or written as `Tool(pattern)`.",
    effect="The hook never fires.",
    fix="Give names joined by |, or a regular expression.",
    example=Example(
        "hooks/hooks.json",
        wrong='{"hooks": {"PreToolUse": [{\n  "matcher": "Bash(git *)",\n'
        '  "hooks": [{"type": "command", "command": "date"}]\n}]}}',
        right='{"hooks": {"PreToolUse": [{\n  "matcher": "Bash",\n'
        '  "hooks": [{"type": "command", "if": "Bash(git *)", "command": "date"}]\n}]}}',
    ),
)


_PLAIN = re.compile(r"[\w |,-]*", re.ASCII)
_PERMISSION_RULE = re.compile(r"(?:^|[|,] ?)([A-Z]\w*|mcp__[\w-]+__[\w-]*[a-zA-Z0-9])\(([^()]*)\)(?=$|[|,])")
_ATOM = re.compile(r"\\.|\[(?:[^\]\\]|\\.)*+\]", re.DOTALL)
_TOKEN = re.compile(
    r"(?P<opening>\((?:\?(?:<?[=!]|<\w+>|[ims-]*:))?)|(?P<repeat>(?:[*+?]|\{[0-9]+,?[0-9]*\})\??)|.",
    re.DOTALL,
)
_MOST_NAMES_COMPARED = 200


def check_matcher(checker: Checker, event: str, node: Node) -> None:
    matcher: str = node.value
    is_about_tools = event in names.TOOL_EVENTS
    if matcher == "*" or _PLAIN.fullmatch(matcher):
        if is_about_tools:
            check_tool_names(checker, node, re.findall(r"[\w-]+", matcher))
    elif is_about_tools and (rule := _permission_rule(checker, matcher)):
        fix = f'Match "{rule[1]}", and put "if": {shown(f"{rule[1]}({rule[2]})")} on the handler.'
        checker.at_value(HOOK_MATCHER, node, f"{shown(matcher)} is a permission rule, not a matcher.", fix)
    elif problem := regex_problem(matcher):
        checker.at_value(HOOK_MATCHER, node, f"{shown(matcher)} is not a regular expression: {problem}.")


def check_tool_names(checker: Checker, node: Node, listed: Iterable[str]) -> None:
    # Those that dtm knows by heart are tried first: the others cost a look at the disk.
    others = [name for name in listed if name not in names.TOOLS and name not in names.FORMER_TOOLS]
    for name in others[:_MOST_NAMES_COMPARED]:
        meant = None if name.startswith("mcp__") or name in checker.tools else near_miss(name, checker.tools)
        if meant:
            checker.at_value(UNKNOWN_TOOL, node, f"There is no tool {name}.", f"Did you mean {meant}?")


def regex_problem(pattern: str) -> str | None:
    """Why JavaScript refuses `pattern`. Python's own parser differs in both directions."""
    if pattern.count("[") > 1000:
        return None
    classes = "".join(re.sub(r"\\.\w*", "__", atom) for atom in _ATOM.findall(pattern))
    if any(low > high for low, high in re.findall(r"([A-Za-z0-9])-([A-Za-z0-9])", classes)):
        return "a range runs backwards"
    depth, can_repeat = 0, False
    for token in _TOKEN.finditer(_ATOM.sub("x", pattern)):
        if token[0] in ("[", "\\"):
            return f"a {token[0]} is left open"
        if token["repeat"] and not can_repeat:
            return f"{token[0][0]} has nothing to repeat"
        depth += bool(token["opening"]) - (token[0] == ")")
        if depth < 0:
            return "a ) has no ("
        can_repeat = not token.lastgroup and token[0] not in "|^$"
    return "a ( is left open" if depth else None


def _permission_rule(checker: Checker, matcher: str) -> re.Match[str] | None:
    for rule in _PERMISSION_RULE.finditer(matcher):
        # Task(Create|Update) and Bash(.*) are regular expressions that do match tools.
        endings = rule[2].split("|")
        matches = any(ending in (".*", ".+") or rule[1] + ending in checker.tools for ending in endings)
        is_tool = rule[1] in checker.tools | names.FORMER_TOOLS or (
            rule[1].startswith("mcp__") and "|" not in rule[2] and not rule[2].startswith("_")
        )
        if is_tool and not matches:
            return rule
    return None
