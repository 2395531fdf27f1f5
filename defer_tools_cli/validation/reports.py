"""A report for other programs: as annotations for GitHub Actions, as Markdown and as SARIF."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from defer_tools_cli import __version__
from defer_tools_cli.validation.findings import Finding, FindingGroup, Report, grouped
from defer_tools_cli.validation.rule import Rule
from defer_tools_cli.vcs.repository import repository_of

_ANNOTATION_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
# A comment on GitHub holds 65,536 characters, and may have the summaries of all three commands.
_MOST_CHARACTERS_OF_A_LIST = 14_000
_MOST_CHARACTERS_OF_A_TEXT = 700


def annotations(report: Report) -> Iterator[str]:
    """A workflow command for each problem."""
    for finding in report.findings:
        if level := _ANNOTATION_LEVELS.get(finding.severity):
            file = path_in_checkout(report.root, finding.file).translate(_IN_PROPERTY)
            title = finding.title.translate(_IN_PROPERTY)
            problem = f"{finding.text} {finding.effect}".strip()
            message = f"{problem}\n{finding.fix}".strip().translate(_IN_MESSAGE)
            yield f"::{level} file={file},line={finding.line},col={finding.column},title={title}::{message}"


def markdown(report: Report, strict: bool, verbose: bool, introduction: Iterable[str] = ()) -> Iterator[str]:
    """The lines of a pull-request comment or a job's summary page, the gravest findings first."""
    yield from (f"## dtm {report.command}: {'passed' if report.passes(strict) else 'failed'}", "")
    yield from (*introduction, report.summary, "")
    groups = grouped(report.findings, is_whole=verbose)
    yield from cut_short(line for group in groups for line in _group_lines(report, group))


def _group_lines(report: Report, group: FindingGroup) -> Iterator[str]:
    first = group.shown[0]
    heading = literal(first.message or first.label if first.component else first.rule)
    yield f"- **{first.label}** {heading}" + (
        f" Fix: {literal(group.shared_fix)}" if group.shared_fix else ""
    )
    for finding in group.shown:
        place = literal(f"{path_in_checkout(report.root, finding.file)}:{finding.line}")
        plugin = f" in {literal(finding.plugin)}" if finding.plugin else ""
        text = f"{finding.title} {finding.details}" if finding.component else finding.text
        fix = f" Fix: {literal(finding.fix)}" if finding.fix and not group.shared_fix else ""
        yield f"  - {place}{plugin}: {literal(text)}{fix}"
    if group.hidden:
        yield f"  - {literal(group.rest)}"


def literal(text: str) -> str:
    """`text` as a code span, in which nothing is markup, a link or a mention."""
    text = " ".join(text.split())[:_MOST_CHARACTERS_OF_A_TEXT]
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"{fence}{text}{fence}"


def cut_short(items: Iterable[str]) -> Iterator[str]:
    """The lines of a list, which is cut short if it would not fit a comment."""
    room, left_out = _MOST_CHARACTERS_OF_A_LIST, 0
    for item in items:
        room -= len(item)
        left_out += room < 0
        if room >= 0:
            yield item
    if left_out:
        yield f"- and {left_out:,} more, which `--format text --verbose` shows"
    yield ""


def sarif(report: Report, rules: Iterable[Rule]) -> dict[str, Any]:
    """The report as SARIF 2.1.0, for code scanning."""
    driver = {"name": "dtm", "version": __version__, "rules": [_rule_descriptor(rule) for rule in rules]}
    seen: Counter[tuple[str, ...]] = Counter()
    results = []
    for finding in report.findings:
        seen[finding.public_identity] += 1
        results.append(_result(report, finding, seen[finding.public_identity]))
    # Code scanning takes one upload for each category, which is the id up to its last slash.
    category = PurePosixPath("dtm", report.command, path_in_checkout(report.root, ""))
    run = {
        "tool": {"driver": driver},
        "automationDetails": {"id": f"{category}/"},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _rule_descriptor(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "shortDescription": _message(rule.finds),
        "fullDescription": _message(f"{rule.finds} {rule.effect}"),
        "help": _message(f"{rule.effect} {rule.fix}"),
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(report: Report, finding: Finding, occurrence: int) -> dict[str, Any]:
    """A finding as a SARIF result. `occurrence` tells apart findings with the same identity."""
    end_line, end_column = finding.end or (finding.line, finding.column + 1)
    fingerprint = sha256(ascii(finding.public_identity).encode()).hexdigest()[:16]
    location = {
        "artifactLocation": {"uri": quote(os.fsencode(path_in_checkout(report.root, finding.file)))},
        "region": {
            "startLine": finding.line,
            "startColumn": finding.column,
            "endLine": end_line,
            "endColumn": end_column,
        },
    }
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": _message(f"{finding.message} {finding.effect} {finding.fix}"),
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint}:{occurrence}"},
        "properties": {"plugin": finding.plugin},
    }


def _message(text: str) -> dict[str, str]:
    """`text` as a SARIF message object, escaped."""
    # In SARIF, [text](address) is a link, and {0} a placeholder.
    return {"text": text.replace("](", "\\](").replace("{", "{{").replace("}", "}}")}


def path_in_checkout(root: Path, file: str) -> str:
    """The path of `file` from the top of the current checkout, else from the current folder.

    Symlinks are resolved. A file that lies outside keeps the path `file`.
    """
    # CI services locate a finding by its path in the checkout, and cannot follow a symlink.
    top, written = repository_of(Path.cwd()) or Path.cwd(), Path(os.path.normpath(root / file))
    real = Path(os.path.realpath(written))
    candidates = [real, written] if real.exists() else [written]
    inside = (path for path in candidates if path.is_relative_to(top))
    return next((path.relative_to(top).as_posix() for path in inside), file)
