"""Annotations for GitHub Actions."""

from collections.abc import Iterator

from defer_tools_cli.validation.findings import Report, path_in_checkout

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(report: Report) -> Iterator[str]:
    for finding in report.findings:
        level = "notice" if finding.severity == "note" else finding.severity
        message = f"{finding.message} {finding.effect}\n{finding.fix}"
        yield annotation(
            level,
            path_in_checkout(report.root, finding.file),
            finding.line,
            finding.column,
            finding.rule,
            message,
        )


def annotation(level: str, file: str, line: int, column: int, title: str, message: str) -> str:
    place = f"file={file.translate(_IN_PROPERTY)},line={line},col={column}"
    return f"::{level} {place},title={title.translate(_IN_PROPERTY)}::{message.translate(_IN_MESSAGE)}"
