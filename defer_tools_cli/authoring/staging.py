"""Staging: laying a fetched plugin out in a scratch marketplace, just as it would stand in the real one."""

from dataclasses import replace
from typing import Any, NamedTuple

from defer_tools_cli.authoring.copies import with_manifest
from defer_tools_cli.authoring.upstream.downloads import Downloads
from defer_tools_cli.authoring.upstream.plugin import UpstreamPlugin
from defer_tools_cli.components.plugin import CATALOG, Plugin
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import Node
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import declared_in
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob, DiskFile, Files, save_files
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import join, relative_path


class Staged(NamedTuple):
    """What is checked, and then applied: `files` are those of `plugin`, in the scratch marketplace."""

    marketplace: Marketplace
    plugin: Plugin
    files: Files


def stage(
    downloads: Downloads, marketplace: Marketplace, name: str, files: Files, entry: dict[str, Any]
) -> Staged:
    """The scratch marketplace has the real one's name and settings."""
    root, folder = downloads.new_folder(), f"plugins/{name}"
    save_files(files, root / folder)
    catalog = {"name": marketplace.name, "plugins": [entry | {"name": name, "source": f"./{folder}"}]}
    Blob(encode(jsonedit.dump(catalog))).save(root / CATALOG)
    scratch = Marketplace(root)
    scratch.config = marketplace.config
    staged = {
        path: content if content.is_link else DiskFile(root / folder / path, content.executable)
        for path, content in files.items()
    }
    return Staged(scratch, scratch.plugins[0], staged)


def adapted_files(upstream: UpstreamPlugin, name: str, marketplace: Marketplace, version: str = "") -> Files:
    """The files, with the names, and any version, that the plugin and its dependencies have here."""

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
    """Without the files that the marketplace ignores in `folder`, and any run bits that it cannot keep."""
    rules = IgnoreRules.of(marketplace.tree)
    if rules.excludes(folder, True):
        raise DtmError(
            f"git ignores {folder}, so users would not get the plugin.", "Take it out of the .gitignore."
        )
    excluded = rules.excluded_among([join(folder, name) for name in upstream.files])
    ignored = {relative_path(folder, path): "ignored in this marketplace" for path in sorted(excluded)}
    files = {name: content for name, content in upstream.files.items() if name not in ignored}
    upstream = replace(upstream, files=files, left_out=upstream.left_out | ignored)
    return upstream if HOST.has_run_bits or rules.worktree else upstream.without_run_bits()


def _follow_renames(declaration: dict[str, Any], marketplace: Marketplace) -> None:
    listed = declaration.get("dependencies")
    for dependency in declared_in(Node(marketplace.catalog, (), declaration)):
        current = marketplace.current_name(dependency.name)
        if isinstance(listed, list) and current and dependency.is_within(marketplace):
            listed[int(dependency.node.path[-1])] = dependency.written_for(current)
