"""Auditing plugins."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from defer_tools_cli.audit import policy, risks
from defer_tools_cli.audit.inventory import AuditedPlugin, Inventory, with_dependencies_of
from defer_tools_cli.audit.policy import EXCEPTION_EXPIRED, EXCEPTION_UNUSED, Policy, PolicyException
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.document import Document
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import CONFIG, Config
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
    """An audit's results. Against an earlier revision, `changes` has each plugin's, as lines for a person."""

    inventories: list[Inventory]
    report: Report
    changes: dict[str, list[str]] | None = None


class _Judged(NamedTuple):
    """A plugin's findings that no exception covers, and the exceptions that name any of its findings."""

    findings: list[Finding]
    exceptions_used: set[PolicyException]


def audit(
    marketplace: Marketplace, plugins: list[Plugin], policies: list[Policy], fetched: Mapping[Plugin, Plugin]
) -> Audit:
    """Take the inventory of `plugins`, and check them and their dependencies for risks and against policy.

    `policies` are the marketplace's own and then perhaps one from outside. `fetched` maps remote plugins to
    their downloaded files.
    """
    needed = (member for plugin in plugins for member in with_dependencies(marketplace, plugin))
    audited = list(dict.fromkeys(needed))

    def audit_batch(batch: Sequence[Plugin]) -> list[tuple[Inventory, _Judged]]:
        results = []
        for plugin in batch:
            listed = AuditedPlugin.listed(marketplace, plugin)
            inspected = AuditedPlugin(fetched[plugin], listed.origin) if plugin in fetched else listed
            results.append((inspected.inventory, _judge(inspected, policies)))
            plugin.forget_components()
        return results

    results = dict(zip(audited, itertools.chain(*map_in_processes(audit_batch, audited)), strict=True))
    inventories = [
        with_dependencies_of(marketplace, plugin, lambda member: results[member][0]) for plugin in plugins
    ]
    findings = [finding for _, judged in results.values() for finding in judged.findings]
    findings += _notes_on_exceptions(marketplace, policies, list(results.values()))
    report = Report("audit", marketplace.root, f"marketplace {marketplace.name}", len(audited), findings)
    return Audit(inventories, report)


def findings_about(audited: AuditedPlugin, own: Policy) -> list[Finding]:
    """A plugin's risks and policy violations, less those that the policy has an exception for."""
    return _judge(audited, [own]).findings


def _judge(audited: AuditedPlugin, policies: list[Policy]) -> _Judged:
    """Check a plugin against each of `policies`. Only the last one's exceptions can cover a risk."""
    found: dict[Finding, None] = {}
    used = set()
    risk_checker = _checker_for(audited)
    risks.check_risks(risk_checker, audited)
    folder = audited.plugin.path("")
    for applied in policies:
        checker = _checker_for(audited)
        checker.add_findings(risk_checker.findings)
        applied.check(checker, audited)
        for finding in checker.findings:
            about = [exception for exception in applied.exceptions if exception.is_about(finding, folder)]
            used.update(about)
            is_exempt = any(not exception.is_expired for exception in about)
            is_open_risk = applied is policies[-1] and not applied.covers(finding)
            if not is_exempt and (finding.rule in policy.BREACHES or is_open_risk):
                found[finding] = None
    # Under an outer policy, a violation of the marketplace's own may repeat a risk.
    statement = attrgetter("file", "line", "message")
    violations = {statement(finding) for finding in found if finding.rule in policy.BREACHES}
    kept = [one for one in found if one.rule in policy.BREACHES or statement(one) not in violations]
    return _Judged(kept, used)


def _checker_for(audited: AuditedPlugin) -> Checker:
    # dtm.toml's severities and ignored paths do not apply.
    checker = Checker(audited.plugin.tree, Config())
    checker.plugin = audited.plugin.name
    return checker


def _notes_on_exceptions(
    marketplace: Marketplace, policies: list[Policy], results: list[tuple[Inventory, _Judged]]
) -> Iterator[Finding]:
    """A note on each exception that has expired or covers nothing, as far as the audited plugins can tell."""
    used = {exception for _, judged in results for exception in judged.exceptions_used}
    is_known = {inventory.name: inventory.is_known for inventory, _ in results}
    is_whole = len(results) == len(marketplace.plugins)
    file = Document(marketplace.tree, CONFIG)
    starts = (found.start() for found in re.finditer(r"(?m)^[^#\n]*\bplugin[\"']? *=", file.text))
    lines = {
        exception: file.lines.position(start)[0]
        for exception, start in zip(policies[0].exceptions, starts, strict=False)
    }
    places = {exception: applied.file for applied in reversed(policies) for exception in applied.exceptions}
    for exception, place in places.items():
        # An outer policy may serve other marketplaces too.
        is_gone = is_whole and place == CONFIG and exception.plugin not in is_known
        if exception.is_expired and (exception.plugin in is_known or is_gone):
            rule, what = EXCEPTION_EXPIRED, f"expired on {exception.expires}"
        elif exception not in used and (is_known.get(exception.plugin) or is_gone):
            rule, what = EXCEPTION_UNUSED, "covers nothing"
        else:
            continue
        yield Finding(
            rule.id,
            rule.severity,
            message=f"{exception} {what}.",
            fix=rule.fix,
            effect=rule.effect,
            file=place,
            line=lines.get(exception, 1),
        )
