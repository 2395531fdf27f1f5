"""What a test says of each component."""

import json
import re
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
# The line of a crash that says what went wrong, and those that only say where.
_CAUSE = re.compile(r"\s*(?:Uncaught )?(?:[\w.]*(?:Error|Exception)(?: \[\w+\])?|error|fatal|panic): ")
_STACK = re.compile(r"\s+at \S|\s*[\^~{}\[\],]*\s*$|Node\.js v|Bun v")


@dataclass(frozen=True)
class Verdict:
    component: Component
    status: Status
    message: str = ""
    # What to put in dtm.toml, if the failure may be the machine's.
    advice: str = ""

    @property
    def text(self) -> str:
        return f"{self.message}\n{self.advice}".strip()

    @property
    def excerpt(self) -> str:
        return self.message

    @property
    def identity(self) -> tuple[str, ...]:
        """A key for a failure that stays the same when lines move: its component, what happened, and why."""
        component, (what, *error) = self.component, self.message.split("\n")
        cause = next(filter(_CAUSE.match, error), "".join(error[-1:]))
        return (
            component.kind,
            component.name,
            component.when,
            component.file,
            what,
            re.sub("[0-9]+", "", cause),
        )

    def as_json(self) -> dict[str, Any]:
        about = {key: getattr(self.component, key) for key in ("kind", "name", "file", "line", "when")}
        return about | {"status": self.status, "message": self.text}


@dataclass(frozen=True)
class PluginResult:
    """A plugin's verdicts. `inherited` counts the failures that --only-new has taken out of them."""

    name: str
    verdicts: list[Verdict]
    inherited: int = 0

    @property
    def failures(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status == "failed"]

    @property
    def ok(self) -> bool:
        return not self.failures

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "ok": self.ok,
            "inherited": self.inherited,
            "components": [verdict.as_json() for verdict in self.verdicts],
        }


def failed(component: Component, what: str, own_error: str = "") -> Verdict:
    """A failed verdict that says `what` and the cause and last lines of the component's own error, without secrets."""
    lines = [line for line in own_error.splitlines() if not _STACK.match(line)]
    causes = [line[:_MOST_CHARACTERS] for line in lines if _CAUSE.match(line)]
    ending = "\n".join(lines[-_MOST_LINES:])[-_MOST_CHARACTERS:]
    if causes and causes[-1] not in ending:
        ending = f"{causes[-1]}\n{ending}"
    return Verdict(component, "failed", redacted(without_credentials(f"{what}\n{ending}".strip())))


def log_messages(log: str) -> Iterator[str]:
    """The messages in a debug log, which quotes a message of several lines as JSON."""
    for line in log.split("\n"):
        message = line.partition("] ")[2]
        with suppress(ValueError):
            message = json.loads(message) if message.startswith('"') else message
        yield message
