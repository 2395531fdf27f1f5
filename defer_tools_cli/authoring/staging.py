"""Staging: laying a fetched plugin out in a stand-in marketplace, just as it would be in the real one."""

from dataclasses import replace
from typing import Any, NamedTuple

from defer_tools_cli.authoring.copies import with_manifest
from defer_tools_cli.authoring.upstream.plugin import UpstreamPlugin
from defer_tools_cli.components.plugin import CATALOG, Plugin
from defer_tools_cli.editing.journal import STATE_FOLDER
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import Node
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import declared_in
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.reporting import DtmError, first_few
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import join, relative_path
from defer_tools_cli.system.planned_tree import PlannedTree


class Staged(NamedTuple):
    marketplace: Marketplace
    plugin: Plugin


def stage(marketplace: Marketplace, name: str, files: Files, entry: dict[str, Any]) -> Staged:
    """Lay the plugin out in an in-memory marketplace that has the real one's name and settings."""
    # No such folder exists, so a check cannot read the plugin's current files by mistake.
    root, folder = marketplace.root / STATE_FOLDER / "staged", f"plugins/{name}"
    catalog = {"name": marketplace.name, "plugins": [entry | {"name": name, "source": f"./{folder}"}]}
    planned = {join(folder, path): file for path, file in files.items()}
    planned[CATALOG] = Blob(encode(jsonedit.dump(catalog)))
    stand_in = Marketplace(root, PlannedTree(str(root), planned))
    stand_in.config = marketplace.config
    return Staged(stand_in, stand_in.plugins[0])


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
