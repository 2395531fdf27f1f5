"""Validating another state than the working folder: what is staged, and what a branch started from."""

from collections.abc import Callable
from dataclasses import replace

from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.revisions import at_revision
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.validation.baseline import Baseline, before_this_branch, new_among
from defer_tools_cli.validation.findings import Report
from defer_tools_cli.validation.rules.scripts import LAUNCHER_TARGET_MISSING
from defer_tools_cli.validation.target import Target
from defer_tools_cli.vcs.checkout import staged_commit
from defer_tools_cli.vcs.history import branch_point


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
    return replace(report, root=target.folder, checked=f"staged {report.checked}", findings=findings)


def only_new(report: Report, target: Target, ref: str, validate: Callable[[Target], Report]) -> Report:
    """`report` without what `validate` finds where this branch forked from `ref`."""
    with before_this_branch(target.root, ref) as earlier:
        was = target.at(earlier)
        inherited = validate(was).findings if was.exists() else []
        if target.marketplace and not target.one_plugin:
            baseline = Baseline(earlier, Marketplace(target.marketplace))
            return replace(report, findings=baseline.new_findings(report.findings, inherited))
    return replace(report, findings=new_among(report.findings, inherited))
