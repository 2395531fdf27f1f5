"""Dividing a request among its sources."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from defer_tools_cli.claude_code.request import Request, message_texts, size_of
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.deferral.entries import is_tool_name, server_of
from defer_tools_cli.deferral.mod import MOD_NAME

Basis = Literal["measured", "transcripts", "unknown"]
Source = tuple[str, str]

# What the hooks of settings files say, and whatever cannot be traced to a plugin.
OTHER_HOOKS = ("hooks", "hooks' output")
_OTHER = ("other", "prompt, environment and framing")
_SECTIONS = {
    "skills": re.compile(r"The following skills are available"),
    "agents": re.compile(r"Available agent types"),
    "deferred": re.compile(r"The following deferred tools"),
    "servers": re.compile(r"# MCP Server Instructions"),
    "hooks": re.compile(
        r"(?:SessionStart|UserPromptSubmit|prompt\.submit)\S* hook (?:success|additional context)"
    ),
    "other": re.compile(
        r"# Environment$|Today's date is |</system-reminder>|When you launch multiple agents"
    ),
}
_MEMORY = re.compile(r"Contents of (.+?)(?: \([^()]*\))?:$")
_LISTED = re.compile(r"- (\S+?)(?:: | \(|$)")


@dataclass(frozen=True)
class Part:
    """The bytes that one source adds to a request. `bytes` is 0 where the `basis` is unknown."""

    kind: str
    name: str
    bytes: int
    basis: Basis = "measured"


def total_of(parts: list[Part]) -> int:
    return sum(part.bytes for part in parts)


def divide(request: Request, setup: OwnSetup) -> list[Part]:
    """Divide `request` among its sources. The parts add up to the request's size."""
    sizes: Counter[Source] = Counter({("system", "system prompt"): size_of(request.body.get("system", ""))})
    for tool, size in request.loaded.items():
        sizes[_source_of_tool(tool, setup)] += size
    for text in message_texts(request.body):
        for source, line in _sources_of_lines(text, setup):
            # Its two quotes stand for the escaped line end.
            sizes[source] += size_of(line)
    sizes[_OTHER] += request.size - sum(sizes.values())
    return [Part(kind, name, size) for (kind, name), size in sizes.items()]


def with_hooks_divided(parts: list[Part], said: Counter[str | None]) -> list[Part]:
    """`parts`, with the hooks' bytes shared among plugins in proportion to what each `said`."""
    whole = next((part for part in parts if (part.kind, part.name) == OTHER_HOOKS), None)
    if not whole:
        return parts
    shares = [
        replace(whole, name=plugin, bytes=whole.bytes * size // said.total())
        for plugin, size in said.items()
        if plugin and size
    ]
    rest = replace(whole, bytes=whole.bytes - total_of(shares))
    if shares and not said[None]:
        # Only what rounding left over.
        shares[0] = replace(shares[0], bytes=shares[0].bytes + rest.bytes)
    else:
        shares.append(rest)
    return [part for part in parts if part != whole] + shares


def _source_of_tool(tool: str, setup: OwnSetup) -> Source:
    if not tool.startswith("mcp__"):
        return "tools", "built-in tools"
    known = (name for prefix, name in setup.servers.items() if tool.startswith(prefix))
    return "mcp", next(known, server_of(tool) or tool)


def _sources_of_lines(text: str, setup: OwnSetup) -> Iterator[tuple[Source, str]]:
    """Each line of a message, with the source that it is counted for."""
    section, source = "other", _OTHER
    for line in text.split("\n"):
        # A memory file may have any line, so only the next file or the end of its block ends it.
        is_free_text = section == "memory" and line != "</system-reminder>"
        if memory := _MEMORY.match(line):
            section, source = "memory", ("memory", memory[1])
        elif not is_free_text and (
            opened := next((name for name, start in _SECTIONS.items() if start.match(line)), None)
        ):
            section, source = opened, OTHER_HOOKS if opened == "hooks" else _OTHER
        elif section in ("skills", "agents") and (listed := _LISTED.match(line)):
            source = _source_of_entry(section, listed[1], setup) or source
        elif section in ("skills", "agents") and line.startswith(("Not described here: ", "These may fit")):
            source = section, "deferred"
        elif section == "deferred":
            source = _source_of_tool(line, setup) if is_tool_name(line) else _OTHER
        elif (
            section == "servers"
            and line.startswith("## ")
            and line[3:] in (*setup.servers.values(), MOD_NAME)
        ):
            source = "mcp", line[3:]
        yield source, line


def _source_of_entry(section: str, name: str, setup: OwnSetup) -> Source | None:
    """The source of the skill or agent `name` in a listing, or None if it is unknown."""
    owner = setup.owners.get(f"{'Skill' if section == 'skills' else 'Agent'}({name})")
    prefixes = {plugin.declared("name") for plugin in setup.plugins.values()}
    plugin = name.partition(":")[0]
    if owner:
        return section, owner
    return (section, plugin) if ":" in name and plugin in prefixes else None
