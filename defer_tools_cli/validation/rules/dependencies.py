"""Dependencies between plugins."""

from collections.abc import Collection

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import versions
from defer_tools_cli.formats.shapes import shown
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import Dependency, dependencies_of
from defer_tools_cli.marketplace.releases import tagged_versions
from defer_tools_cli.reporting import did_you_mean
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule

DEPENDENCY_MISSING = Rule(
    "dependency-missing",
    "error",
    Group.MANIFESTS,
    finds="A dependency that is not in the marketplace, or is in another marketplace that is not allowed.",
    effect="The plugin installs and does not load.",
    fix="Add the dependency to the marketplace, or remove it.",
)
DEPENDENCY_VERSION = Rule(
    "dependency-version",
    "error",
    Group.MANIFESTS,
    finds="A dependency's version range that is malformed or unmet.",
    effect="The plugin installs and does not load.",
    fix="Change the range, or the dependency's version.",
    example=Example(
        ".claude-plugin/plugin.json",
        wrong='{"name": "kettle", "dependencies": [{"name": "pot", "version": "newest"}]}',
        right='{"name": "kettle", "dependencies": [{"name": "pot", "version": "^1.0.0"}]}',
    ),
)
DEPENDENCY_RANGE_UNENFORCED = Rule(
    "dependency-range-unenforced",
    "warning",
    Group.MANIFESTS,
    finds="An unmet range in a catalog's entry, or in a dependency written as `name@^range`.",
    effect="It loads with a version that the author did not expect.",
    fix="Change the range; only the object form in plugin.json enforces one.",
)


def check_dependencies(
    checker: Checker, plugin: Plugin, marketplace: Marketplace | None, coming: Collection[str] = ()
) -> None:
    """Report malformed and unmet dependencies. `coming` names plugins about to join the marketplace."""
    for dependency in dependencies_of(plugin):
        if dependency.version and not versions.is_range(dependency.version):
            message = f"{shown(dependency.version)} is not a version range."
            fix = "Write one such as ^1.2.0."
            checker.at_value(_rule_for_range(dependency), dependency.node["version"], message, fix)
        elif marketplace and not (dependency.name in coming and dependency.is_within(marketplace)):
            _check_met(checker, dependency, marketplace)


def _check_met(checker: Checker, dependency: Dependency, marketplace: Marketplace) -> None:
    """Report a dependency that is missing, in a marketplace that is not allowed, or at the wrong version."""
    node, name = dependency.node, dependency.name
    if not dependency.is_within(marketplace):
        if dependency.marketplace not in marketplace.allowed_marketplaces:
            message = (
                f"{name} is in {dependency.marketplace}, on which this marketplace allows no dependencies."
            )
            fix = f'Add "{dependency.marketplace}" to allowCrossMarketplaceDependenciesOn in the catalog.'
            checker.at_value(DEPENDENCY_MISSING, node, message, fix)
        return
    needed = marketplace.by_name.get(name)
    if not needed:
        renamed = marketplace.current_name(name)
        is_small = len(marketplace.by_name) <= 500
        hint = did_you_mean(name, marketplace.by_name) if is_small else ""
        fix = f"It is now called {renamed}." if renamed in marketplace.by_name else hint
        checker.at_value(DEPENDENCY_MISSING, node, f"The marketplace has no plugin {name}.", fix)
        return
    wanted = dependency.stated_range
    # A remote plugin's version is in its own manifest, which is not available here.
    if wanted and needed.is_present and not versions.satisfies(needed.version, wanted):
        # Claude Code can take an earlier release from its tag.
        tagged = tagged_versions(marketplace.tree).get(name, ())
        if any(versions.satisfies(version, wanted) for version in tagged):
            return
        found = f"is at {needed.version}" if needed.version else "has no version"
        message = f"{name} {found}, which does not satisfy {wanted}."
        checker.at_value(_rule_for_range(dependency), node, message)


def _rule_for_range(dependency: Dependency) -> Rule:
    return DEPENDENCY_VERSION if dependency.is_enforced else DEPENDENCY_RANGE_UNENFORCED
