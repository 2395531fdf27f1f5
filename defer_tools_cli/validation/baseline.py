"""Telling new findings from those that a branch inherited."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from operator import attrgetter

from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.findings import Finding, Report
from defer_tools_cli.validation.target import Target
from defer_tools_cli.vcs.checkout import checked_out
from defer_tools_cli.vcs.history import branch_point


def only_new(report: Report, target: Target, ref: str, ignore: Collection[str], online: bool) -> Report:
    """`report` without the findings that already existed where this branch forked from `ref`."""
    root = str(target.root)
    with checked_out(root, branch_point(root, ref)) as checkout:
        earlier = checkout.path
        folder = earlier / target.folder.relative_to(target.root)
        was = Target(folder, earlier if target.marketplace else None, target.one_plugin)
        existed = (
            Marketplace(earlier).plugins_in(folder)
            if target.marketplace and target.one_plugin
            else folder.is_dir()
        )
        inherited = validate(was, ignore, online=online).findings if existed else []
    findings = report.findings
    # Among findings with the same message, the one on an unchanged line is the inherited one.
    for key in (_identity_and_excerpt, attrgetter("identity")):
        findings, inherited = _unpaired(findings, inherited, key), _unpaired(inherited, findings, key)
    return replace(report, findings=findings)


def _identity_and_excerpt(finding: Finding) -> object:
    return finding.identity, finding.excerpt.strip()


def _unpaired(
    findings: list[Finding], others: list[Finding], key: Callable[[Finding], object]
) -> list[Finding]:
    """The `findings` that are left after each of `others` has cancelled one with the same `key`."""
    left = Counter(map(key, others))
    unpaired = []
    for finding in findings:
        left[key(finding)] -= 1
        if left[key(finding)] < 0:
            unpaired.append(finding)
    return unpaired
