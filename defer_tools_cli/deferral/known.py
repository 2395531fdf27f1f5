"""The tool names that dtm knows, and the presets."""

import re
from collections.abc import Iterable
from contextlib import suppress

from defer_tools_cli.claude_code import names
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.spelling import did_you_mean
from defer_tools_cli.system import userdirs

_DEFAULT = ("Workflow", "ScheduleWakeup", "ListAgents", "CronCreate", "CronDelete", "CronList")
PRESETS = {"default": _DEFAULT, "lean": (*_DEFAULT, "Agent", "AskUserQuestion", "ReportFindings")}

_TOOL_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,127}")
_MCP_TOOL = re.compile(r"mcp__[\w.-]+__[\w.-]+", re.ASCII)
_SEEN_FILE = "seen-tools.txt"


def is_tool_name(name: str) -> bool:
    return _TOOL_NAME.fullmatch(name) is not None


def is_mcp_tool(name: str) -> bool:
    return _MCP_TOOL.fullmatch(name) is not None


def known_tools(extra: Iterable[str] = ()) -> frozenset[str]:
    """Built-in names, those that `dtm measure` has seen on this machine, and `extra`."""
    seen: list[str] = []
    with suppress(OSError):
        seen = (userdirs.data_folder() / _SEEN_FILE).read_text("ascii", "ignore").split()
    return names.TOOLS.union(seen, extra)


def remember_tools(tools: Iterable[str]) -> None:
    new = sorted(set(filter(is_tool_name, tools)) - known_tools())
    if new:
        userdirs.data_folder().mkdir(parents=True, exist_ok=True)
        with (userdirs.data_folder() / _SEEN_FILE).open("a", encoding="ascii") as file:
            file.write("".join(f"{name}\n" for name in new))


def proper_spelling(typed: str, candidates: Iterable[str]) -> str | None:
    matches = [name for name in candidates if name.lower() == typed.lower()]
    return typed if typed in matches else min(matches, default=None)


def resolve_tool(typed: str, known: frozenset[str], listed: Iterable[str], force: bool) -> str:
    """The name to write for what the user typed."""
    name = proper_spelling(typed, known) or proper_spelling(typed, listed)
    if name == names.TOOL_SEARCH:
        raise DtmError("ToolSearch cannot be listed: it is how Claude loads every deferred tool.")
    if name:
        return name
    if not is_tool_name(typed):
        raise DtmError(
            f"{typed!r} cannot be a tool's name.", "Give whole names, such as Agent or mcp__db__query."
        )
    if typed.lower().startswith("mcp__") and is_mcp_tool(f"mcp{typed[3:]}"):
        return f"mcp{typed[3:]}"
    if force:
        return typed
    hint = did_you_mean(typed, known, "`dtm list-tools --all` shows the known ones.")
    hint = "Task is now called Agent." if typed.lower() == "task" else hint
    raise DtmError(f"dtm knows no tool {typed}.", f"{hint} If it is a new tool, add --force.")
