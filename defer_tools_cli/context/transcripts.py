"""Counting tool calls in Claude Code's transcripts. Nothing but the names of tools, skills and agents leaves this module."""

import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.request import loaded_sizes
from defer_tools_cli.deferral.entries import is_skill_or_agent
from defer_tools_cli.reporting.progress import Progress, unreported

_BATCH_BYTES = 2**20
_HEAD_BYTES = 1024
# A row's kind shows near its start, so that most bytes need never be looked at.
_KIND = re.compile(
    rb'(?:\xef\xbb\xbf)?\{(?:"(?!type")\w++": ?+(?:"[^"\\]*+"|\w++), ?+)*+'
    rb'(?:"type": ?"([\w-]+)"|"(attachment)": ?\{|"message": ?\{[^{\[]*?"role": ?"(assistant|user)")'
)
_CALL = re.compile(rb'"type": ?"tool_use", ?"id": ?"([\w-]+)", ?"name": ?"([\w.-]+)"')
_SESSION = re.compile(rb'"sessionId": ?"([\w-]+)"')
_TIME = re.compile(rb'"timestamp": ?"([0-9T:.-]+)Z"')
# These tools' calls also count for the skill or agent that their input names.
_NAMING_KEYS = {"Skill": "skill", "Agent": "subagent_type"}
_NAMING_TOOLS = frozenset(tool.encode() for tool in _NAMING_KEYS)
_TOOL_USE = b'"tool_use"'
_KNOWN_KINDS = frozenset(kind.encode() for kind in names.TRANSCRIPT_ROW_TYPES)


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
        tally.is_subagent = "subagents" in path.parts
        try:
            with path.open("rb", buffering=_BATCH_BYTES) as file:
                while lines := file.readlines(_BATCH_BYTES):
                    tally.read(lines)
                    progress(done + file.tell(), total)
                done += file.tell()
        except OSError:
            tally.unreadable += 1
        tally.end_file()
    return tally.usage()


class _Tally:
    """The running counts of calls since `start`, fed with one transcript after another."""

    def __init__(self, start: datetime) -> None:
        self.start = start
        self.start_text = start.strftime("%Y-%m-%dT%H:%M:%S").encode()
        self.tools_by_session: defaultdict[bytes, set[bytes]] = defaultdict(set)
        self.calls: Counter[bytes] = Counter()
        self.torn = self.unknown = self.unreadable = 0
        self.last_reply = self.last_shape = b""
        self.is_subagent = False
        # Hashes of calls' ids, packed, since a set of millions of ids would take hundreds of MB.
        self.seen = [bytearray() for _ in range(2**16)]

    def read(self, lines: list[bytes]) -> None:
        """Count a batch of rows. Only those whose kind does not show at their start are parsed as JSON."""
        match_kind = _KIND.match
        for line in lines:
            head = match_kind(line, 0, _HEAD_BYTES)
            if not head or not line.endswith((b"}\n", b"}\r\n")):
                self.parse(line)
                continue
            kind = head[head.lastindex or 0]
            if kind == b"assistant":
                self.read_reply(line)
            elif kind == b"api-request-shape" and not self.is_subagent:
                self.last_shape = line
            elif kind not in _KNOWN_KINDS:
                self.unknown += 1

    def read_reply(self, line: bytes) -> None:
        """Count the calls in one of Claude's rows, if possible without parsing it."""
        first = line.find(_TOOL_USE)
        if first < 0:
            self.last_reply = line
            return
        calls = _CALL.findall(line, max(0, first - 8))
        session = _SESSION.match(line, max(0, line.rfind(b'"sessionId"')))
        time = _TIME.match(line, max(0, line.rfind(b'"timestamp"')))
        # Claude Code writes one call a row, and these two after it. Anything else is parsed in full,
        # as is a call whose input matters.
        if (
            len(calls) != 1
            or calls[0][1] in _NAMING_TOOLS
            or not session
            or not time
            or min(session.start(), time.start()) < first
        ):
            self.parse(line)
        elif time[1] >= self.start_text:
            self.count(session[1], calls)

    def end_file(self) -> None:
        """Finish a transcript by parsing its last reply, so that a conversation with no call counts too."""
        self.parse(self.last_reply)
        self.last_reply = b""

    def parse(self, line: bytes) -> None:
        """Count one row by parsing it in full."""
        if not line.strip():
            return
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            self.torn += 1
            return
        try:
            if row["type"] not in names.TRANSCRIPT_ROW_TYPES:
                self.unknown += 1
            elif row["type"] == "api-request-shape" and not self.is_subagent:
                self.last_shape = line
            elif (
                row["type"] == "assistant"
                and datetime.fromisoformat(row["timestamp"]).astimezone() >= self.start
            ):
                self.count(row["sessionId"].encode(), _calls_in(row["message"]["content"]))
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
            self.unknown += 1

    def count(self, session: bytes, calls: list[tuple[bytes, bytes]]) -> None:
        """Record a conversation and its calls, each an (id, name). A call that was seen before is skipped."""
        tools = self.tools_by_session[session]
        for call_id, name in calls:
            digest = hash(call_id)
            bucket, key = self.seen[digest & 0xFFFF], digest.to_bytes(8, "big", signed=True)[:6]
            if key not in bucket:
                bucket += key
                tools.add(name)
                self.calls[name] += 1

    def usage(self) -> Usage:
        loaded: dict[str, int] = {}
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            loaded = loaded_sizes(json.loads(self.last_shape)["shape"]["tools"])
        used_in = Counter(name.decode() for tools in self.tools_by_session.values() for name in tools)
        calls = Counter({name.decode(): count for name, count in self.calls.items()})
        skipped = {"torn_rows": self.torn, "unknown_rows": self.unknown, "unreadable_files": self.unreadable}
        return Usage(len(self.tools_by_session), used_in, calls, loaded, skipped)


def _calls_in(content: Any) -> list[tuple[bytes, bytes]]:
    """The (id, name) of each tool call in a message, and one more for the skill or agent that it names."""
    blocks = [] if isinstance(content, str) else content
    calls = []
    for block in (block for block in blocks if block["type"] == "tool_use"):
        calls.append((block["id"].encode(), block["name"].encode()))
        if block["name"] in _NAMING_KEYS and isinstance(block.get("input"), dict):
            entry = f"{block['name']}({str(block['input'].get(_NAMING_KEYS[block['name']], '')).lstrip('/')})"
            if is_skill_or_agent(entry) and "*" not in entry:
                calls.append((f"{block['id']} names".encode(), entry.encode()))
    return calls
