"""Summaries in Markdown, for a pull-request comment or a job's summary page."""

import re
from collections.abc import Iterable, Iterator

from defer_tools_cli.reporting import counted
from defer_tools_cli.validation.findings import Report, path_in_checkout

# A comment on GitHub holds 65,536 characters, and may have the summaries of all three commands.
_MOST_CHARACTERS_OF_A_LIST = 14_000
_MOST_CHARACTERS_OF_A_TEXT = 700
_ORDER = ("error", "warning", "note")


def literal(text: str) -> str:
    """`text` as a code span, in which nothing is markup, a link or a mention."""
    text = " ".join(text.split())[:_MOST_CHARACTERS_OF_A_TEXT]
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"{fence}{text}{fence}"


def bullets(items: Iterable[str]) -> Iterator[str]:
    """The lines of a list, which is cut short if it would not fit a comment."""
    room, left_out = _MOST_CHARACTERS_OF_A_LIST, 0
    for item in items:
        room -= len(item)
        left_out += room < 0
        if room >= 0:
            yield f"- {item}"
    if left_out:
        yield f"- and {left_out:,} more, which `--format text` shows"
    yield ""


def heading(command: str, is_ok: bool) -> list[str]:
    return [f"## dtm {command}: {'passed' if is_ok else 'failed'}", ""]


def finding_lines(report: Report) -> Iterator[str]:
    """The count of a report's findings, and then each of them, the errors first."""
    yield from (f"{report.counts} in {counted(report.plugin_count, 'plugin')}.", "")
    yield from bullets(
        f"**{finding.severity}** {literal(finding.rule)}{f' in {literal(finding.plugin)}' if finding.plugin else ''}, "
        f"{literal(f'{path_in_checkout(report.root, finding.file)}:{finding.line}')}: "
        f"{literal(finding.message)} Fix: {literal(finding.fix)}"
        for finding in sorted(report.findings, key=lambda finding: _ORDER.index(finding.severity))
    )
