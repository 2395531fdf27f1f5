"""What the latest conversations began with, as an estimate for servers and hooks that dtm may not start."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from defer_tools_cli.claude_code.request import loaded_sizes
from defer_tools_cli.deferral.entries import is_mcp_tool, server_of

_MOST_FILES, OPENING_ROWS = 20, 200
_OPENING_HOOKS = ("SessionStart", "UserPromptSubmit")


@dataclass
class Recent:
    """The MCP tools and the hooks' output that recent conversations began with.

    `schemas` has the bytes of each tool that was last seen loaded, and `tools` also the deferred ones.
    """

    schemas: dict[str, int] = field(default_factory=dict)
    tools: set[str] = field(default_factory=set)
    # None if there is no conversation to take it from.
    hook_bytes: int | None = None


def newest_transcripts(folders: Iterable[Path]) -> list[Path]:
    dated = []
    for path in (path for folder in folders for path in folder.glob("*.jsonl")):
        with suppress(OSError):
            dated.append((path.stat().st_mtime, path))
    return [path for _, path in sorted(dated, reverse=True)[:_MOST_FILES]]


def read_recent(folders: Iterable[Path]) -> Recent:
    """Read the start of the newest transcripts in `folders`."""
    recent = Recent()
    for path in newest_transcripts(folders):
        with suppress(OSError), path.open("rb") as file:
            opening = _opening(islice(file, OPENING_ROWS))
            # The newest conversation that had a server speaks for all its tools.
            known = set(map(server_of, recent.tools))
            recent.tools |= {name for name in opening.tools if server_of(name) not in known}
            recent.schemas |= {
                name: size for name, size in opening.schemas.items() if server_of(name) not in known
            }
            if recent.hook_bytes is None:
                recent.hook_bytes = opening.hook_bytes
    return recent


def _opening(lines: Iterable[bytes]) -> Recent:
    """Read one transcript's rows up to Claude's first answer."""
    opening, hook_bytes = Recent(), 0
    for line in lines:
        with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
            row = json.loads(line)
            attachment = row.get("attachment", {})
            if row["type"] == "api-request-shape":
                sizes = loaded_sizes(row["shape"]["tools"])
                opening.schemas = {name: size for name, size in sizes.items() if is_mcp_tool(name)}
            elif attachment.get("type") == "deferred_tools_delta":
                opening.tools.update(filter(is_mcp_tool, attachment["addedNames"]))
            elif attachment.get("hookEvent") in _OPENING_HOOKS and attachment.get("content"):
                hook_bytes += len(
                    json.dumps(f"{attachment['hookName']} hook success: {attachment['content']}")
                )
            elif row["type"] == "assistant":
                opening.hook_bytes = hook_bytes
                break
    opening.tools.update(opening.schemas)
    return opening
