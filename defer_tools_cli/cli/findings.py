"""Printing the findings of `validate`, `audit`, `test` and the checks of the user's set-up."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import typer

from defer_tools_cli.cli import output
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.reporting import counted
from defer_tools_cli.validation import reports
from defer_tools_cli.validation.findings import Finding, Level, Report, all_pass
from defer_tools_cli.validation.rule import Rule

COLOURS: dict[Level, str] = {
    "error": "red",
    "warning": "yellow",
    "note": "cyan",
    "not tried": "yellow",
    "passed": "green",
}
_CHECK_LABELS = {"error": "FAIL", "warning": "warn", "passed": "ok"}
_CHECK_STATUSES = {"error": "failure", "warning": "warning", "passed": "ok"}


def print_report(
    report: Report,
    form: str,
    strict: bool = False,
    rules: Iterable[Rule] = (),
    more_json: dict[str, Any] | None = None,
) -> None:
    """Print the report in the format `form`. SARIF describes the `rules`, and JSON also has `more_json`."""
    if form == "json":
        output.say_json({"ok": report.passes(strict)} | report.as_json() | (more_json or {}))
    elif form == "sarif":
        output.say_json(reports.sarif(report, rules))
    elif form == "markdown":
        output.say_lines(reports.markdown(report, strict))
    elif form == "github":
        for annotation in reports.annotations(report):
            output.say_annotation(annotation)
    else:
        _show_report(report, strict)


def show_checks(
    root: Path | None,
    checks: list[Finding],
    as_json: bool,
    success_message: str,
    more_json: dict[str, Any] | None = None,
) -> None:
    """Print the checks of a set-up and a closing line, and exit with 1 if any of them failed."""
    if as_json:
        listed = [
            {
                "name": check.rule,
                "status": _CHECK_STATUSES[check.severity],
                "message": check.text,
                "fix": check.fix,
            }
            for check in checks
        ]
        output.say_json(
            {"ok": all_pass(checks), "marketplace": root and str(root), "checks": listed} | (more_json or {})
        )
    else:
        for check in checks:
            _show_finding(check)
        failures = sum(check.severity == "error" for check in checks)
        output.say_wrapped(Styled(""), f"{counted(failures, 'failure')}." if failures else success_message)
    if not all_pass(checks):
        raise typer.Exit(1)


def _show_report(report: Report, strict: bool) -> None:
    # `test` is slow, and so names the marketplace before it starts.
    if report.command != "test":
        say(Styled(f"Checked the {report.checked} at {report.root}", "dim"))
    for plugin, findings in groupby(report.findings, lambda finding: finding.plugin):
        say()
        say(Styled(plugin or "The marketplace", "bold"))
        for finding in findings:
            _show_finding(finding)
    if report.findings:
        say()
    verdict = Styled(report.SUCCESS, "green") if report.passes(strict) else Styled("Failed", "red")
    say(verdict, f": {report.summary}")
    if fixable := sum(finding.repair is not None for finding in report.findings):
        say(Styled(f"--fix can fix {fixable}.", "dim"))


def _show_finding(finding: Finding) -> None:
    """Print a finding under its component, else under its place in a file, else beside its label."""
    colour = COLOURS[finding.severity]
    if finding.component:
        place = f"  {finding.file}:{finding.line}" if finding.severity == "error" else ""
        say(Styled(f"  {finding.label:11}", colour), finding.title, Styled(place, "cyan"))
        output.say_wrapped(Styled(" " * 13), finding.text)
        # The fix has lines for dtm.toml, which wrapping would break.
        output.say_lines(" " * 13 + line for line in finding.fix.splitlines())
    elif finding.file:
        _show_in_file(finding, colour)
    else:
        output.say_wrapped(Styled(f"{_CHECK_LABELS[finding.severity]:6}", colour), finding.text)
        output.say_wrapped(Styled("      Fix: ", "dim"), finding.fix)


def _show_in_file(finding: Finding, colour: str) -> None:
    place = f"  {finding.file}:{finding.line}:{finding.column} "
    say(Styled(place, "cyan"), Styled(finding.severity, colour), Styled(f" [{finding.rule}]", "dim"))
    output.say_wrapped(Styled("    "), output.visible(finding.message))
    if finding.excerpt.strip():
        room = output.width() - 8
        before = output.visible(finding.excerpt[: finding.caret].expandtabs(2).lstrip(" "))[-room // 2 :]
        after = output.visible(finding.excerpt[finding.caret :].expandtabs(2))
        say(Styled("    | ", "dim"), (before + after)[:room])
        say(Styled("    | ", "dim"), " " * output.cells(before), Styled("^", colour))
    output.say_wrapped(Styled("    Effect: ", "dim"), finding.effect)
    output.say_wrapped(Styled("    Fix: ", "dim"), output.visible(finding.fix))
