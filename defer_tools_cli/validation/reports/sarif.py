"""SARIF 2.1.0, for code scanning."""

import os
from collections import Counter
from collections.abc import Iterable
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from defer_tools_cli import __version__
from defer_tools_cli.validation.findings import Finding, Report, path_in_checkout
from defer_tools_cli.validation.rule import Rule


def sarif(command: str, report: Report, rules: Iterable[Rule]) -> dict[str, Any]:
    driver = {"name": "dtm", "version": __version__, "rules": [_rule_descriptor(rule) for rule in rules]}
    seen: Counter[tuple[str, ...]] = Counter()
    results = []
    for finding in report.findings:
        seen[finding.public_identity] += 1
        results.append(_result(report, finding, seen[finding.public_identity]))
    # Code scanning takes one upload for each category, which is the id up to its last slash.
    category = PurePosixPath("dtm", command, path_in_checkout(report.root, ""))
    run = {
        "tool": {"driver": driver},
        "automationDetails": {"id": f"{category}/"},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }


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
