"""Annotations for GitHub Actions."""

from collections.abc import Iterator

from defer_tools_cli.validation.findings import Report

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(report: Report) -> Iterator[str]:
    for finding in report.findings:
        level = "notice" if finding.severity == "note" else finding.severity
        file = report.path_from_here(finding).translate(_IN_PROPERTY)
        message = f"{finding.message} {finding.effect}\n{finding.fix}".translate(_IN_MESSAGE)
        place = f"file={file},line={finding.line},col={finding.column}"
        yield f"::{level} {place},title={finding.rule}::{message}"
