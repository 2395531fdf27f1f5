"""Collecting the findings that checks report."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal, cast

from defer_tools_cli.claude_code import names
from defer_tools_cli.formats.document import Document, Node
from defer_tools_cli.formats.secrets import redacted
from defer_tools_cli.formats.shapes import MOST_FAULTS
from defer_tools_cli.marketplace.config import Config
from defer_tools_cli.marketplace.vendor import is_vendor_repository
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.validation.findings import Finding, Repair
from defer_tools_cli.validation.rule import Rule, Severity

_NEAR_A_SECRET = re.compile(
    r'(?:authorization|token|secret|password|key)"\s*:\s*"(?!\$)|bearer |[\w+=]{41}', re.IGNORECASE
)


class Checker:
    """Collects findings, locates them in their files, and applies dtm.toml's severities and ignored paths."""

    def __init__(self, tree: Tree, config: Config, ignored_rules: Collection[str] = ()) -> None:
        self.tree, self.config = tree, config
        # The plugin being checked, and the files that it was seen to need.
        self.plugin: str | None = None
        self.needed: set[str] = set()
        self._about = ""
        self._ignored_rules = ignored_rules
        self._counts: Counter[tuple[str, str, str | None]] = Counter()
        self._found: dict[tuple[object, ...], Finding] = {}

    @property
    def findings(self) -> list[Finding]:
        return sorted(
            self._found.values(),
            key=lambda finding: (finding.plugin or "", finding.file, finding.line, finding.column),
        )

    @cached_property
    def is_vendor(self) -> bool:
        """Whether this is one of Anthropic's own repositories, which may use reserved names."""
        return is_vendor_repository(self.tree.root)

    @cached_property
    def tools(self) -> frozenset[str]:
        """The names of the known tools: the built-in ones, and those that dtm.toml adds."""
        # Names that `measure` has seen here are left out, since a verdict must be the same on every machine.
        return names.TOOLS | self.config.known_tools

    @contextmanager
    def about(self, host_or_secret: str) -> Iterator[None]:
        """Mark the findings that are reported meanwhile as being about a host or a secret."""
        self._about = host_or_secret
        yield
        self._about = ""

    def add_findings(self, findings: list[Finding]) -> None:
        # Entries that share a folder lead to the same finding, which counts once.
        for finding in findings:
            key = finding.rule, finding.file, finding.line, finding.column, finding.message
            self._found.setdefault(key, finding)

    def at_value(
        self, rule: Rule, node: Node, message: str, fix: str = "", repair: Repair | None = None
    ) -> None:
        """Report a finding at a node's value."""
        place = node.document.locate(node.path)
        self._add(rule, message, fix, repair, file=node.document, span=(place.value_start, place.end))

    def at_key(
        self, rule: Rule, node: Node, message: str, fix: str = "", repair: Repair | None = None
    ) -> None:
        """Report a finding at a node's key."""
        place = node.document.locate(node.path)
        self._add(rule, message, fix, repair, file=node.document, span=(place.start, place.end))

    def in_text(
        self,
        rule: Rule,
        document: Document,
        offset: int,
        message: str,
        fix: str = "",
        repair: Repair | None = None,
    ) -> None:
        """Report a finding at a character offset in a document."""
        self._add(rule, message, fix, repair, file=document, span=(offset, offset))

    def at_line(self, rule: Rule, path: str, line: int, message: str) -> None:
        """Report a finding at the start of a line."""
        document = Document(self.tree, path)
        offset = sum(len(earlier_line) + 1 for earlier_line in document.text.split("\n")[: line - 1])
        self.in_text(rule, document, offset, message)

    def at_path(
        self, rule: Rule, path: str, message: str, fix: str = "", repair: Repair | None = None
    ) -> None:
        """Report a finding about a whole file or folder."""
        self._add(rule, message, fix, repair, file=path or ".", span=(0, 0))

    def _add(
        self,
        rule: Rule,
        message: str,
        fix: str,
        repair: Repair | None,
        file: Document | str,
        span: tuple[int, int],
    ) -> None:
        """Record a finding, with secrets hidden, unless its rule is off, ignored or over its limit here."""
        path, document = (file, None) if isinstance(file, str) else (file.path, file)
        severity = cast(Severity | Literal["off"], self.config.severity.get(rule.id, rule.severity))
        self._counts[rule.id, path, self.plugin] += 1
        is_too_many = self._counts[rule.id, path, self.plugin] > MOST_FAULTS
        if severity == "off" or is_too_many or self._is_ignored(rule.id, path):
            return
        offset, stop = span
        end = document.lines.position(stop) if document and stop > offset else None
        line, column = document.lines.position(offset) if document else (1, 1)
        excerpt, caret = document.lines.excerpt(offset) if document else ("", 0)
        if rule.is_about_secrets or _NEAR_A_SECRET.search(excerpt) or redacted(excerpt) != excerpt:
            excerpt = ""
        if repair and document:
            repair = repair._replace(made_for=hash(document.text))
        finding = Finding(
            rule.id,
            severity,
            message=redacted(message),
            fix=fix or rule.fix,
            effect=rule.effect,
            plugin=self.plugin,
            file=path,
            line=line,
            column=column,
            end=end,
            excerpt=excerpt,
            caret=caret,
            repair=repair,
            about=self._about,
        )
        self.add_findings([finding])

    def _is_ignored(self, rule: str, path: str) -> bool:
        patterns = (pattern.removeprefix("./") for pattern in self.config.ignore.get(rule, ()))
        return rule in self._ignored_rules or any(
            fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern.rstrip('/')}/*")
            for pattern in patterns
        )


def prefix_repair(node: Node) -> Repair:
    """The repair that puts ./ at the start of a string value."""
    inside_quote = node.document.locate(node.path).value_start + 1
    return Repair("replace", inside_quote, inside_quote, "./")
