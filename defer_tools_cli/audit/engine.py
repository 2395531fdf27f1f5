"""Auditing plugins."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from defer_tools_cli.audit import policy, risks
from defer_tools_cli.audit.inventory import Inventory, Subject, with_dependencies_of
from defer_tools_cli.audit.policy import Policy
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import Config
from defer_tools_cli.marketplace.dependencies import with_dependencies
from defer_tools_cli.system.parallel import map_in_processes
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.findings import Finding, Report
from defer_tools_cli.validation.rule import Rule

AUDIT_RULES = {
    rule.id: rule for module in (risks, policy) for rule in vars(module).values() if isinstance(rule, Rule)
}
NO_PROOF = "This is an inventory of what the files say, not proof that a plugin is safe."


class Audit(NamedTuple):
    inventories: list[Inventory]
    report: Report


def audit(
    marketplace: Marketplace, plugins: list[Plugin], outer: Policy | None, fetched: Mapping[Plugin, Plugin]
) -> Audit:
    """Take the inventory of `plugins`, and check them and their dependencies for risks and against policy.

    `outer` is a policy from outside the repository. `fetched` maps remote plugins to their downloaded files.
    """
    own = Policy.of(marketplace)
    family = list(
        dict.fromkeys(member for plugin in plugins for member in with_dependencies(marketplace, plugin))
    )

    def audit_batch(batch: Sequence[Plugin]) -> list[tuple[Inventory, list[Finding]]]:
        return [_audit_plugin(marketplace, plugin, fetched.get(plugin), own, outer) for plugin in batch]

    results = dict(zip(family, itertools.chain(*map_in_processes(audit_batch, family)), strict=True))
    inventories = [
        with_dependencies_of(marketplace, plugin, lambda member: results[member][0]) for plugin in plugins
    ]
    findings = [finding for _, plugin_findings in results.values() for finding in plugin_findings]
    return Audit(
        inventories, Report(marketplace.root, f"marketplace {marketplace.name}", len(family), findings)
    )


def findings_about(subject: Subject, own: Policy, outer: Policy | None = None) -> list[Finding]:
    """A plugin's risks and policy violations, less those that a policy has an exception for.

    dtm.toml's severities and ignored paths do not apply. With an `outer` policy, only its exceptions can
    excuse a risk.
    """
    found: dict[Finding, None] = {}
    for applied in [own, outer] if outer else [own]:
        checker = Checker(subject.plugin.tree, Config())
        checker.plugin = subject.plugin.name
        risks.check_risks(checker, subject)
        applied.check(checker, subject)
        found |= {
            finding: None
            for finding in checker.findings
            if not applied.excuses(finding) and (finding.rule in policy.BREACHES or applied is (outer or own))
        }
    return list(found)


def _audit_plugin(
    marketplace: Marketplace, plugin: Plugin, fetched: Plugin | None, own: Policy, outer: Policy | None
) -> tuple[Inventory, list[Finding]]:
    subject = Subject.listed(marketplace, plugin)
    if fetched:
        subject = Subject(fetched, subject.origin)
    result = subject.inventory, findings_about(subject, own, outer)
    plugin.forget_components()
    return result
