"""Raising versions, so that changes reach those who have a plugin installed."""

from collections.abc import Sequence

from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats import versions
from defer_tools_cli.formats.versions import FIRST_VERSION
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import dependants
from defer_tools_cli.marketplace.releases import drifted
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.history import require_history


def plan_bump(marketplace: Marketplace, name: str | None, level: str = "patch", tag: bool = False) -> Plan:
    """With no name, bump each plugin that changed since its version was set."""
    names = [name] if name else list(drifted(marketplace.tree, marketplace.plugins))
    plugins = [marketplace.plugin(each) for each in names]
    raised = {
        plugin: version for plugin in plugins if (version := _next_version(plugin, level)) != plugin.version
    }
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
    # Naming the present version tags it, for a release that was bumped without --tag.
    tags = [f"{plugin.name}--v{raised.get(plugin, plugin.version)}" for plugin in plugins] if tag else []
    if tags:
        warnings += _plan_release(marketplace, change, plugins, tags)
        notes += [f"Tagged {each}." for each in tags]
    nothing = f"{name} is at {level} already." if name else "No plugin has changed since its version was set."
    bumped = [
        {"name": plugin.name, "from": plugin.version or None, "to": new} for plugin, new in raised.items()
    ]
    next_step = "Publish it with `git push --follow-tags`." if tags else ""
    return Plan(change, notes or [nothing], warnings, next_step, {"plugins": bumped, "tags": tags})


def unmet_ranges(marketplace: Marketplace, new_versions: dict[str, str]) -> list[str]:
    needing = dependants(marketplace) if new_versions else {}
    return [
        f"{dependant.name} needs {name} {dependency.stated_range}, which {version} does not satisfy."
        for name, version in new_versions.items()
        for dependant, dependency in needing.get(name, [])
        if dependency.stated_range and not versions.satisfies(version, dependency.stated_range)
    ]


def _next_version(plugin: Plugin, level: str) -> str:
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


def _plan_release(
    marketplace: Marketplace, change: Change, plugins: Sequence[Plugin], tags: list[str]
) -> list[str]:
    """Have `change` end with a commit of its files, and the tags. Returns warnings."""
    root, paths = marketplace.root, [step.path for step in change.steps]
    require_history(marketplace.tree.root)
    existing = set(git.run("tag", "--list", cwd=root).split())
    for tag in tags:
        if tag in existing or git.ask("check-ref-format", f"refs/tags/{tag}", cwd=root) is None:
            raise DtmError(
                f"The tag {tag} exists already, or git allows no such name.", "Choose another version."
            )
    untracked = set(paths) - set(git.run("ls-files", "-z", "--", *paths, cwd=root).split("\0"))
    # The catalog may hold edits that belong to other plugins.
    catalog = change.real_path(marketplace.catalog.path)
    if untracked or (catalog in paths and _uncommitted(marketplace, catalog)):
        raise DtmError(
            f"{min(untracked or [catalog])} has changes that are not committed.", "Commit them first."
        )

    def release() -> None:
        if paths:
            git.run(
                "commit", "--quiet", "--only", f"--message=Release {', '.join(tags)}", "--", *paths, cwd=root
            )
        try:
            for tag in tags:
                git.run("tag", "--annotate", f"--message={tag}", "--", tag, cwd=root)
        except BaseException:
            git.ask("tag", "--delete", "--", *tags, cwd=root)
            if paths:
                git.ask("reset", "--soft", "HEAD^", cwd=root)
                git.ask("reset", "--quiet", "--", *paths, cwd=root)
            raise

    change.finish = release
    return [
        f"{plugin.name} has uncommitted changes, which the tag does not include."
        for plugin in plugins
        if any(
            not (paths and line.endswith(MANIFEST))
            for line in _uncommitted(marketplace, plugin.folder or ".")
        )
    ]


def _uncommitted(marketplace: Marketplace, path: str) -> list[str]:
    return git.run("status", "--porcelain", "-z", "--", path, cwd=marketplace.root).split("\0")[:-1]
