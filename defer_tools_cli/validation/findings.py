"""What validation finds."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from defer_tools_cli.reporting import counted
from defer_tools_cli.validation.rule import Severity
from defer_tools_cli.vcs.repository import repository_of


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
    """One problem, with its place, effect and fix.

    `excerpt` is part of the offending line, and `caret` is the offset of `column` within it.
    """

    rule: str
    severity: Severity
    plugin: str | None
    file: str
    line: int
    column: int
    message: str
    effect: str
    fix: str
    excerpt: str = ""
    caret: int = 0
    repair: Repair | None = None
    # The line and column just after the offending text, where that is known.
    end: tuple[int, int] | None = None
    # The host or the secret that it is about, if any. It is never shown.
    subject: str = field(default="", repr=False)

    @property
    def identity(self) -> tuple[str, ...]:
        """A key for the finding that stays the same when lines or list items move."""
        return *self.public_identity, self.subject

    @property
    def public_identity(self) -> tuple[str, ...]:
        """`identity` without anything secret."""
        return self.rule, self.plugin or "", self.file, re.sub(r"\[[0-9]+\]", "[]", self.message)

    def as_json(self) -> dict[str, Any]:
        keys = ("rule", "severity", "file", "line", "column", "plugin", "message", "effect", "fix")
        return {key: getattr(self, key) for key in keys} | {"fixable": self.repair is not None}

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message} [{self.rule}]".replace("\n", " ")


@dataclass(frozen=True)
class Report:
    """The findings about the marketplace or lone plugin that `subject` names. Paths are relative to `root`."""

    root: Path
    subject: str
    plugin_count: int
    findings: list[Finding]

    def of(self, severity: Severity) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == severity]

    @property
    def counts(self) -> str:
        """As in "1 error, 0 warnings", with the notes too if there are any."""
        levels: list[Severity] = ["error", "warning", "note"] if self.of("note") else ["error", "warning"]
        return ", ".join(counted(len(self.of(level)), level) for level in levels)

    def passes(self, strict: bool = False) -> bool:
        return not self.of("error") and not (strict and self.of("warning"))


def listing(findings: list[Finding], most: int = 10) -> str:
    """Up to `most` findings as indented lines, for use in an error or warning message."""
    more = [f"and {len(findings) - most} more"] if len(findings) > most else []
    return "\n".join(f"  {line}" for line in [*map(str, findings[:most]), *more])


def path_in_checkout(root: Path, file: str) -> str:
    """The path of `file` from the top of the current checkout, else from the current folder.

    Symlinks are resolved. A file that lies outside keeps the path `file`.
    """
    # CI services locate a finding by its path in the checkout, and cannot follow a symlink.
    top, written = repository_of(Path.cwd()) or Path.cwd(), Path(os.path.normpath(root / file))
    real = Path(os.path.realpath(written))
    inside = (path for path in ([real] if real.exists() else []) + [written] if path.is_relative_to(top))
    return next((path.relative_to(top).as_posix() for path in inside), file)
