"""Versions in history. Claude Code keeps what it has cached under a version, so each may name only one content."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.components.file_kinds import ships_with
from defer_tools_cli.components.plugin import CATALOG, MANIFEST, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.formats import jsontext, versions
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import CONFIG
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.dependencies import dependencies_of, with_dependencies
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.marketplace.private_files import is_never_shared
from defer_tools_cli.marketplace.revisions import at_revision
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Files, content_hash
from defer_tools_cli.system.files import UnreadableError, decode
from defer_tools_cli.system.paths import parents_of
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.history import FileEdit, branch_point, committed_edits, edits_up_to, working_edits
from defer_tools_cli.vcs.repository import repository_of


def drifted(tree: Tree, plugins: list[Plugin]) -> dict[str, list[str]]:
    """The files of each plugin that differ from when its version was last set."""
    owners = _owners(tree, plugins)
    if not owners:
        return {}
    committed = committed_edits(tree.root, _scope(owners))
    return _unreleased(tree, owners, [*working_edits(tree.root, _scope(owners), "HEAD"), *committed])


def changed_since(tree: Tree, plugins: list[Plugin], ref: str) -> dict[str, list[str]]:
    """Like `drifted`, but counting only what this branch changed since it left `ref`."""
    base, owners = branch_point(tree.root, ref), _owners(tree, plugins)
    if not owners:
        return {}
    edited = _unreleased(tree, owners, working_edits(tree.root, _scope(owners), base))
    return edited | _replaced(tree, plugins, base)


def _replaced(tree: Tree, plugins: list[Plugin], base: str) -> dict[str, list[str]]:
    """The files that differ in each plugin whose entry leads to another folder than at `base`, with its version."""
    listed = [plugin for plugin in plugins if plugin.entry and plugin.version and plugin.is_present]
    if not listed or not working_edits(tree.root, [CATALOG, TOP_LEVEL_CATALOG], base):
        return {}
    replaced = {}
    with at_revision(Path(tree.root), base) as checkout:
        earlier = Marketplace(checkout.path)
        for plugin in listed:
            was = earlier.by_name.get(plugin.name)
            if was and was.is_present and was.folder != plugin.folder and was.version == plugin.version:
                old, new = (list_contents(one.tree, one.local_folder()).read() for one in (was, plugin))
                differing = [name for name in sorted(old | new) if old.get(name) != new.get(name)]
                replaced[plugin.name] = [plugin.path(name) for name in differing]
    return replaced


def touched_since(marketplace: Marketplace, earlier: Marketplace, ref: str) -> set[Plugin]:
    """The plugins that are not what they were in `earlier`, where this branch left `ref`, and their dependants."""
    tree, base = marketplace.tree, branch_point(marketplace.tree.root, ref)
    owners = _owners(tree, marketplace.plugins, with_unversioned=True)
    edits = working_edits(tree.root, _scope(owners), base) if owners else []
    # A private file that is committed reaches every clone.
    paths = [edit.path for edit in edits if edit.after != "untracked" or not is_never_shared(edit.path)]
    touched = {plugin for path in paths if path != CONFIG for plugin in _holders_of(path, owners)}
    for plugin in marketplace.plugins:
        was = earlier.by_name.get(plugin.name)
        if not was or _resolution(earlier, was) != _resolution(marketplace, plugin):
            touched.add(plugin)
    return {plugin for plugin in marketplace.plugins if touched & set(with_dependencies(marketplace, plugin))}


class _Resolution(NamedTuple):
    """What an entry comes to, whichever fields, symlinks and ignore rules brought that about."""

    entry: Any
    # Where each of its files really is. Whether their content changed is git's to say.
    files: dict[str, str | None]
    # The plugins that are installed with it, and the marketplaces that it needs but may not use.
    installed_with: list[str]
    forbidden_marketplaces: set[str]


def _resolution(marketplace: Marketplace, plugin: Plugin) -> _Resolution:
    tree, files = marketplace.tree, {}
    if plugin.folder is not None:
        rules = IgnoreRules.of(tree)
        for path, kind in tree.walk(plugin.folder, follow_links=True):
            if kind == "file" and not rules.excludes(path) and (plugin.folder or ships_with(plugin, path)):
                files[path] = tree.target(path) if tree.links & {path, *parents_of(path)} else path
    needed = {needed.marketplace for needed in dependencies_of(plugin) if not needed.is_within(marketplace)}
    return _Resolution(
        entry=plugin.entry.value if plugin.entry else None,
        files=files,
        installed_with=[other.name for other in with_dependencies(marketplace, plugin)],
        forbidden_marketplaces=needed - set(marketplace.allowed_marketplaces),
    )


def tag_of(name: str, version: str) -> str:
    return f"{name}--v{version}"


def tagged_versions(tree: Tree, *filters: str) -> dict[str, list[str]]:
    """The versions that have a release tag, by plugin name. `filters` are options of `git tag`."""
    found: dict[str, list[str]] = {}
    for tag in (git.ask("tag", "--list", *filters, "*--v*", cwd=tree.root) or "").split():
        name, _, version = tag.rpartition("--v")
        found.setdefault(name, []).append(version)
    return found


def released_versions(
    tree: Tree, plugins: list[Plugin], tip: str = "HEAD"
) -> dict[Plugin, dict[str, list[str]]]:
    """Each version that a plugin had in a tag or on the way to `tip`, with revisions at which it had it."""
    released: dict[Plugin, dict[str, list[str]]] = {plugin: {} for plugin in plugins}
    if not plugins or not repository_of(Path(tree.root)) or not git.commit_id(tip, tree.root):
        return released
    # git compares every path with every pathspec, so there should be few.
    manifests = [plugin.path(MANIFEST) for plugin in plugins]
    scope = manifests if len(manifests) < 20 else sorted({path.partition("/")[0] for path in manifests})
    revisions: dict[str, list[str]] = {}
    for edit in edits_up_to(tip, tree.root, [*scope, CATALOG, TOP_LEVEL_CATALOG]):
        revisions.setdefault(edit.path, []).extend([edit.base.removesuffix("^"), edit.base])
    tags = tagged_versions(tree)
    with _past_versions(tree) as version_at:
        for plugin, found in released.items():
            version_files = [plugin.path(MANIFEST)]
            if plugin.entry and plugin.entry.has("version"):
                version_files += [CATALOG, TOP_LEVEL_CATALOG]
            for path in version_files:
                for revision in revisions.get(path, ()):
                    if isinstance(version := version_at(plugin, revision), str):
                        found.setdefault(version, []).append(revision)
            for version in tags.get(plugin.name, ()):
                found[version] = [f"refs/tags/{tag_of(plugin.name, version)}"]
    return released


def unused_version(version: str, used: Collection[str], level: str = "patch") -> str:
    """`version`, raised until it is not among those `used`. One that is not X.Y.Z gains a number."""
    while version in used:
        version = versions.raised(version, level) or f"{version}.1"
    return version


def had_files(plugin: Plugin, revision: str, files: Files) -> bool:
    """Whether the plugin is known to have had just these files at `revision`."""
    try:
        with at_revision(Path(plugin.tree.root), revision) as checkout:
            earlier = list_contents(Tree(str(checkout.path)), plugin.local_folder()).read()
            return content_hash(earlier, ignore_line_ends=True) == content_hash(files, ignore_line_ends=True)
    except DtmError:
        return False


def reused_since(tree: Tree, plugins: list[Plugin], ref: str) -> list[Plugin]:
    """The plugins whose new version on this branch, since `ref`, was already released with other content."""
    base, owners = branch_point(tree.root, ref), _owners(tree, plugins)
    versioned = [plugin for plugin in plugins if plugin.is_present and plugin.version]
    with _past_versions(tree) as version_at:
        moved = [plugin for plugin in versioned if version_at(plugin, base) != plugin.version]

    def differs(plugin: Plugin, revision: str) -> bool:
        places = [place or "." for place, sharing in owners.items() if plugin in sharing]
        edits = working_edits(tree.root, places, revision)
        return any(plugin in _owners_of(edit.path, owners) for edit in edits)

    return [
        plugin
        for plugin, released in released_versions(tree, moved, base).items()
        if plugin.version in released
        and all(differs(plugin, revision) for revision in released[plugin.version])
    ]


def _owners(tree: Tree, plugins: list[Plugin], with_unversioned: bool = False) -> dict[str, list[Plugin]]:
    """The plugins that own each path: their own folders, and the targets of their symlinks.

    Plugins without a version are left out, unless `with_unversioned`.
    """
    owners: dict[str, list[Plugin]] = {}
    for plugin in plugins:
        if plugin.folder is None or not (plugin.version or with_unversioned):
            continue
        links = [path for path, _ in tree.walk(plugin.folder, follow_links=True) if path in tree.links]
        for place in {plugin.folder, *filter(None, map(tree.target, [plugin.folder, *links]))}:
            owners.setdefault(place, []).append(plugin)
    return owners


def _scope(owners: dict[str, list[Plugin]]) -> list[str]:
    """The top-level paths that hold everything in `owners`, as pathspecs for git."""
    # git compares every path with every pathspec, so there should be few.
    return sorted({place.partition("/")[0] or "." for place in owners})


def _unreleased(tree: Tree, owners: dict[str, list[Plugin]], edits: list[FileEdit]) -> dict[str, list[str]]:
    """The files of each plugin that `edits`, newest first, changed after it got its present version."""
    released: set[Plugin] = set()
    ends: dict[Plugin, dict[str, tuple[str, str]]] = {}
    with _past_versions(tree) as version_at:
        for edit in edits:
            for plugin in _owners_of(edit.path, owners) - released:
                if version_at(plugin, edit.base) != plugin.version:
                    released.add(plugin)
                    continue
                files = ends.setdefault(plugin, {})
                files[edit.path] = edit.before, files[edit.path][1] if edit.path in files else edit.after
    changed = {
        plugin.name: sorted(path for path, (before, after) in files.items() if before != after)
        for plugin, files in ends.items()
    }
    return {name: paths for name, paths in changed.items() if paths}


def _owners_of(path: str, owners: dict[str, list[Plugin]]) -> set[Plugin]:
    """The plugins that the file `path` is published with."""
    return set() if is_never_shared(path) else _holders_of(path, owners)


def _holders_of(path: str, owners: dict[str, list[Plugin]]) -> set[Plugin]:
    """The plugins that the file `path` is part of."""
    if path in (CATALOG, TOP_LEVEL_CATALOG):
        return set()
    found = {plugin for place in ("", *parents_of(path), path) for plugin in owners.get(place, ())}
    return {plugin for plugin in found if plugin.folder or ships_with(plugin, path)}


@contextmanager
def _past_versions(tree: Tree) -> Iterator[Callable[[Plugin, str], Any]]:
    """A function that gives the version that a plugin had at a revision, or None if it had none."""

    def json_object(revision: str, path: str) -> dict[str, Any]:
        try:
            value = jsontext.parse(decode(objects.read(f"{revision}:./{path}") or b"{}"), path)
        except UnreadableError:
            return {}
        return value if isinstance(value, dict) else {}

    @cache
    def versions_in_catalog(revision: str) -> dict[str, Any]:
        entries = (json_object(revision, CATALOG) or json_object(revision, TOP_LEVEL_CATALOG)).get("plugins")
        if not isinstance(entries, list):
            return {}
        return {str(entry.get("name")): entry.get("version") for entry in entries if isinstance(entry, dict)}

    @cache
    def version_at(plugin: Plugin, revision: str) -> Any:
        if version := json_object(revision, plugin.path(MANIFEST)).get("version"):
            return version
        is_in_entry = plugin.entry and plugin.entry.has("version")
        return versions_in_catalog(revision).get(plugin.name) if is_in_entry else None

    with git.objects(tree.root) as objects:
        yield version_at
