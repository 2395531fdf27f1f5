"""Reading Claude Code's transcripts: which tools were called, and what conversations began with."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.request import Request, loaded_sizes, message_texts, size_of
from defer_tools_cli.deferral.entries import is_mcp_tool, is_skill_or_agent, server_of
from defer_tools_cli.reporting import Progress, unreported
from defer_tools_cli.system.files import BOM, decode

Row = dict[str, Any]
# What using a row raises if it has a known type but another shape.
WRONG_SHAPE = (KeyError, TypeError, AttributeError, ValueError, OverflowError)

_DECODER, _AROUND_A_ROW = json.JSONDecoder(), f"{BOM} \t\r\n"
_BATCH_BYTES = 2**20
_RECENT_FILES, _OPENING_ROWS, _RECENT_DAYS = 20, 200, 30
_MOST_BYTES_PER_TOKEN = 10
_OPENING_HOOKS = ("SessionStart", "UserPromptSubmit")
# These tools' calls also count for the skill or agent that their input names.
NAMING_KEYS = {"Skill": "skill", "Agent": "subagent_type"}


class Transcript(NamedTuple):
    modified: float
    size: int
    path: Path

    @property
    def is_subagent(self) -> bool:
        return "subagents" in self.path.parts


def find_transcripts(folder: Path, pattern: str) -> list[Transcript]:
    """The transcripts that match the glob `pattern` in `folder`, oldest first."""
    found = []
    for path in folder.glob(pattern):
        with suppress(OSError):
            if path.is_file():
                status = path.stat()
                found.append(Transcript(status.st_mtime, status.st_size, path))
    return sorted(found)


class TranscriptReader:
    """Reads rows without ever failing. `skipped` counts what it could not read."""

    def __init__(self, progress: Progress = unreported, total_bytes: int | None = None) -> None:
        self.skipped = {"torn_rows": 0, "unknown_rows": 0, "unreadable_files": 0}
        self._progress, self._total_bytes, self._bytes_read = progress, total_bytes, 0

    def rows(self, transcript: Transcript) -> Iterator[Row]:
        """Each row whose type dtm knows."""
        for line in self._lines(transcript.path):
            try:
                # A third quicker than json.loads, which looks for an encoding and for white space.
                text = decode(line).strip(_AROUND_A_ROW)
                row, end = _DECODER.raw_decode(text)
                is_torn = end < len(text)
            except (ValueError, RecursionError):
                is_torn = True
            if is_torn:
                self.skipped["torn_rows"] += 1
                continue
            row_type = row.get("type") if isinstance(row, dict) else None
            if isinstance(row_type, str) and row_type in names.TRANSCRIPT_ROW_TYPES:
                yield row
            else:
                self.skipped["unknown_rows"] += 1

    def _lines(self, path: Path) -> Iterator[bytes]:
        try:
            with path.open("rb") as file:
                while lines := file.readlines(_BATCH_BYTES):
                    yield from filter(bytes.strip, lines)
                    self._bytes_read += sum(map(len, lines))
                    self._progress(self._bytes_read, self._total_bytes)
        except OSError:
            self.skipped["unreadable_files"] += 1


@dataclass(frozen=True)
class ToolUsage:
    """How often each tool, skill and agent was used. It holds their names, and no text of a conversation.

    `used_in` counts conversations, and `calls` counts calls. `loaded` has the schema sizes of the latest
    conversation, where transcripts record them.
    """

    conversations: int
    used_in: Counter[str]
    calls: Counter[str]
    loaded: dict[str, int]
    skipped: dict[str, int]

    def share(self, tool: str) -> float:
        """The fraction of conversations that used `tool`."""
        return self.used_in[tool] / self.conversations


def read_usage(projects: Path, days: int, progress: Progress = unreported) -> ToolUsage:
    """Count the calls of the last `days` days in all transcripts below `projects`."""
    start = datetime.now(UTC) - timedelta(days=days)
    transcripts = [
        found for found in find_transcripts(projects, "**/*.jsonl") if found.modified >= start.timestamp()
    ]
    reader = TranscriptReader(progress, sum(transcript.size for transcript in transcripts))
    calls_by_session: defaultdict[str, list[str]] = defaultdict(list)
    seen: set[tuple[str, str]] = set()
    loaded: dict[str, int] = {}
    for transcript in transcripts:
        for row in reader.rows(transcript):
            try:
                if row["type"] == "api-request-shape" and not transcript.is_subagent:
                    loaded = loaded_sizes(row["shape"]["tools"])
                elif row["type"] == "assistant" and time_of(row) >= start:
                    # A resumed or forked conversation repeats the calls of the older one that it came from.
                    new = [call for call in _calls_in(row["message"]["content"]) if call not in seen]
                    calls_by_session[row["sessionId"]] += [name for _, name in new]
                    seen.update(new)
            except WRONG_SHAPE:
                reader.skipped["unknown_rows"] += 1
    return ToolUsage(
        conversations=len(calls_by_session),
        used_in=Counter(name for called in calls_by_session.values() for name in set(called)),
        calls=Counter(name for _, name in seen),
        loaded=loaded,
        skipped=reader.skipped,
    )


def time_of(row: Row) -> datetime:
    return datetime.fromisoformat(row["timestamp"]).astimezone()


def _calls_in(content: Any) -> list[tuple[str, str]]:
    """The (id, name) of each tool call in a message, and one more for the skill or agent that it names."""
    blocks = [] if isinstance(content, str) else content
    calls = []
    for block in (block for block in blocks if block["type"] == "tool_use"):
        name = str(block["name"])
        calls.append((block["id"], name))
        if name in NAMING_KEYS and isinstance(block.get("input"), dict):
            entry = f"{name}({str(block['input'].get(NAMING_KEYS[name], '')).lstrip('/')})"
            if is_skill_or_agent(entry) and "*" not in entry:
                calls.append((block["id"], entry))
    return calls


@dataclass
class Opening:
    """What a conversation began with. It gives an estimate for servers and hooks that dtm may not start.

    `tools` has the MCP tools, and `schemas` the bytes of those that were loaded. `hook_bytes` is None if Claude
    never answered.
    """

    schemas: dict[str, int] = field(default_factory=dict)
    tools: set[str] = field(default_factory=set)
    hook_bytes: int | None = None


def recent_opening(folder: Path, pattern: str = "*.jsonl") -> Opening:
    """The openings of the latest conversations as one. The newest that had a server speaks for all its tools."""
    recent = Opening()
    for opening in map(_opening, _first_rows_of_latest(folder, pattern)):
        known = set(map(server_of, recent.tools))
        new = {name for name in opening.tools if server_of(name) not in known}
        recent.tools |= new
        recent.schemas |= {name: size for name, size in opening.schemas.items() if name in new}
        if recent.hook_bytes is None:
            recent.hook_bytes = opening.hook_bytes
    return recent


def latest_first_request(folder: Path) -> tuple[str, Request] | None:
    """The time and body of the latest conversation's first request with tools, unless none is recent."""
    return next(filter(None, map(_first_request, _first_rows_of_latest(folder, "*.jsonl"))), None)


