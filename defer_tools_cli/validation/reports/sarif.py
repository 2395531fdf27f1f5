"""SARIF 2.1.0, for code scanning."""

import os
from typing import Any
from urllib.parse import quote

from defer_tools_cli import __version__
from defer_tools_cli.validation.findings import Finding, Report
from defer_tools_cli.validation.rule import Rule
from defer_tools_cli.validation.rules.registry import RULES


def sarif(report: Report) -> dict[str, Any]:
    driver = {"name": "dtm", "version": __version__, "rules": [_rule(rule) for rule in RULES.values()]}
    results = [_result(report, finding) for finding in report.findings]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}],
    }


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "shortDescription": _message(rule.finds),
        "help": _message(f"{rule.effect} {rule.fix}"),
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(report: Report, finding: Finding) -> dict[str, Any]:
    location = {
        "artifactLocation": {"uri": quote(os.fsencode(report.path_from_here(finding)))},
        "region": {"startLine": finding.line, "startColumn": finding.column},
    }
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": _message(f"{finding.message} {finding.effect} {finding.fix}"),
        "locations": [{"physicalLocation": location}],
        "properties": {"plugin": finding.plugin},
    }


def _message(text: str) -> dict[str, str]:
    # In SARIF, [text](address) is a link.
    return {"text": text.replace("](", "\\](")}
