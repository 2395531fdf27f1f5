"""Raising versions, so that changes reach those who have a plugin installed, and tagging the releases."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats import versions
from defer_tools_cli.formats.versions import FIRST_VERSION
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import dependants
from defer_tools_cli.marketplace.releases import (
    drifted,
    released_versions,
    tag_of,
    tagged_versions,
    unused_version,
)
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.history import require_history
from defer_tools_cli.vcs.repository import repository_of

_COMMIT_PREFIX = "Release "


def plan_bump(marketplace: Marketplace, name: str | None, level: str = "patch", tag: bool = False) -> Plan:
    """Plan raising a plugin's version, or with no `name` that of each plugin changed since it was set."""
    wanted = _interrupted_versions(marketplace, name, level) if tag else {}
    if not wanted:
        names = [name] if name else drifted(marketplace.tree, marketplace.plugins)
        wanted = _next_versions(marketplace, list(map(marketplace.plugin, names)), level)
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
        warnings += _plan_release(marketplace, change, list(wanted), tags)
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
    unfinished = _unfinished_release(marketplace)
    is_same_plugin = not name or name in unfinished
    is_same_level = level in versions.LEVELS or level.removeprefix("v") in unfinished.values()
    if not (is_same_plugin and is_same_level):
        return {}
    return {marketplace.plugin(plugin_name): version for plugin_name, version in unfinished.items()}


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
                if not versions.is_lower(tagged, version):
                    version = str(versions.raised(tagged, level))
            version = unused_version(version, released, level)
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


def _unfinished_release(marketplace: Marketplace) -> dict[str, str]:
    """The version of each plugin that still lacks its tag, if HEAD is an interrupted release's commit."""
    options = ("--no-show-signature", "--encoding=UTF-8", "--format=%s")
    summary = git.ask("log", "-1", *options, cwd=marketplace.root) or ""
    if not summary.startswith(_COMMIT_PREFIX):
        return {}
    tagged, unfinished = tagged_versions(marketplace.tree), {}
    for tag in summary.removeprefix(_COMMIT_PREFIX).split(", "):
        name, _, version = tag.rpartition("--v")
        if name in marketplace.by_name and version not in tagged.get(name, ()):
            unfinished[name] = version
    return unfinished


def _plan_release(
    marketplace: Marketplace, change: Change, plugins: Sequence[Plugin], tags: list[str]
) -> list[str]:
    """Have `change` end with a commit of its files, and the tags. Returns warnings.

    If that is interrupted, running the command again finishes it.
    """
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
    change.finish = partial(_commit_and_tag, root, paths, tags)
    return [
        f"{plugin.name} has uncommitted changes, which the tag does not include."
        for plugin in plugins
        if any(
            not line.endswith(MANIFEST) or not paths
            for line in _uncommitted(marketplace, plugin.folder or ".")
        )
    ]


def _commit_and_tag(root: Path, paths: list[str], tags: list[str]) -> None:
    before = git.run("rev-parse", "HEAD", cwd=root)
    try:
        if paths and git.run("diff", "--name-only", "HEAD", "--", *paths, cwd=root):
            message = _COMMIT_PREFIX + ", ".join(tags)
            git.run("commit", "--quiet", "--only", f"--message={message}", "--", *paths, cwd=root)
        _tag(root, paths, tags)
    except KeyboardInterrupt:
        # A commit that was made stays, and so needs its tags.
        if git.run("rev-parse", "HEAD", cwd=root) != before:
            _tag(root, paths, tags)
        raise
    except git.GitError as error:
        if git.run("rev-parse", "HEAD", cwd=root) == before:
            raise
        raise DtmError(
            f"The release is committed, but not tagged. {error.cause}\nRun the command again to finish it."
        ) from error


def _tag(root: Path, paths: list[str], tags: list[str]) -> None:
    """Create those of `tags` that do not exist yet, after bringing the index up to date for `paths`."""
    if paths:
        # git may have been stopped between its commit and its update of the index.
        git.run("reset", "--quiet", "--", *paths, cwd=root)
    for tag in sorted(set(tags) - set(git.run("tag", "--list", cwd=root).split())):
        git.run("tag", "--annotate", f"--message={tag}", "--", tag, cwd=root)


def _uncommitted(marketplace: Marketplace, path: str) -> list[str]:
    """The lines of `git status --porcelain` for `path`."""
    options = ("--porcelain", "-z", "--untracked-files=normal", "--ignore-submodules=none", "--no-renames")
    return git.run("status", *options, "--", path, cwd=marketplace.root).split("\0")[:-1]
