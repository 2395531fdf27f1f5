"""Checking a staged plugin before it enters the marketplace."""

from typing import NamedTuple

from defer_tools_cli.authoring.staging import Staged
from defer_tools_cli.claude_code.reserved import is_vendor_plugin
from defer_tools_cli.components.registry import what_runs
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.spelling import counted
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.findings import Finding, listing
from defer_tools_cli.validation.rules.config import CONFIG_UNKNOWN
from defer_tools_cli.validation.rules.dependencies import DEPENDENCY_MISSING, check_dependencies
from defer_tools_cli.validation.rules.fields import PLUGIN_NAME
from defer_tools_cli.validation.target import Target


class Assessment(NamedTuple):
    name: str
    version: str
    runs: list[str]
    errors: list[Finding]
    warnings: list[str]

    def refuse_errors(self, force: bool) -> list[str]:
        """Returns the warnings to show, among which are the errors if they are forced."""
        if self.errors and not force:
            next_step = "Mend them, or take it as it is with --force."
            if any(error.repair for error in self.errors):
                next_step += " `dtm validate --fix` can then repair some."
            raise DtmError(
                f"{self.name} has errors, so nothing was changed:\n{listing(self.errors)}", next_step
            )
        return [*(f"{self.name} has an error: {error}" for error in self.errors), *self.warnings]


def check_staged(staged: Staged, marketplace: Marketplace) -> Assessment:
    plugin, scratch = staged.plugin, staged.marketplace
    # Only the real marketplace can tell about dependencies and reserved names.
    ignored = [DEPENDENCY_MISSING.id, CONFIG_UNKNOWN.id]
    if is_vendor_plugin(plugin.name):
        ignored.append(PLUGIN_NAME.id)
    target = Target(scratch.root / plugin.local_folder(), scratch.root, one_plugin=True)
    report = validate(target, ignored, marketplace=scratch)
    against_real = Checker(plugin.tree, marketplace.config)
    check_dependencies(against_real, plugin, marketplace)
    warnings = [f"A dependency of {plugin.name} is not met. {each.message}" for each in against_real.findings]
    if count := len(report.of("warning")):
        warnings.append(f"`dtm validate` has {counted(count, 'warning')} about {plugin.name}.")
    return Assessment(plugin.name, plugin.version, what_runs(plugin), report.of("error"), warnings)
