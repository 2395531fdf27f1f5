"""Turning findings' repairs into one change."""

import os

from defer_tools_cli.components.plugin import CATALOG
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.system.blobs import Blob
from defer_tools_cli.system.files import encode, is_within, read_text
from defer_tools_cli.validation.findings import Finding, Repair, Report
from defer_tools_cli.validation.target import Target


def plan_fixes(target: Target, report: Report) -> Plan:
    change = Change(target.root)
    # By real path, since two plugins may link to one file.
    by_file: dict[str, list[Finding]] = {}
    for finding in report.findings:
        real = os.path.realpath(report.root / finding.file)
        if finding.repair and is_within(real, str(target.root)):
            by_file.setdefault(change.real_path(real), []).append(finding)
    for path, findings in by_file.items():
        repairs = {finding.repair for finding in findings if finding.repair}
        actions = {repair.action for repair in repairs}
        if actions == {"run-bit"}:
            change.put(path, Blob(Blob.read(target.root / path).data, executable=True))
            continue
        text = _repaired(read_text(target.root / path), repairs)
        if "move-catalog" in actions:
            change.put(CATALOG, Blob(encode(text)))
            change.put(path, Blob(encode(CATALOG), is_link=True))
        else:
            change.write(path, text, executable="run-bit" in actions)
    fixed = [finding for findings in by_file.values() for finding in findings]
    return Plan(
        change,
        [f"Fixed {finding}" for finding in fixed] or ["There is nothing that --fix can repair."],
        data={"fixed": [each.as_json() for each in fixed]},
    )


def _repaired(text: str, repairs: set[Repair]) -> str:
    for repair in sorted(repairs, key=lambda repair: -repair.start):
        if repair.action == "replace":
            text = text[: repair.start] + repair.text + text[repair.end :]
    return text.replace("\r\n", "\n") if Repair("line-ends") in repairs else text
