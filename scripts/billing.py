"""Scripted conversations with the real Claude Code, against a stub that bills by size and keeps a cache.

Run them only on a scratch machine: in a test, or inside `scratch_machine()`.
"""

import hashlib
import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code.stub_api import Billed, Call, Json, stub_api

_STREAMING = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
_ALLOWED = "Read,Write,Edit,Bash,Skill,Agent"


@dataclass
class Biller:
    """Bills a request's bytes. The longest prefix that it has seen is a cache read, and the rest is a write."""

    bytes_per_token: float = 4
    cached: set[bytes] = field(default_factory=set)

    def expire_cache(self) -> None:
        self.cached.clear()

    def usage(self, request: Json, answer: Call | str | None) -> Json:
        prefix, size, read = hashlib.sha256(request["model"].encode()), 0, 0
        for block in _blocks(request):
            prefix.update(block)
            size += len(block)
            if prefix.digest() in self.cached:
                read = size
            self.cached.add(prefix.digest())
        return {
            "input_tokens": 0,
            "cache_read_input_tokens": self._tokens(read),
            "cache_creation_input_tokens": self._tokens(size) - self._tokens(read),
            "output_tokens": self._tokens(len(json.dumps(answer or "ok"))),
        }

    def _tokens(self, size: int) -> int:
        return round(size / self.bytes_per_token)


def _blocks(request: Json) -> Iterator[bytes]:
    """What the model reads, in the order in which the API caches it."""
    blocks = [tool for tool in request.get("tools", []) if not tool.get("defer_loading")]
    for content in (request.get("system", []), *(message["content"] for message in request["messages"])):
        blocks += [{"type": "text", "text": content}] if isinstance(content, str) else content
    for block in blocks:
        if block.get("type") != "text":
            read = {key: value for key, value in block.items() if key != "cache_control"}
            yield json.dumps(read, ensure_ascii=False).encode()
        # The API takes this header out of the system prompt.
        elif not block["text"].startswith("x-anthropic-billing-header"):
            yield block["text"].encode()


@dataclass(frozen=True)
class Turn:
    """A prompt, and the stub's answers to the requests that follow it, a subagent's too. None ends a turn."""

    prompt: str
    answers: Sequence[Call | str | None] = ()
    cache_expired: bool = False


@dataclass(frozen=True)
class Talk:
    """`usd` is Claude Code's own total, and `requests` are the bodies of those that had tools."""

    session_id: str
    usd: float
    requests: list[Json]


def talk(project: Path, turns: Sequence[Turn], biller: Biller, arguments: Sequence[str] = ()) -> Talk:
    """Hold one conversation in `project`. `arguments` go to `claude`, such as `--resume ID`."""
    if os.environ.get("ANTHROPIC_API_KEY") != "dummy":
        raise RuntimeError("A scripted conversation needs a scratch machine.")
    waiting: list[Call | str | None] = []

    def answer(request: Json) -> Billed:
        reply = waiting.pop(0) if waiting and request.get("tools") else None
        return Billed(reply, biller.usage(request, reply))

    with (
        stub_api(answer) as stub,
        subprocess.Popen(
            [
                "claude",
                "-p",
                *_STREAMING,
                "--permission-mode=default",
                f"--allowedTools={_ALLOWED}",
                *arguments,
            ],
            cwd=project,
            env=os.environ | {"ANTHROPIC_BASE_URL": stub.url},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as claude,
    ):
        assert claude.stdin and claude.stdout
        result: dict[str, Any] = {}
        for turn in turns:
            waiting[:] = turn.answers
            if turn.cache_expired:
                biller.expire_cache()
            message = {"type": "user", "message": {"role": "user", "content": turn.prompt}}
            print(json.dumps(message), file=claude.stdin, flush=True)
            result = next(event for event in map(json.loads, claude.stdout) if event["type"] == "result")
        claude.communicate()
    requests = [body for body in map(json.loads, stub.requests) if body.get("tools")]
    return Talk(session_id=result["session_id"], usd=result["total_cost_usd"], requests=requests)
