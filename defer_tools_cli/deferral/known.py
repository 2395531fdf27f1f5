"""The tool names that dtm knows, and the presets."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from defer_tools_cli.claude_code import names
from defer_tools_cli.deferral.entries import (
    HOOK_ENTRIES,
    entry_matches,
    is_extended,
    is_mcp_tool,
    is_tool_name,
    pattern_start,
    server_of,
    standard_form,
)
from defer_tools_cli.reporting import DtmError, did_you_mean
from defer_tools_cli.system import userdirs

_DEFAULT = ("Workflow", "ScheduleWakeup", "ListAgents", "CronCreate", "CronDelete", "CronList")
_LEAN = (*_DEFAULT, "Agent", "AskUserQuestion", "ReportFindings")
PRESETS = {"default": _DEFAULT, "lean": _LEAN, "max": (*_LEAN, "Skill(*)", "Agent(*)")}

_SEEN_FILE = "seen-tools.txt"


def known_tools(extra: Iterable[str] = ()) -> frozenset[str]:
    """Built-in names, those that `dtm measure` has seen on this machine, and `extra`."""
    seen: list[str] = []
    with suppress(OSError):
        seen = (userdirs.data_folder() / _SEEN_FILE).read_text("ascii", "ignore").split()
    return names.TOOLS.union(seen, extra)


def remember_tools(tools: Iterable[str]) -> None:
    """Save the tool names that are new to dtm, so that `known_tools` has them from now on."""
    new = sorted(set(filter(is_tool_name, tools)) - known_tools())
    if new:
        userdirs.data_folder().mkdir(parents=True, exist_ok=True)
        with (userdirs.data_folder() / _SEEN_FILE).open("a", encoding="ascii") as file:
            file.write("".join(f"{name}\n" for name in new))


def proper_spelling(typed: str, candidates: Iterable[str]) -> str | None:
    """The candidate that equals `typed` if letter case is ignored. An exact match wins."""
    matches = [name for name in candidates if name.lower() == typed.lower()]
    return typed if typed in matches else min(matches, default=None)


class OwnNames(NamedTuple):
    """The MCP tools, skills and agents that this user has.

    `names` are MCP tools, `Skill(name)` and `Agent(name)`. `servers` are the prefixes of MCP servers' tools.
    """

    names: frozenset[str] = frozenset()
    servers: frozenset[str] = frozenset()

    def spelling_of(self, entry: str) -> str:
        """`entry`, with as much of it as is known in its proper case."""
        start = pattern_start(entry)
        candidates = (
            {name[: len(start)] + entry[len(start) :] for name in self.names} if start else self.names
        )
        by_server = {server + entry[len(server) :] for server in self.servers}
        return proper_spelling(entry, candidates) or proper_spelling(entry, by_server) or entry

    def doubt_about(self, entry: str) -> str | None:
        """A warning if `entry` matches nothing that the user has, else None."""
        is_whole_server = entry in {f"{server}*" for server in self.servers} or entry == "mcp__*"
        if is_whole_server or any(entry_matches(entry, name) for name in self.names):
            return None
        server = f"mcp__{server_of(entry)}__"
        if server in self.servers and not any(name.startswith(server) for name in self.names):
            return f"{entry} matches nothing that dtm has seen. `dtm context --run-code` asks the server for its tools."
        tool, _, rest = entry.partition("(")
        in_plugins = sorted(
            name for name in self.names if name.startswith(f"{tool}(") and name.endswith(f":{rest}")
        )
        hint = did_you_mean(entry, [*self.names, *(f"{prefix}*" for prefix in self.servers)], likeness=0.85)
        hint = f"Did you mean {in_plugins[0]}?" if in_plugins else hint
        return f"{entry} matches nothing that you have here, so it has no effect yet. {hint}".strip()


def resolve_entry(typed: str, known: frozenset[str], listed: Iterable[str], force: bool) -> str:
    """The entry to write for what the user typed."""
    entry = standard_form(typed)
    name = proper_spelling(entry, known) or proper_spelling(entry, listed)
    if name == names.TOOL_SEARCH:
        raise DtmError("ToolSearch cannot be listed: it is how Claude loads every deferred tool.")
    if name or is_extended(entry):
        return name or entry
    if entry.startswith("Hook("):
        hint = did_you_mean(
            entry, HOOK_ENTRIES, "Give an event, as in 'Hook(PostToolUse)', or 'Hook(*)'.", 0.8
        )
        raise DtmError(f"{entry} names no event of Claude Code's hooks.", hint)
    if not is_tool_name(entry):
        raise DtmError(
            f"{typed!r} cannot be a tool's name.",
            "Give a name such as Agent or mcp__db__query, or a pattern such as 'mcp__db__*' or 'Plugin(NAME)'.",
        )
    if force or is_mcp_tool(entry):
        return entry
    hint = did_you_mean(typed, known, "`dtm list-tools --all` shows the known ones.")
    hint = "Task is now called Agent." if typed.lower() == "task" else hint
    hint += f" For a plugin's skills and agents, give 'Plugin({typed})'." if "-" in typed else ""
    raise DtmError(f"dtm knows no tool {typed}.", f"{hint} If it is a new tool, add --force.")
