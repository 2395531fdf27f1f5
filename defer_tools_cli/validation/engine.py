"""Running every check on a target."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import Config, read_config
from defer_tools_cli.reporting import Progress, unreported
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.parallel import map_in_processes
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.findings import Finding, Report
from defer_tools_cli.validation.rules import catalog
from defer_tools_cli.validation.rules.config import check_config
from defer_tools_cli.validation.rules.dependencies import check_dependencies
from defer_tools_cli.validation.rules.registry import PLUGIN_CHECKS, RULES
from defer_tools_cli.validation.rules.releases import check_releases
from defer_tools_cli.validation.rules.shipping import check_shipping
from defer_tools_cli.validation.rules.sources import check_online
from defer_tools_cli.validation.target import Target


def validate(
    target: Target,
    ignore: Collection[str] = (),
    since: str | None = None,
    online: bool = False,
    progress: Progress = unreported,
    marketplace: Marketplace | None = None,
    only: list[Plugin] | None = None,
    may_fork: bool = False,
) -> Report:
    """Run every check on `target`, and report the findings.

    A caller that has read the target's `marketplace` already passes it, and may check `only` some plugins.
    `may_fork` splits a large marketplace across processes; a caller that holds the lock must not set it.
    """
    marketplace = marketplace or (Marketplace(target.marketplace) if target.marketplace else None)
    tree = marketplace.tree if marketplace else Tree(str(target.folder))
    try:
        config, config_error = marketplace.config if marketplace else read_config(target.root), None
    except UnreadableError as error:
        config, config_error = Config(), error
    checker = Checker(tree, config, ignore)
    check_config(checker, config_error, RULES)

    if marketplace and not target.one_plugin:
        plugins = marketplace.plugins if only is None else only
        checked = f"marketplace {marketplace.name}".strip()
        catalog.check_catalog(checker, marketplace)
    else:
        plugins = marketplace.plugins_in(target.folder) if marketplace else [Plugin(tree, "")]
        checked = f"plugin {plugins[0].name}"
    check = partial(_check_plugins, checker, marketplace)
    batches = map_in_processes(check, plugins) if may_fork else [check(plugins)]
    for findings in batches:
        checker.add_findings(findings)
    if since:
        check_releases(checker, plugins, since)
    if online:
        check_online(checker, plugins, progress)

    findings = checker.findings
    if target.root != target.folder:
        paths = (HOST.path_from(target.folder, target.root / finding.file) for finding in findings)
        findings = [replace(finding, file=path) for finding, path in zip(findings, paths, strict=True)]
    return Report("validate", target.folder, checked, len(plugins), findings)


def files_needed_by(plugin: Plugin) -> set[str]:
    """The paths in the tree that the plugin declares, reads or starts, as its checks find them."""
    checker = Checker(plugin.tree, Config())
    for check in PLUGIN_CHECKS:
        check(checker, plugin)
    return checker.needed


def _check_plugins(
    checker: Checker, marketplace: Marketplace | None, plugins: Sequence[Plugin]
) -> list[Finding]:
    for plugin in plugins:
        checker.plugin, checker.needed = plugin.name, set()
        if marketplace and plugin.entry:
            catalog.check_entry(checker, marketplace, plugin, plugin.entry)
        check_dependencies(checker, plugin, marketplace)
        for check in PLUGIN_CHECKS:
            check(checker, plugin)
        plugin.forget_components()
        if plugin.folder is not None and plugin.is_present:
            check_shipping(checker, plugin.folder, is_lone=marketplace is None)
    return checker.findings
