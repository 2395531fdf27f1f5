"""What a test says of each component."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from defer_tools_cli.components.kind import Component
from defer_tools_cli.formats.addresses import without_credentials
from defer_tools_cli.formats.secrets import redacted

Status = Literal["passed", "failed", "not tried"]
NEEDS_RUN_CODE = "It needs --run-code."
_MOST_LINES, _MOST_CHARACTERS = 5, 600


@dataclass(frozen=True)
class Verdict:
    component: Component
    status: Status
    message: str = ""

    def as_json(self) -> dict[str, Any]:
        about = {key: getattr(self.component, key) for key in ("kind", "name", "file", "line", "when")}
        return about | {"status": self.status, "message": self.message}


@dataclass(frozen=True)
class PluginResult:
    name: str
    verdicts: list[Verdict]

    @property
    def ok(self) -> bool:
        return all(verdict.status != "failed" for verdict in self.verdicts)

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "ok": self.ok,
            "components": [verdict.as_json() for verdict in self.verdicts],
        }


def failed(component: Component, what: str, own_error: str = "") -> Verdict:
    """A failed verdict that says `what` and the last lines of the component's own error, without secrets."""
    ending = "\n".join(own_error.strip().splitlines()[-_MOST_LINES:])[-_MOST_CHARACTERS:]
    return Verdict(component, "failed", redacted(without_credentials(f"{what}\n{ending}".strip())))


def log_messages(log: str) -> Iterator[str]:
    """The messages in a debug log, which quotes a message of several lines as JSON."""
    for line in log.split("\n"):
        message = line.partition("] ")[2]
        with suppress(ValueError):
            message = json.loads(message) if message.startswith('"') else message
        yield message
