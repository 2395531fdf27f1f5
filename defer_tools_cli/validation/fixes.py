"""Turning findings' repairs into one change."""

import os
from functools import partial

from defer_tools_cli.components.plugin import CATALOG
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.editing.steps import Remove, WriteFile
from defer_tools_cli.editing.transaction import ConflictError
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.system.blobs import Blob, DiskFile
from defer_tools_cli.system.files import encode, is_within, read_text
from defer_tools_cli.system.host import can_make_links
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.validation.findings import Finding, Repair, Report
from defer_tools_cli.validation.target import Target


def plan_fixes(target: Target, report: Report) -> Plan:
    change = Change(target.root)
    # By real path, since two plugins may have symlinks to one file.
    by_file: dict[str, list[Finding]] = {}
    for finding in report.findings:
        real = os.path.realpath(report.root / finding.file)
        if finding.repair and is_within(real, str(target.root)):
            by_file.setdefault(change.real_path(real), []).append(finding)
    scripts = []
    for path, findings in by_file.items():
        repairs = {finding.repair for finding in findings if finding.repair}
        actions = {repair.action for repair in repairs}
        if "executable-bit" in actions:
            scripts.append(path)
        if actions == {"executable-bit"}:
            file = target.root / path
            if not DiskFile(file).executable:
                change.steps.append(WriteFile(path, DiskFile(file), DiskFile(file, executable=True)))
            continue
        was = read_text(target.root / path)
        if any(repair.made_for not in (None, hash(was)) for repair in repairs):
            raise ConflictError(target.root / path)
        text = _repaired(was, repairs)
        if "move-catalog" in actions:
            change.write(CATALOG, text, was=None)
            old, link = Blob(encode(was)), Blob(encode(CATALOG), is_link=True)
            change.steps.append(WriteFile(path, old, link) if can_make_links() else Remove(path, old))
        else:
            change.write(path, text, was, executable="executable-bit" in actions)
    if scripts and (worktree := IgnoreRules.of(Tree(str(target.root))).worktree):
        change.finish = partial(worktree.set_executable_bits, scripts)
    fixed = [finding for findings in by_file.values() for finding in findings]
    return Plan(
        change,
        [f"Fixed {finding}" for finding in fixed] or ["There is nothing that --fix can fix."],
        data={"fixed": [finding.as_json() for finding in fixed]},
    )


def _repaired(text: str, repairs: set[Repair]) -> str:
    for repair in sorted(repairs, key=lambda repair: -repair.start):
        if repair.action == "replace":
            text = text[: repair.start] + repair.text + text[repair.end :]
    return text.replace("\r\n", "\n") if Repair("line-ends") in repairs else text
