"""Laying a plugin out in a marketplace of its own, to check it before it enters the real one."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from defer_tools_cli.audit.engine import findings_about
from defer_tools_cli.audit.inventory import AuditedPlugin, Inventory, with_dependencies_of
from defer_tools_cli.audit.policy import BREACHES, Policy
from defer_tools_cli.authoring.copies import with_manifest
from defer_tools_cli.authoring.upstream.plugin import UpstreamPlugin
from defer_tools_cli.claude_code.reserved import is_vendor_plugin, is_well_formed
from defer_tools_cli.components.plugin import CATALOG
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import Node
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import CONFIG
from defer_tools_cli.marketplace.dependencies import declared_in
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.marketplace.origin import PinnedSource
from defer_tools_cli.reporting import DtmError, counted, first_few
from defer_tools_cli.system.blobs import Blob, Files, save_files
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import join, relative_path
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.findings import Finding, listing
from defer_tools_cli.validation.rules.config import CONFIG_UNKNOWN
from defer_tools_cli.validation.rules.dependencies import DEPENDENCY_MISSING, check_dependencies
from defer_tools_cli.validation.rules.manifest import PLUGIN_NAME
from defer_tools_cli.validation.target import Target


@contextmanager
def staged(marketplace: Marketplace, name: str, files: Files, entry: dict[str, Any]) -> Iterator[Marketplace]:
    """A temporary marketplace that has the real one's name and settings, and only this plugin."""
    # An invalid name, such as ../a, must not lead to another folder.
    folder = f"plugins/{name if is_well_formed(name) else 'plugin'}"
    catalog = {"name": marketplace.name, "plugins": [entry | {"name": name, "source": f"./{folder}"}]}
    with scratch_folder("staged") as root:
        save_files({CATALOG: Blob(encode(jsonedit.dump(catalog)))}, root)
        save_files(files, root / folder)
        temporary = Marketplace(root)
        temporary.config = marketplace.config
        # The files are chosen already. A .gitignore among them must not hide one from the checks.
        IgnoreRules.of(temporary.tree).asks_git = False
        yield temporary


def adapted_files(upstream: UpstreamPlugin, name: str, marketplace: Marketplace, version: str = "") -> Files:
    """Upstream's files, with the manifest given the local `name`, `version` and names of dependencies."""

    def edit(manifest: dict[str, Any]) -> None:
        if manifest.get("name"):
            manifest["name"] = name
        if version:
            manifest["version"] = version
        if upstream.is_bare_skill:
            manifest["author"] = {"name": marketplace.owner or marketplace.name}
        _follow_renames(manifest, marketplace)

    return with_manifest(upstream.files, edit)


def as_kept_here(upstream: UpstreamPlugin, marketplace: Marketplace, folder: str) -> UpstreamPlugin:
    """`upstream` without the files that would be ignored in `folder`, or executable bits that would be lost."""
    rules = IgnoreRules.of(marketplace.tree)
    if rules.excludes(folder, True):
        raise DtmError(
            f"git ignores {folder}, so users would not get the plugin.", "Take it out of the .gitignore."
        )
    excluded = rules.excluded_among([join(folder, name) for name in upstream.files])
    ignored = {relative_path(folder, path): "ignored in this marketplace" for path in sorted(excluded)}
    files = {name: content for name, content in upstream.files.items() if name not in ignored}
    if not files:
        raise DtmError(
            f"This marketplace ignores every file of {upstream.name}: {first_few(list(ignored), 3)}.",
            "Take them out of the .gitignore.",
        )
    upstream = replace(upstream, files=files, left_out=upstream.left_out | ignored)
    return upstream if HOST.has_executable_bits or rules.worktree else upstream.without_executable_bits()


def _follow_renames(declaration: dict[str, Any], marketplace: Marketplace) -> None:
    """Rewrite the declaration's dependencies to the current names of renamed plugins."""
    listed = declaration.get("dependencies")
    for dependency in declared_in(Node(marketplace.catalog, (), declaration)):
        current = marketplace.current_name(dependency.name)
        if isinstance(listed, list) and current and dependency.is_within(marketplace):
            listed[int(dependency.node.path[-1])] = dependency.written_for(current)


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
    temporary: Marketplace,
    marketplace: Marketplace,
    origin: PinnedSource | None,
    coming: Collection[str] = (),
    is_linked: bool = False,
) -> Assessment:
    """Validate and audit a staged plugin. `coming` names the plugins that are added together with it."""
    plugin = temporary.plugins[0]
    # Only the real marketplace can tell about dependencies and reserved names.
    ignored = [DEPENDENCY_MISSING.id, CONFIG_UNKNOWN.id]
    if is_vendor_plugin(plugin.name):
        ignored.append(PLUGIN_NAME.id)
    target = Target(temporary.root / plugin.local_folder(), temporary.root, one_plugin=True)
    report = validate(target, ignored, marketplace=temporary)
    against_real = Checker(plugin.tree, marketplace.config)
    check_dependencies(against_real, plugin, marketplace, coming)
    warnings = [
        f"A dependency of {plugin.name} is not met. {finding.message}" for finding in against_real.findings
    ]
    if found_warnings := report.of("warning"):
        count = counted(len(found_warnings), "warning")
        if is_linked:
            # `dtm validate` will not see these files.
            warnings.append(f"{plugin.name} has {count}:\n{listing(found_warnings, 5)}")
        else:
            warnings.append(f"`dtm validate` has {count} about {plugin.name}.")
    audited = AuditedPlugin(plugin, origin)
    findings = findings_about(audited, Policy.of(marketplace))
    breaches = [finding for finding in findings if finding.rule in BREACHES]
    if risks := [finding for finding in findings if finding not in breaches]:
        risks.sort(key=lambda finding: finding.severity != "error")
        warnings.append(f"`dtm audit` finds in {plugin.name}:\n{listing(risks, 5)}")
    found = with_dependencies_of(
        marketplace,
        plugin,
        lambda member: (audited if member is plugin else AuditedPlugin.listed(marketplace, member)).inventory,
    )
    return Assessment(
        name=plugin.name,
        version=plugin.version,
        inventory=found,
        breaches=breaches,
        errors=report.of("error"),
        warnings=warnings,
    )
