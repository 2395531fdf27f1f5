"""Checking a staged plugin before it enters the marketplace."""

from collections.abc import Collection
from typing import NamedTuple

from defer_tools_cli.audit.engine import findings_about
from defer_tools_cli.audit.inventory import AuditedPlugin, Inventory, with_dependencies_of
from defer_tools_cli.audit.policy import BREACHES, Policy
from defer_tools_cli.authoring.staging import Staged
from defer_tools_cli.claude_code.reserved import is_vendor_plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import CONFIG
from defer_tools_cli.marketplace.origin import PinnedSource
from defer_tools_cli.reporting import DtmError, counted
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.findings import Finding, listing
from defer_tools_cli.validation.rules.config import CONFIG_UNKNOWN
from defer_tools_cli.validation.rules.dependencies import DEPENDENCY_MISSING, check_dependencies
from defer_tools_cli.validation.rules.manifest import PLUGIN_NAME
from defer_tools_cli.validation.target import Target


class Assessment(NamedTuple):
    """What validating and auditing a staged plugin found. `breaches` are its policy violations."""

    name: str
    version: str
    inventory: Inventory
    breaches: list[Finding]
    errors: list[Finding]
    warnings: list[str]

    @property
    def runs(self) -> list[str]:
        return [fact.value for fact in self.inventory.runs]

    def refuse_errors(self, force: bool, options: str = "--force") -> list[str]:
        """Raise on policy violations, and on errors unless `force`. Return the warnings and forced errors.

        `options` are those with which the user can force it.
        """
        if self.breaches:
            raise DtmError(
                f"{self.name} breaks the policy in {CONFIG}, so it was refused:\n{listing(self.breaches)}",
                "To allow it, add an exception under [[policy.exceptions]].",
            )
        if self.errors and not force:
            next_step = f"Fix them, or accept it as it is with {options}."
            if any(error.repair for error in self.errors):
                next_step += " `dtm validate --fix` can then fix some."
            raise DtmError(
                f"{self.name} has errors, so nothing was changed:\n{listing(self.errors)}", next_step
            )
        return [*(f"{self.name} has an error: {error}" for error in self.errors), *self.warnings]


def check_staged(
    staged: Staged,
    marketplace: Marketplace,
    origin: PinnedSource | None,
    coming: Collection[str] = (),
    is_linked: bool = False,
) -> Assessment:
    """Validate and audit a staged plugin. `coming` names the plugins that are added together with it."""
    plugin, stand_in = staged.plugin, staged.marketplace
    # Only the real marketplace can tell about dependencies and reserved names.
    ignored = [DEPENDENCY_MISSING.id, CONFIG_UNKNOWN.id]
    if is_vendor_plugin(plugin.name):
        ignored.append(PLUGIN_NAME.id)
    target = Target(stand_in.root / plugin.local_folder(), stand_in.root, one_plugin=True)
    report = validate(target, ignored, marketplace=stand_in)
    against_real = Checker(plugin.tree, marketplace.config)
    check_dependencies(against_real, plugin, marketplace, coming)
    warnings = [
        f"A dependency of {plugin.name} is not met. {finding.message}" for finding in against_real.findings
    ]
    if (validation_warnings := report.of("warning")) and is_linked:
        # `dtm validate` will not see these files.
        warnings.append(
            f"{plugin.name} has {counted(len(validation_warnings), 'warning')}:\n{listing(validation_warnings, 5)}"
        )
    elif validation_warnings:
        warnings.append(
            f"`dtm validate` has {counted(len(validation_warnings), 'warning')} about {plugin.name}."
        )
    subject = AuditedPlugin(plugin, origin)
    audited = findings_about(subject, Policy.of(marketplace))
    breaches = [finding for finding in audited if finding.rule in BREACHES]
    if risks := [finding for finding in audited if finding not in breaches]:
        risks.sort(key=lambda finding: finding.severity != "error")
        warnings.append(f"`dtm audit` finds in {plugin.name}:\n{listing(risks, 5)}")
    found = with_dependencies_of(
        marketplace,
        plugin,
        lambda member: (subject if member is plugin else AuditedPlugin.listed(marketplace, member)).inventory,
    )
    return Assessment(plugin.name, plugin.version, found, breaches, report.of("error"), warnings)
