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
from defer_tools_cli.validation.findings import Finding, FindingGroup, Level, Report, all_pass, grouped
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
    verbose: bool,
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
        output.say_lines(reports.markdown(report, strict, verbose))
    elif form == "github":
        for annotation in reports.annotations(report):
            output.say_annotation(annotation)
    else:
        _show_report(report, strict, verbose)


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
            output.say_wrapped(
                Styled(f"{_CHECK_LABELS[check.severity]:6}", COLOURS[check.severity]), check.text
            )
            output.say_wrapped(Styled("      Fix: ", "dim"), check.fix)
        failures = sum(check.severity == "error" for check in checks)
        output.say_wrapped(Styled(""), f"{counted(failures, 'failure')}." if failures else success_message)
    if not all_pass(checks):
        raise typer.Exit(1)


def _show_report(report: Report, strict: bool, verbose: bool) -> None:
    # `test` is slow, and so names the marketplace before it starts.
    if report.command != "test":
        say(Styled(f"Checked the {report.checked} at {report.root}", "dim"))
    groups = grouped(report.findings, is_whole=verbose)
    for group in groups:
        say()
        _show_group(group, verbose)
    if groups:
        say()
    verdict = Styled(report.SUCCESS, "green") if report.passes(strict) else Styled("Failed", "red")
    say(verdict, f": {report.summary}")
    if fixable := sum(finding.repair is not None for finding in report.findings):
        say(Styled(f"--fix can fix {fixable}.", "dim"))
    if any(group.hidden for group in groups):
        say(Styled("--verbose shows every place.", "dim"))


def _show_group(group: FindingGroup, verbose: bool) -> None:
    """Print what the findings have in common, and then each one's place under its plugin."""
    first = group.shown[0]
    heading = first.message if first.component else f"[{first.rule}]"
    output.say_wrapped(Styled(f"{first.label} ", COLOURS[first.severity]), heading or "with no remark.")
    output.say_wrapped(Styled("  Effect: ", "dim"), first.effect)
    _show_fix(group.shared_fix, "  ")
    for plugin, findings in groupby(group.shown, lambda finding: finding.plugin):
        say(Styled(f"  {plugin or 'The marketplace'}", "bold"))
        for finding in findings:
            if finding.component:
                say(f"    {finding.title}  ", Styled(f"{finding.file}:{finding.line}", "cyan"))
                output.say_wrapped(Styled(" " * 6), finding.details)
            else:
                say(Styled(f"    {finding.file}:{finding.line}:{finding.column}", "cyan"))
                output.say_wrapped(Styled(" " * 6), output.visible(finding.message))
            if finding.excerpt.strip() and (verbose or finding is first):
                _show_excerpt(finding)
            _show_fix("" if group.shared_fix else finding.fix, " " * 6)
    if group.hidden:
        output.say_wrapped(Styled("  "), group.rest)


def _show_excerpt(finding: Finding) -> None:
    room = output.width() - 10
    before = output.visible(finding.excerpt[: finding.caret].expandtabs(2).lstrip(" "))[-room // 2 :]
    after = output.visible(finding.excerpt[finding.caret :].expandtabs(2))
    say(Styled("      | ", "dim"), (before + after)[:room])
    say(Styled("      | ", "dim"), " " * output.cells(before), Styled("^", COLOURS[finding.severity]))


def _show_fix(fix: str, indent: str) -> None:
    sentence, _, toml = fix.partition("\n")
    output.say_wrapped(Styled(f"{indent}Fix: ", "dim"), sentence)
    # Wrapping would break the lines for dtm.toml.
    output.say_lines(f"{indent}     {line}" for line in toml.splitlines())
