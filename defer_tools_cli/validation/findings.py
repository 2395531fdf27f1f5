"""The one type of result of `validate`, `audit`, `test` and `doctor`, and the report that gathers them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, get_args

from defer_tools_cli.components.kind import Component
from defer_tools_cli.reporting import counted, first_few
from defer_tools_cli.validation.rule import Severity

# From the gravest. Only `test` and `doctor` report what passed.
Level = Literal[Severity, "not tried", "passed"]
# Of one group. A single plugin gets half of them.
_MOST_ERRORS_SHOWN, _MOST_OTHERS_SHOWN = 10, 4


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
    # The program without which `test` could not try it.
    to_install: str = ""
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


class FindingGroup(NamedTuple):
    """The findings of one rule, or of `test` with one message: the first few, and those that are only counted."""

    shown: list[Finding]
    hidden: list[Finding]

    @property
    def shared_fix(self) -> str:
        """The fix, if all that are shown have the same."""
        return self.shown[0].fix if len({finding.fix for finding in self.shown}) == 1 else ""

    @property
    def rest(self) -> str:
        """As in "and 9 more: 7 in kettle, 2 in pot"."""
        counts = Counter(finding.plugin or "the marketplace" for finding in self.hidden)
        places = [f"{count:,} in {plugin}" for plugin, count in counts.most_common()]
        return f"and {len(self.hidden):,} more: {first_few(places, 6)}{' plugins' if places[6:] else ''}"


def grouped(findings: list[Finding], is_whole: bool) -> list[FindingGroup]:
    """`findings` in groups, the gravest first. Unless `is_whole`, each is cut short and plain passes are left out."""
    groups: dict[tuple[str, str], FindingGroup] = {}
    in_plugin: Counter[object] = Counter()
    for finding in sorted(findings, key=lambda finding: get_args(Level).index(finding.severity)):
        if finding.severity == "passed" and not finding.message and not is_whole:
            continue
        key = finding.severity, finding.message if finding.component else finding.rule
        group = groups.setdefault(key, FindingGroup([], []))
        in_plugin[key, finding.plugin] += 1
        most = _MOST_ERRORS_SHOWN if finding.severity == "error" else _MOST_OTHERS_SHOWN
        has_room = len(group.shown) < most and in_plugin[key, finding.plugin] <= most // 2
        (group.shown if is_whole or has_room else group.hidden).append(finding)
    return list(groups.values())


def all_pass(findings: list[Finding]) -> bool:
    return all(finding.severity != "error" for finding in findings)


def listing(findings: list[Finding], most: int = 10) -> str:
    """Up to `most` findings as indented lines, for use in an error or warning message."""
    more = [f"and {len(findings) - most} more"] if len(findings) > most else []
    return "\n".join(f"  {line}" for line in [*map(str, findings[:most]), *more])
