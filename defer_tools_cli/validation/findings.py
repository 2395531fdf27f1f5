"""The one type of result of `validate`, `audit`, `test` and `doctor`, and the report that gathers them."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from defer_tools_cli.components.kind import Component
from defer_tools_cli.reporting import counted
from defer_tools_cli.validation.rule import Severity

# From the gravest. Only `test` and `doctor` report what passed.
Level = Literal[Severity, "not tried", "passed"]


class Repair(NamedTuple):
    """A safe change to a file. The action `replace` puts `text` between `start` and `end`."""

    action: Literal["replace", "executable-bit", "line-ends", "move-catalog"]
    start: int = 0
    end: int = 0
    text: str = ""
    # The hash of the text that `start` and `end` are offsets into.
    made_for: int | None = None


@dataclass(frozen=True)
class Finding:
    """What one check found: a problem with its fix, or that the check passed or was not tried.

    `rule` is a rule's id, the kind of a tested component, or the name of a check of the user's set-up.
    """

    rule: str
    severity: Level
    message: str
    fix: str = ""
    effect: str = ""
    # Lines that go below the message, such as a program's own error.
    details: str = ""
    plugin: str | None = None
    # What `test` tried.
    component: Component | None = None
    file: str = ""
    line: int = 1
    column: int = 1
    # The line and column just after the offending text, where that is known.
    end: tuple[int, int] | None = None
    # Part of the offending line, and the offset of `column` within it.
    excerpt: str = ""
    caret: int = 0
    repair: Repair | None = None
    # The arguments of the `claude plugin` command with which `doctor --fix` fixes it.
    command: tuple[str, ...] = ()
    # What tells it from others with the same message: a host, a secret or the cause of a crash. Never shown.
    about: str = field(default="", repr=False)

    @property
    def title(self) -> str:
        return f"{self.rule} {self.component.when or self.component.name}" if self.component else self.rule

    @property
    def label(self) -> str:
        """Its severity, in the word of its command."""
        return "failed" if self.component and self.severity == "error" else self.severity

    @property
    def text(self) -> str:
        return f"{self.message}\n{self.details}".strip()

    @property
    def identity(self) -> tuple[str, ...]:
        """A key for the finding that stays the same when lines or list items move."""
        return *self.public_identity, self.about

    @property
    def public_identity(self) -> tuple[str, ...]:
        """`identity` without anything secret."""
        return self.title, self.plugin or "", self.file, re.sub(r"\[[0-9]+\]", "[]", self.message)

    def as_json(self) -> dict[str, Any]:
        keys = ("rule", "severity", "file", "line", "column", "plugin", "message", "effect", "fix")
        return {key: getattr(self, key) for key in keys} | {"fixable": self.repair is not None}

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message} [{self.rule}]".replace("\n", " ")


@dataclass(frozen=True)
class Report:
    """What `command` found in `checked`, a marketplace or a plugin. Paths are relative to `root`."""

    SUCCESS: ClassVar[str] = "Passed"

    command: str
    root: Path
    checked: str
    plugin_count: int
    findings: list[Finding]

    def of(self, severity: Level) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == severity]

    @property
    def summary(self) -> str:
        """As in "1 error, 0 warnings in 2 plugins.", with the notes too if there are any."""
        levels: list[Severity] = ["error", "warning", "note"] if self.of("note") else ["error", "warning"]
        counts = ", ".join(counted(len(self.of(level)), level) for level in levels)
        return f"{counts} in {counted(self.plugin_count, 'plugin')}."

    def passes(self, strict: bool = False) -> bool:
        return all_pass(self.findings) and not (strict and self.of("warning"))

    def as_json(self) -> dict[str, Any]:
        return {"root": str(self.root), "findings": [finding.as_json() for finding in self.findings]}


def all_pass(findings: list[Finding]) -> bool:
    return all(finding.severity != "error" for finding in findings)


def listing(findings: list[Finding], most: int = 10) -> str:
    """Up to `most` findings as indented lines, for use in an error or warning message."""
    more = [f"and {len(findings) - most} more"] if len(findings) > most else []
    return "\n".join(f"  {line}" for line in [*map(str, findings[:most]), *more])
