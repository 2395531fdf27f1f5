"""The first request of the latest real conversation in a project, as a check on the replica."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.context.parts import Part, divide, total_of
from defer_tools_cli.context.recent import OPENING_ROWS, newest_transcripts

_RECENT = timedelta(days=30)
# Transcripts give a request to within 1%.
_LARGE_DIFFERENCE, _WORTH_NAMING = 0.03, 300
_WHY_IT_DIFFERS = {
    "tools": "built-in tools (an interactive or signed-in conversation has more)",
    "system": "the system prompt",
    "other": "the prompt and its framing",
}


@dataclass(frozen=True)
class LastRequest:
    """When it was sent, its size and, if that is far from the measured one, where they differ."""

    sent_at: str
    bytes: int
    differences: list[str]


def compare_with_last(folder: Path, setup: OwnSetup, model: str, measured: list[Part]) -> LastRequest | None:
    """The latest first request among the transcripts in `folder`, unless none is recent."""
    for path in newest_transcripts([folder]):
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError), path.open("rb") as file:
            sent_at, request = _first_request(islice(file, OPENING_ROWS))
            if datetime.fromisoformat(sent_at) > datetime.now(UTC) - _RECENT:
                is_far = abs(request.size - total_of(measured)) > _LARGE_DIFFERENCE * request.size
                return LastRequest(
                    sent_at, request.size, _differences(request, setup, model, measured) if is_far else []
                )
    return None


def _first_request(lines: Iterable[bytes]) -> tuple[str, Request]:
    """The time and body of a transcript's first request with tools. Raises KeyError if it records none."""
    shapes: dict[str, Any] = {}
    messages: dict[str, Any] = {}
    for row in map(json.loads, lines):
        if row["type"] == "api-request-shape":
            shapes[row["shapeHash"]] = row["shape"]
        elif row["type"] == "api-request-blob":
            messages[row["hash"]] = row["message"]
        elif row["type"] == "api-request" and not row["keep"] and shapes[row["shapeHash"]].get("tools"):
            # Betas travel in a header.
            body = {key: value for key, value in row["params"].items() if key != "betas"}
            body |= shapes[row["shapeHash"]] | {"messages": [messages[digest] for digest in row["tail"]]}
            return row["timestamp"], Request.of(body, "")
    raise KeyError("api-request")


def _differences(request: Request, setup: OwnSetup, model: str, measured: list[Part]) -> list[str]:
    growth: Counter[str] = Counter()
    for sign, parts in ((1, divide(request, setup)), (-1, measured)):
        for part in parts:
            growth[_WHY_IT_DIFFERS.get(part.kind, f"{part.kind}: {part.name}")] += sign * part.bytes
    largest = sorted(growth.items(), key=lambda item: -abs(item[1]))[:5]
    other_model = [f"it used the model {request.model}"] if request.model != model else []
    return other_model + [
        f"{size:+,} bytes in {source}" for source, size in largest if abs(size) >= _WORTH_NAMING
    ]
