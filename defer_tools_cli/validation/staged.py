"""Validating what the next commit will have, rather than the working folder."""

from collections.abc import Callable
from dataclasses import replace

from defer_tools_cli.marketplace.revisions import at_revision
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.validation.findings import Report
from defer_tools_cli.validation.rules.scripts import LAUNCHER_TARGET_MISSING
from defer_tools_cli.validation.target import Target
from defer_tools_cli.vcs.history import branch_point
from defer_tools_cli.vcs.staged import staged_commit


def validate_staged(target: Target, since: str | None, validate: Callable[..., Report]) -> Report:
    """Call `validate` with a scratch copy of `target` as it is staged, and with `since` as a commit there."""
    base = since and branch_point(str(target.root), since)
    with staged_commit(target.root) as (folder, commit), at_revision(folder, commit) as checkout:
        staged = target.at(checkout.path)
        if not staged.exists():
            raise DtmError(f"{target.folder} is not staged, so the commit would lack it.", "Run `git add`.")
        report = validate(staged, since=base)
    findings = report.findings
    if missing := {finding.identity for finding in findings if finding.rule == LAUNCHER_TARGET_MISSING.id}:
        # A file that the working folder has is not one that is built later: it was left out of the commit.
        unstaged = missing - {finding.identity for finding in validate(target).findings}
        findings = [
            replace(finding, severity="error") if finding.identity in unstaged else finding
            for finding in findings
        ]
    return replace(report, root=target.folder, subject=f"staged {report.subject}", findings=findings)
