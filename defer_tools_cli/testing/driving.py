"""One scripted conversation, and what Claude Code showed and sent during it."""

import itertools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from defer_tools_cli.claude_code.scratch import ScratchClaude
from defer_tools_cli.claude_code.stub_api import Call, Json

# Tells the main conversation's requests from those of subagents and hooks.
PROMPT = "Go through dtm's test."
_STREAMS = (
    "--input-format",
    "stream-json",
    "--output-format",
    "stream-json",
    "--verbose",
    "--include-hook-events",
)
# A Stop hook that always blocks would go on for ever.
_EXTRA_TURNS = 3


class Scenario(NamedTuple):
    """The script of one conversation.

    The stub answers PROMPT with `calls`, one a request. `commands` are typed after it, and `files` are put in
    the project.
    """

    calls: Sequence[Call] = ()
    commands: Sequence[str] = ()
    arguments: Sequence[str] = ()
    files: Mapping[str, str] = {}
    api_fails: bool = False
    # Called before the first answer, which waits for it.
    first: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Recording:
    """What Claude Code printed, sent and logged in one conversation.

    `rows` are its output. `requests_after` has, for each call, what was sent up to the next.
    """

    rows: list[Json]
    requests: list[Json]
    requests_after: list[list[Json]]
    log: str
    last_line: str

    def system_rows(self, subtype: str) -> list[Json]:
        return [row for row in self.rows if row.get("type") == "system" and row.get("subtype") == subtype]

    @property
    def opening(self) -> Json:
        """What Claude Code says that it has loaded."""
        return next(iter(self.system_rows("init")), {})

    def has_loaded(self, plugin: str) -> bool:
        return any(
            loaded.get("source", "").rpartition("@")[0] == plugin
            for loaded in self.opening.get("plugins", ())
        )

    def error_of(self, number: int) -> str | None:
        """The error that the scenario's call at index `number` was answered with, if any."""
        for request in filter(is_main, self.requests_after[number]):
            for block in new_blocks(request):
                if block.get("type") == "tool_result" and block.get("is_error"):
                    return re.sub("</?tool_use_error>", "", "\n".join(strings_in(block["content"])))
        return None


def play(scratch: ScratchClaude, scenario: Scenario, seconds: float) -> Recording:
    """Run `scenario` in `scratch`, and record it. Raises HungError after `seconds`."""
    requests: list[Json] = []
    requests_after: list[list[Json]] = []

    def answer(request: Json) -> Call | str | int | None:
        requests.append(request)
        if requests_after:
            requests_after[-1].append(request)
        if any(tool["name"] == "StructuredOutput" for tool in request.get("tools", ())):
            return None if len(request["messages"]) > 2 else ("StructuredOutput", {"ok": True})
        if not is_main(request):
            # As a prompt hook expects. To a subagent it is as good as any answer.
            return '{"ok": true}'
        if len(requests) == 1:
            scenario.first()
        if scenario.api_fails:
            return 400
        if len(requests_after) == len(scenario.calls):
            return None
        requests_after.append([])
        return scenario.calls[len(requests_after) - 1]

    for name, text in scenario.files.items():
        (scratch.project / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch.project / name).write_text(text, encoding="utf-8")
    typed = "".join(
        json.dumps({"type": "user", "message": {"role": "user", "content": text}}) + "\n"
        for text in (PROMPT, *scenario.commands)
    )
    arguments = ["-p", *_STREAMS, f"--max-turns={len(scenario.calls) + _EXTRA_TURNS}", *scenario.arguments]
    run = scratch.converse(arguments, seconds, answer, typed=typed)
    rows = [
        json.loads(line)
        for line in run.outcome.stdout.split("\n")
        if line.startswith('{"type"') and line.endswith("}")
    ]
    requests_after += [[] for _ in scenario.calls[len(requests_after) :]]
    return Recording(rows, requests, requests_after, run.log, run.outcome.last_line)


def is_main(request: Json) -> bool:
    """Whether `request` is from the main conversation, not from a subagent or a hook."""
    return bool(request.get("tools")) and PROMPT in strings_in(request["messages"][0])


def new_blocks(request: Json) -> list[Json]:
    """The content blocks that `request` has after Claude's last answer."""
    messages = itertools.takewhile(
        lambda message: message["role"] != "assistant", reversed(request["messages"])
    )
    contents = (message["content"] for message in messages)
    return [
        block
        for content in contents
        for block in ([{"text": content}] if isinstance(content, str) else content)
    ]


def strings_in(value: Any) -> list[str]:
    """The texts of messages and their blocks."""
    if isinstance(value, dict):
        return strings_in(value.get("text") or value.get("content"))
    if isinstance(value, list):
        return [text for item in value for text in strings_in(item)]
    return [value.strip()] if isinstance(value, str) else []