def bytes_per_token(projects: Path) -> float | None:
    """The bytes of a first request for each token billed, in the latest transcripts below `projects`, if any tell."""
    ratios = []
    for rows in _first_rows_of_latest(projects, "*/*.jsonl"):
        with suppress(*WRONG_SHAPE, StopIteration, ZeroDivisionError):
            if first := _first_request(rows):
                answer = next(row for row in rows if row["type"] == "assistant")
                ratios.append(first[1].size / prompt_tokens(answer["message"]["usage"]))
    # An image, or a gateway that reports no real usage, gives a ratio that no text has.
    plausible = [ratio for ratio in ratios if 1 <= ratio <= _MOST_BYTES_PER_TOKEN]
    return median(plausible) if plausible else None


def prompt_tokens(usage: Row) -> int:
    """All the tokens that a request sent, cached or not."""
    cached = (usage.get("cache_read_input_tokens") or 0) + (usage.get("cache_creation_input_tokens") or 0)
    return int(cached + (usage.get("input_tokens") or 0))


def _first_request(rows: Iterator[Row]) -> tuple[str, Request] | None:
    """Read `rows` up to the first request with tools. None if there is none, or if it is not recent."""
    shapes: dict[str, Any] = {}
    messages: dict[str, Any] = {}
    with suppress(*WRONG_SHAPE):
        for row in rows:
            if row["type"] == "api-request-shape":
                shapes[row["shapeHash"]] = row["shape"]
            elif row["type"] == "api-request-blob":
                messages[row["hash"]] = row["message"]
            elif row["type"] == "api-request" and not row["keep"] and shapes[row["shapeHash"]].get("tools"):
                if time_of(row) < datetime.now(UTC) - timedelta(days=_RECENT_DAYS):
                    break
                # Betas travel in a header.
                body = {key: value for key, value in row["params"].items() if key != "betas"}
                body |= shapes[row["shapeHash"]] | {"messages": [messages[key] for key in row["tail"]]}
                if message_texts(body):
                    return row["timestamp"], Request.of(body, "")
    return None


def _first_rows_of_latest(folder: Path, pattern: str) -> Iterator[Iterator[Row]]:
    """The first rows of each of the latest transcripts, newest first."""
    for transcript in reversed(find_transcripts(folder, pattern)[-_RECENT_FILES:]):
        yield islice(TranscriptReader().rows(transcript), _OPENING_ROWS)


def _opening(rows: Iterable[Row]) -> Opening:
    """Read one transcript's rows up to Claude's first answer."""
    opening, hook_bytes = Opening(), 0
    for row in rows:
        with suppress(*WRONG_SHAPE):
            attachment = row.get("attachment", {})
            if row["type"] == "api-request-shape":
                sizes = loaded_sizes(row["shape"]["tools"])
                opening.schemas = {name: size for name, size in sizes.items() if is_mcp_tool(name)}
            elif attachment.get("type") == "deferred_tools_delta":
                opening.tools.update(filter(is_mcp_tool, attachment["addedNames"]))
            elif attachment.get("hookEvent") in _OPENING_HOOKS and attachment.get("content"):
                said = f"{attachment['hookName']} hook success: {attachment['content']}"
                hook_bytes += size_of(said)
            elif row["type"] == "assistant":
                opening.hook_bytes = hook_bytes
                break
    opening.tools.update(opening.schemas)
    return opening
