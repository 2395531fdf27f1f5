"""Validating a plugin before it enters the marketplace."""

import tempfile
from dataclasses import dataclass
from typing import Any

from defer_tools_cli.claude_code.reserved import is_vendor_plugin
from defer_tools_cli.components.plugin import CATALOG
from defer_tools_cli.components.registry import what_runs
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob, Files, save_files
from defer_tools_cli.system.files import encode
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.findings import Finding, listing
from defer_tools_cli.validation.rules.dependencies import check_dependencies
from defer_tools_cli.validation.target import Target


@dataclass(frozen=True)
class Trial:
    name: str
    version: str
    runs: list[str]
    errors: list[Finding]
    warnings: list[str]

    def require_sound(self, force: bool) -> list[str]:
        """The warnings to show. Errors are refused unless forced."""
        if self.errors and not force:
            raise DtmError(
                f"{self.name} has errors, so nothing was changed:\n{listing(self.errors)}",
                "Mend them, or take it as it is with --force."
                + " `dtm validate --fix` can then repair some." * any(each.repair for each in self.errors),
            )
        return [*(f"{self.name} has an error: {error}" for error in self.errors), *self.warnings]


def try_out(marketplace: Marketplace, name: str, files: Files, entry: dict[str, Any]) -> Trial:
    """Judge the plugin in a scratch marketplace that has the real one's name and settings."""
    catalog = {"name": marketplace.name, "plugins": [entry | {"name": name, "source": "./plugins/" + name}]}
    with tempfile.TemporaryDirectory(prefix="dtm-trial-") as scratch:
        root = locate.real(scratch)
        save_files(files, root / "plugins" / name)
        Blob(encode(jsonedit.dump(catalog))).save(root / CATALOG)
        trying = Marketplace(root)
        trying.config = marketplace.config
        # Only the real marketplace can tell about dependencies and reserved names.
        ignored = ["dependency-missing", "config-unknown", *["plugin-name"] * is_vendor_plugin(name)]
        report = validate(Target(root / "plugins" / name, root, one_plugin=True), ignored, marketplace=trying)
        plugin = trying.plugins[0]
        against_real = Checker(plugin.tree, marketplace.config)
        check_dependencies(against_real, plugin, marketplace)
        warnings = [f"A dependency of {name} is not met. {each.message}" for each in against_real.findings]
        if count := len(report.of("warning")):
            warnings.append(f"`dtm validate` has {count} warning{'s' * (count > 1)} about {name}.")
        return Trial(name, plugin.version, what_runs(plugin), report.of("error"), warnings)
