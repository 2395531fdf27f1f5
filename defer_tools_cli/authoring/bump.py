"""Raising versions, so that changes reach those who have a plugin installed."""

from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.tagging import plan_release, unfinished_release
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats import versions
from defer_tools_cli.formats.versions import FIRST_VERSION
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import dependants
from defer_tools_cli.marketplace.releases import drifted, released_versions, tag_of, tagged_versions
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.vcs.repository import repository_of


def plan_bump(marketplace: Marketplace, name: str | None, level: str = "patch", tag: bool = False) -> Plan:
    """Plan raising a plugin's version, or with no `name` that of each plugin changed since it was set."""
    wanted = _interrupted_versions(marketplace, name, level) if tag else {}
    if not wanted:
        names = [name] if name else list(drifted(marketplace.tree, marketplace.plugins))
        wanted = _next_versions(
            marketplace, [marketplace.plugin(plugin_name) for plugin_name in names], level
        )
    plugins = list(wanted)
    raised = {plugin: version for plugin, version in wanted.items() if version != plugin.version}
    edit = Edit(marketplace)
    for plugin, version in raised.items():
        if plugin.manifest and (plugin.manifest.root.has("version") or not plugin.version):
            edit.file(plugin.manifest)["version"] = version
            sharing = map(edit.entry, marketplace.by_folder[plugin.folder])
            entries = [entry for entry in sharing if "version" in entry]
        else:
            entries = [edit.entry(plugin)]
        for entry in entries:
            entry["version"] = version
    change = edit.save()

    notes = [
        f"{plugin.name}: {plugin.version or 'no version'} -> {version}" for plugin, version in raised.items()
    ]
    warnings = unmet_ranges(marketplace, {plugin.name: version for plugin, version in raised.items()})
    warnings += [
        f"Until now every commit updated {plugin.name}. From now on users get a change only with a bump."
        for plugin in raised
        if not plugin.version
    ]
    # Naming the current version tags it, for a release that was bumped without --tag.
    tags = [tag_of(plugin.name, version) for plugin, version in wanted.items()] if tag else []
    if tags:
        warnings += plan_release(marketplace, change, plugins, tags)
        notes += [f"Tagged {tag_name}." for tag_name in tags]
    nothing = f"{name} is at {level} already." if name else "No plugin has changed since its version was set."
    bumped = [
        {"name": plugin.name, "from": plugin.version or None, "to": new} for plugin, new in raised.items()
    ]
    next_step = "Publish it with `git push --follow-tags`." if tags else ""
    return Plan(change, notes or [nothing], warnings, next_step, {"plugins": bumped, "tags": tags})


def unmet_ranges(marketplace: Marketplace, new_versions: dict[str, str]) -> list[str]:
    """A warning for each dependency range that one of `new_versions` does not satisfy."""
    needing = dependants(marketplace) if new_versions else {}
    return [
        f"{dependant.name} needs {name} {dependency.stated_range}, which {version} does not satisfy."
        for name, version in new_versions.items()
        for dependant, dependency in needing.get(name, [])
        if dependency.stated_range and not versions.satisfies(version, dependency.stated_range)
    ]


def _interrupted_versions(marketplace: Marketplace, name: str | None, level: str) -> dict[Plugin, str]:
    """The versions that an interrupted `bump --tag` left untagged, if this command repeats that one."""
    unfinished = unfinished_release(marketplace)
    is_same_command = (not name or name in unfinished) and level.removeprefix("v") in (
        *versions.LEVELS,
        *unfinished.values(),
    )
    return (
        {marketplace.plugin(plugin_name): version for plugin_name, version in unfinished.items()}
        if is_same_command
        else {}
    )


def _next_versions(marketplace: Marketplace, plugins: list[Plugin], level: str) -> dict[Plugin, str]:
    """The new version of each plugin, never one that was released before."""
    # Claude Code would take a version that was released before from its cache.
    wanted = {plugin: _next_version(plugin, level) for plugin in plugins}
    # After a rollback the count continues from the newest tag behind HEAD. Other branches' tags are only skipped.
    behind = tagged_versions(marketplace.tree, "--merged=HEAD") if repository_of(marketplace.root) else {}
    for plugin, released in released_versions(marketplace.tree, plugins).items():
        version = wanted[plugin]
        if level in versions.LEVELS:
            for tagged in filter(versions.is_semver, behind.get(plugin.name, ())):
                version = (
                    version if versions.is_lower(tagged, version) else str(versions.raised(tagged, level))
                )
            while version in released:
                version = str(versions.raised(version, level))
        elif version in released and version != plugin.version:
            raise DtmError(
                f"{plugin.name} {version} was released before, so it exists in users' caches.",
                "Choose another version.",
            )
        wanted[plugin] = version
    return wanted


def _next_version(plugin: Plugin, level: str) -> str:
    """The plugin's version raised by `level`, or `level` itself if that is a version."""
    plugin.local_folder()
    if plugin.manifest and plugin.manifest.fault:
        raise plugin.manifest.fault
    if level not in versions.LEVELS:
        if versions.is_semver(plugin.version) and versions.is_lower(level, plugin.version):
            raise DtmError(
                f"{level} is lower than {plugin.name}'s version, {plugin.version}.", "Give a higher one."
            )
        return level.removeprefix("v")
    if not plugin.version:
        return "1.0.0" if level == "major" else FIRST_VERSION
    version = versions.raised(plugin.version, level)
    if not version:
        raise DtmError(
            f"{plugin.name}'s version, {plugin.version}, is not of the form X.Y.Z.",
            f"Give the new one in full: `dtm bump {plugin.name} X.Y.Z`.",
        )
    return version
