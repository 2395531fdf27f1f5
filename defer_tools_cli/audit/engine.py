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
    """`outer` is a policy from outside the repository. `fetched` has the files of remote plugins."""
    own = Policy.of(marketplace)
    family = list(
        dict.fromkeys(each for plugin in plugins for each in with_dependencies(marketplace, plugin))
    )

    def look_into(share: Sequence[Plugin]) -> list[tuple[Inventory, list[Finding]]]:
        return [_look_into(marketplace, plugin, fetched.get(plugin), own, outer) for plugin in share]

    results = dict(zip(family, itertools.chain(*map_in_processes(look_into, family)), strict=True))
    inventories = [
        with_dependencies_of(marketplace, plugin, lambda each: results[each][0]) for plugin in plugins
    ]
    findings = [finding for _, found in results.values() for finding in found]
    return Audit(
        inventories, Report(marketplace.root, f"marketplace {marketplace.name}", len(family), findings)
    )


def findings_about(subject: Subject, own: Policy, outer: Policy | None = None) -> list[Finding]:
    """dtm.toml's severities and ignored paths do not apply. With an outer policy, only that can excuse a risk."""
    found: dict[Finding, None] = {}
    for each in [own, outer] if outer else [own]:
        checker = Checker(subject.plugin.tree, Config())
        checker.plugin = subject.plugin.name
        risks.check_risks(checker, subject)
        each.check(checker, subject)
        found |= {
            finding: None
            for finding in checker.findings
            if not each.excuses(finding) and (finding.rule in policy.BREACHES or each is (outer or own))
        }
    return list(found)


def _look_into(
    marketplace: Marketplace, plugin: Plugin, fetched: Plugin | None, own: Policy, outer: Policy | None
) -> tuple[Inventory, list[Finding]]:
    subject = Subject.listed(marketplace, plugin)
    if fetched:
        subject = Subject(fetched, subject.origin)
    result = subject.inventory, findings_about(subject, own, outer)
    plugin.forget_components()
    return result
