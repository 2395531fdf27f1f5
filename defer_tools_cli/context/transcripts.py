"""Counting tool calls in Claude Code's transcripts. Nothing but the names of tools, skills and agents leaves this module."""

import json
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.request import loaded_sizes
from defer_tools_cli.deferral.entries import is_skill_or_agent
from defer_tools_cli.reporting import Progress, unreported

_BATCH_BYTES = 2**20
# These tools' calls also count for the skill or agent that their input names.
_NAMING_KEYS = {"Skill": "skill", "Agent": "subagent_type"}


@dataclass(frozen=True)
class Usage:
    """How often each tool, skill and agent was used.

    `used_in` counts conversations, and `calls` counts calls. `loaded` has the schema sizes of the latest
    conversation, where transcripts record them.
    """

    conversations: int = 0
    used_in: Counter[str] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)
    loaded: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)

    def share(self, tool: str) -> float:
        """The fraction of conversations that used `tool`."""
        return self.used_in[tool] / self.conversations


def read_usage(projects: Path, days: int, progress: Progress = unreported) -> Usage:
    """Count the calls of the last `days` days in all transcripts below `projects`."""
    start = datetime.now(UTC) - timedelta(days=days)
    files = []
    for path in projects.rglob("*.jsonl"):
        with suppress(OSError):
            status = path.stat()
            if path.is_file() and status.st_mtime >= start.timestamp():
                files.append((status.st_mtime, status.st_size, path))
    tally, done, total = _Tally(start), 0, sum(size for _, size, _ in files)
    # Oldest first, so that a call belongs to the conversation that made it, not to one that repeats it.
    for _, _, path in sorted(files):
        try:
            with path.open("rb") as file:
                while lines := file.readlines(_BATCH_BYTES):
                    for line in filter(bytes.strip, lines):
                        tally.read(line, is_subagent="subagents" in path.parts)
                    progress(done + file.tell(), total)
                done += file.tell()
        except OSError:
            tally.unreadable += 1
    return tally.usage()


class _Tally:
    """The running counts of calls since `start`, fed with one row after another."""

    def __init__(self, start: datetime) -> None:
        self.start = start
        self.tools_by_session: defaultdict[str, set[str]] = defaultdict(set)
        self.calls: Counter[str] = Counter()
        self.seen_calls: set[tuple[str, str]] = set()
        self.loaded: dict[str, int] = {}
        self.torn = self.unknown = self.unreadable = 0

    def read(self, line: bytes, is_subagent: bool) -> None:
        """Count one row of a transcript."""
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            self.torn += 1
            return
        try:
            if row["type"] not in names.TRANSCRIPT_ROW_TYPES:
                self.unknown += 1
            elif row["type"] == "api-request-shape" and not is_subagent:
                self.loaded = loaded_sizes(row["shape"]["tools"])
            elif (
                row["type"] == "assistant"
                and datetime.fromisoformat(row["timestamp"]).astimezone() >= self.start
            ):
                self._count(row["sessionId"], _calls_in(row["message"]["content"]))
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
            self.unknown += 1

    def _count(self, session: str, calls: list[tuple[str, str]]) -> None:
        tools = self.tools_by_session[session]
        for call_id, name in calls:
            # A resumed or forked conversation repeats the calls of the one that it came from.
            if (call_id, name) not in self.seen_calls:
                self.seen_calls.add((call_id, name))
                tools.add(name)
                self.calls[name] += 1

    def usage(self) -> Usage:
        used_in = Counter(name for tools in self.tools_by_session.values() for name in tools)
        skipped = {"torn_rows": self.torn, "unknown_rows": self.unknown, "unreadable_files": self.unreadable}
        return Usage(len(self.tools_by_session), used_in, self.calls, self.loaded, skipped)


def _calls_in(content: Any) -> list[tuple[str, str]]:
    """The (id, name) of each tool call in a message, and one more for the skill or agent that it names."""
    blocks = [] if isinstance(content, str) else content
    calls = []
    for block in (block for block in blocks if block["type"] == "tool_use"):
        name = str(block["name"])
        calls.append((block["id"], name))
        if name in _NAMING_KEYS and isinstance(block.get("input"), dict):
            entry = f"{name}({str(block['input'].get(_NAMING_KEYS[name], '')).lstrip('/')})"
            if is_skill_or_agent(entry) and "*" not in entry:
                calls.append((block["id"], entry))
    return calls
