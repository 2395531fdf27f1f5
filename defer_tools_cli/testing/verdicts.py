"""What a test says of each component. Its verdict is a finding: passed, an error or not tried."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from defer_tools_cli.components.kind import Component
from defer_tools_cli.formats.secrets import redacted
from defer_tools_cli.reporting import counted
from defer_tools_cli.validation.findings import Finding, Report, all_pass

_MOST_LINES, _MOST_CHARACTERS = 5, 600
# The line of a crash that says what went wrong, and those that only say where.
_CAUSE = re.compile(r"\s*(?:Uncaught )?(?:[\w.]*(?:Error|Exception)(?: \[\w+\])?|error|fatal|panic): ")
# A shell reports its own errors as "SCRIPT: LINE: ...".
SHELL_ERROR = re.compile(r".+?: (?:line )?\d+: ")
_STACK = re.compile(r"\s+at \S|\s*[\^~{}\[\],]*\s*$|Node\.js v|Bun v")


@dataclass(frozen=True)
class ComponentReport(Report):
    """The report of `dtm test`. `inherited` has each tested plugin, and how many failures --only-new took out."""

    SUCCESS = "No failure"

    inherited: dict[str, int]

    @property
    def summary(self) -> str:
        passed, failed, not_tried = (len(self.of(level)) for level in ("passed", "error", "not tried"))
        counts = f"{passed:,} passed, {failed:,} failed, {not_tried:,} not tried"
        inherited = sum(self.inherited.values())
        left_out = f" Not counted: {counted(inherited, 'inherited failure')}." if inherited else ""
        programs = sorted({verdict.to_install for verdict in self.findings} - {""})
        advice = f" To try more, install {', '.join(programs)}." if programs else ""
        return f"{counts} in {counted(self.plugin_count, 'plugin')}.{left_out}{advice}"

    def as_json(self) -> dict[str, Any]:
        plugins = []
        for name, inherited in self.inherited.items():
            own = [verdict for verdict in self.findings if verdict.plugin == name]
            components = list(map(_as_json, own))
            plugins.append(
                {"name": name, "ok": all_pass(own), "inherited": inherited, "components": components}
            )
        return {"marketplace": str(self.root), "plugins": plugins}


def _as_json(verdict: Finding) -> dict[str, Any]:
    about = {key: getattr(verdict.component, key) for key in ("kind", "name", "file", "line", "when")}
    return about | {"status": verdict.label, "message": f"{verdict.text}\n{verdict.fix}".strip()}


def on_component(component: Component, verdict: Finding) -> Finding:
    """`verdict`, as one on `component`."""
    return replace(
        verdict, rule=component.kind, component=component, file=component.file, line=component.line
    )


def passed(component: Component, message: str = "", own_words: str = "") -> Finding:
    details = redacted(own_words).strip()[:_MOST_CHARACTERS]
    return on_component(component, Finding(component.kind, "passed", message, details=details))


def not_tried(component: Component, reason: str, fix: str = "") -> Finding:
    return on_component(component, Finding(component.kind, "not tried", reason, fix))


def failed(component: Component, what: str, own_error: str = "") -> Finding:
    """A failed verdict that says `what` and the cause and last lines of the component's own error, without secrets."""
    lines = [line for line in own_error.splitlines() if not _STACK.match(line)]
    causes = [line[:_MOST_CHARACTERS] for line in lines if _CAUSE.match(line)]
    ending = "\n".join(lines[-_MOST_LINES:])[-_MOST_CHARACTERS:]
    if causes and causes[-1] not in ending:
        ending = f"{causes[-1]}\n{ending}"
    message, details = (redacted(text) for text in (what, ending.rstrip()))
    return on_component(component, Finding(component.kind, "error", message, details=details))


def cause_in(error: str) -> str:
    """The line of `error` that says what went wrong, without the numbers that change when code moves."""
    lines = error.split("\n")
    return re.sub("[0-9]+", "", next(filter(_CAUSE.match, lines), lines[-1]))


def log_messages(log: str) -> Iterator[str]:
    """The messages in a debug log, which quotes a message of several lines as JSON."""
    for line in log.split("\n"):
        message = line.partition("] ")[2]
        with suppress(ValueError):
            message = json.loads(message) if message.startswith('"') else message
        yield message
