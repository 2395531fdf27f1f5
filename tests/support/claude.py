"""Driving the real Claude Code, and reading what it sends without dtm's own measuring code."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from defer_tools_cli.claude_code.stub_api import stub_api
from tests.support.commands import run


def claude_plugin(*arguments, **options):
    return run("claude", "plugin", *arguments, **options)


def installed():
    return {row["id"]: row for row in claude_plugin("list", "--json").json if "@builtin" not in row["id"]}


def utf8_size(value):
    return len(json.dumps(value, ensure_ascii=False).encode())


@dataclass
class Sent:
    body: dict

    @property
    def loaded(self):
        return {tool["name"]: tool for tool in self.body["tools"] if not tool.get("defer_loading")}

    @property
    def tool_bytes(self):
        return sum(utf8_size(tool) for tool in self.loaded.values())

    @property
    def size(self):
        return utf8_size(self.body)

    @property
    def text(self):
        return json.dumps(self.body)

    @property
    def announced(self):
        lists = re.findall(
            r"before calling them:\\n(.*?)(?:\\n\\n|\\n<|(?<!\\)\")", json.dumps(self.body["messages"])
        )
        # A name may have a hint after it.
        return [re.match(r"[\w-]*", line)[0] for names in lists for line in names.split("\\n")]

    @property
    def results(self):
        blocks = [
            block
            for message in self.body["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
        ]
        return [block for block in blocks if block["type"] == "tool_result"]


@dataclass
class Transcript:
    requests: list
    out: str

    @property
    def first(self):
        return self.requests[0]

    @property
    def last(self):
        return self.requests[-1]


@dataclass
class Conversation:
    project: Path

    def run(self, *arguments, prompts=("hi",), calls=(), env=None):
        """Send `prompts`. The stub answers with `calls`, one a request, and then ends each turn."""
        waiting = list(calls)
        lines = [
            json.dumps({"type": "user", "message": {"role": "user", "content": prompt}}) for prompt in prompts
        ]
        with stub_api(lambda request: waiting.pop(0) if waiting and request.get("tools") else None) as stub:
            streaming = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
            result = run(
                *("claude", "-p", *(streaming if prompts[1:] else prompts), *arguments),
                cwd=self.project,
                env={"ANTHROPIC_BASE_URL": stub.url} | (env or {}),
                input="\n".join(lines) + "\n" if prompts[1:] else "",
            )
        bodies = [json.loads(request) for request in stub.requests]
        return Transcript([Sent(body) for body in bodies if body.get("tools")], result.out)
