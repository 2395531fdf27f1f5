"""The entries of the lists, in Claude Code's permission syntax. The mod's hooks/lists.ts follows the same rules."""

import re
from collections.abc import Collection
from typing import Literal

from defer_tools_cli.claude_code import names

Place = Literal["deferred", "kept"]

_TOOL_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,127}")
_MCP_TOOL = re.compile(r"mcp__[\w.-]+__[\w.-]+", re.ASCII)
_MCP_PATTERN = re.compile(r"mcp__[\w.-]*\*", re.ASCII)
_SKILL_OR_AGENT = re.compile(r"(Skill|Agent)\(([\w .:/@+-]{1,200}\*?|\*)\)")

HOOK_ENTRIES = frozenset(f"Hook({event})" for event in ("*", *names.HOOK_EVENTS))
# The events whose repeats the mod drops, as in its hooks/repeats.ts.
REPEATING_EVENTS = names.words(
    "UserPromptSubmit UserPromptExpansion PreToolUse PostToolUse PostToolUseFailure PostToolBatch"
)


def is_tool_name(name: str) -> bool:
    return _TOOL_NAME.fullmatch(name) is not None


def is_mcp_tool(name: str) -> bool:
    return _MCP_TOOL.fullmatch(name) is not None


def is_skill_or_agent(entry: str) -> bool:
    return _SKILL_OR_AGENT.fullmatch(entry) is not None


def is_extended(entry: str) -> bool:
    """Whether `entry` is a pattern, a skill, an agent or a hook, rather than one tool's name."""
    return is_skill_or_agent(entry) or entry in HOOK_ENTRIES or _MCP_PATTERN.fullmatch(entry) is not None


def pattern_start(entry: str) -> str | None:
    """The part of a pattern before its `*`, or None if `entry` is not a pattern."""
    return entry.partition("*")[0] if "*" in entry and is_extended(entry) else None


def entry_matches(entry: str, name: str) -> bool:
    start = pattern_start(entry)
    return name.startswith(start) if start else name == entry


def deciding_entry(entries: Collection[str], name: str) -> str | None:
    """The entry that applies to `name`: the exact one, else the longest matching pattern, else None."""
    if name in entries:
        return name
    return max((entry for entry in entries if entry_matches(entry, name)), key=len, default=None)


def server_of(entry: str) -> str | None:
    """The MCP server of a tool or a pattern."""
    server, separator, _ = entry.removeprefix("mcp__").partition("__")
    return server if entry.startswith("mcp__") and separator else None


def server_prefix(server: str) -> str:
    """What the names of a server's tools begin with."""
    return f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', server)}__"


def expanded(typed: str) -> list[str]:
    """The entries that `typed` stands for: `Plugin(NAME)` is short for that plugin's skills and agents."""
    plugin = re.fullmatch(r"plugin\(\s*([\w.-]+)(@[\w.-]+)?\s*\)", typed, re.IGNORECASE)
    return [f"Skill({plugin[1]}:*)", f"Agent({plugin[1]}:*)"] if plugin else [typed]


def standard_form(typed: str) -> str:
    """`typed` with `Skill`, `Agent`, `mcp` and a hook's event in their proper case.

    An MCP server's name alone becomes the pattern for all its tools.
    """
    if call := re.fullmatch(r"(skill|agent|task)\(\s*/?(.*?)\s*\)", typed, re.IGNORECASE):
        return f"{'Skill' if call[1].lower() == 'skill' else 'Agent'}({call[2]})"
    if hook := re.fullmatch(r"hook\(\s*(.*?)\s*\)", typed, re.IGNORECASE):
        entry = f"Hook({hook[1]})"
        return next((known for known in HOOK_ENTRIES if known.lower() == entry.lower()), entry)
    if typed.lower().startswith("mcp__"):
        entry = f"mcp{typed[3:]}"
        return entry if server_of(entry) or entry.endswith(("*", "_")) else f"{entry}__*"
    return typed
