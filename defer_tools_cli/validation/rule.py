"""A rule: the one source of its findings' wording, of `dtm explain` and of docs/rules.md."""

from enum import StrEnum
from typing import Any, Literal, NamedTuple

Severity = Literal["error", "warning", "note"]


class Group(StrEnum):
    """The headings under which rules are listed, in their order."""

    FILES = "Files"
    CATALOG = "Catalog"
    SOURCES = "Sources"
    MANIFESTS = "Manifests"
    LAYOUT = "Layout and frontmatter"
    HOOKS = "Hooks and mods"
    SERVERS = "Servers"
    AUDIT = "Audit and policy"


class Example(NamedTuple):
    """A file in a plugin, with one text that breaks the rule and one that passes. The tests try both."""

    file: str
    wrong: str
    right: str


class Rule(NamedTuple):
    """One kind of finding, with its explanation. Its id never changes.

    `finds` is what it detects, `effect` what happens to users, and `fix` the usual remedy.
    """

    id: str
    severity: Severity
    group: Group
    finds: str
    effect: str
    fix: str
    # Whether `--fix` can repair some of its findings.
    fixable: bool = False
    example: Example | None = None
    # Whether the offending line must stay out of reports.
    is_about_secrets: bool = False

    def as_json(self) -> dict[str, Any]:
        keys = ("id", "severity", "group", "finds", "effect", "fix", "fixable")
        example = self.example._asdict() if self.example else None
        return {key: getattr(self, key) for key in keys} | {"example": example}
