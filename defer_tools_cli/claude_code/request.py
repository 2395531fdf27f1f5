"""A request that Claude Code sent, and the size of its parts."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_ANNOUNCEMENT = re.compile(r"before calling them:\n((?:[\w.-]+(?:\n|$))+)")


@dataclass(frozen=True)
class Request:
    """A first request. `loaded` has the bytes of each loaded schema."""

    model: str
    size: int
    loaded: dict[str, int]
    log: str
    body: dict[str, Any]

    @classmethod
    def of(cls, body: dict[str, Any], log: str) -> "Request":
        return cls(body["model"], size_of(body), loaded_sizes(body["tools"]), log, body)

    @property
    def announced(self) -> list[str]:
        """The names of the deferred tools, which a request lists in its messages."""
        lists = (found for text in message_texts(self.body) for found in _ANNOUNCEMENT.findall(text))
        return [name for names in lists for name in names.split()]

    def with_paths(self, real_paths: dict[Path, Path]) -> "Request":
        """This request, with each scratch path in it replaced by the real one that it stood for."""
        text = json.dumps(self.body)
        for scratch, real in real_paths.items():
            text = text.replace(json.dumps(str(scratch))[1:-1], json.dumps(str(real))[1:-1])
        return Request.of(json.loads(text), self.log)

    @property
    def tool_bytes(self) -> int:
        return sum(self.loaded.values())

    @property
    def cut_skill_listing(self) -> bool:
        """Whether Claude Code shortened the list of skills to fit its budget."""
        return "Skill listing over budget" in self.log

    def totals(self) -> dict[str, int]:
        return {"tool_bytes": self.tool_bytes, "request_bytes": self.size}

    def plugin_failure(self) -> str | None:
        """The log's message about a plugin that failed to load, if there is one."""
        reason = re.search(r"Failed to load (?:session )?plugin.*", self.log)
        return reason[0][:300] if reason else None

    def mod_failure(self, plugin: str) -> str | None:
        """Why the mod of `plugin` did not load, or None if it did."""
        if f"hooks module {plugin}@inline loaded" in self.log:
            return None
        reason = re.search(rf"{re.escape(plugin)}\b.*?(?:not loaded|not load|failed to load): (.*)", self.log)
        return reason[1][:300] if reason else "Claude Code gave no reason"


def size_of(value: object) -> int:
    """The bytes that `value` takes in a request: its JSON, in UTF-8."""
    # Half of a surrogate pair has no UTF-8, and is sent as an escape.
    return len(json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace"))


def loaded_sizes(tools: list[dict[str, Any]]) -> dict[str, int]:
    """The bytes of each tool's schema, for the tools that are not deferred."""
    return {tool["name"]: size_of(tool) for tool in tools if not tool.get("defer_loading")}


def message_texts(body: dict[str, Any]) -> list[str]:
    texts = []
    for message in body["messages"]:
        if isinstance(message["content"], str):
            texts.append(message["content"])
        else:
            texts += [block.get("text", "") for block in message["content"]]
    return texts
