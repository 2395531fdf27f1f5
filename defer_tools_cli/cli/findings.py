"""Showing a validation report on the terminal."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from defer_tools_cli.cli import output
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.reporting import counted
from defer_tools_cli.validation.findings import Finding, Report
from defer_tools_cli.validation.reports.github import annotations
from defer_tools_cli.validation.reports.sarif import sarif
from defer_tools_cli.validation.rule import Rule, Severity

COLOURS: dict[Severity, str] = {"error": "red", "warning": "yellow", "note": "cyan"}


def show_report(report: Report, hidden_notes: int, strict: bool) -> None:
    say(Styled(f"Checked the {report.subject} at {report.root}", "dim"))
    for plugin, findings in groupby(report.findings, lambda finding: finding.plugin):
        say()
        say(Styled(plugin or "The marketplace", "bold"))
        for finding in findings:
            _show_finding(finding)
    if report.findings:
        say()
    verdict = Styled("Passed", "green") if report.passes(strict) else Styled("Failed", "red")
    say(verdict, f": {report.counts} in {counted(report.plugin_count, 'plugin')}.")
    if fixable := sum(finding.repair is not None for finding in report.findings):
        say(Styled(f"--fix can fix {fixable}.", "dim"))
    if hidden_notes:
        say(Styled(f"--notes shows {counted(hidden_notes, 'note')}.", "dim"))


def _show_finding(finding: Finding) -> None:
    colour = COLOURS[finding.severity]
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


def print_for_programs(
    command: str, report: Report, form: str, strict: bool, rules: Iterable[Rule], more: dict[str, Any]
) -> None:
    """Print the report of `command` as JSON, SARIF or GitHub annotations. `more` has extra keys for the JSON form."""
    if form == "json":
        findings = [finding.as_json() for finding in report.findings]
        output.say_json({"ok": report.passes(strict), "root": str(report.root), "findings": findings} | more)
    elif form == "sarif":
        output.say_json(sarif(command, report, rules))
    else:
        for annotation in annotations(report):
            output.say_annotation(annotation)
