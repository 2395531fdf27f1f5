"""What is served of a marketplace: its catalog and its plugins' files, with stamped versions."""

import json
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from defer_tools_cli.audit.gate import Leak, Outgoing, publishable_files
from defer_tools_cli.audit.inventory import with_dependencies_of
from defer_tools_cli.components.plugin import CATALOG, MANIFEST, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import Contents
from defer_tools_cli.marketplace.search_index import Index, fields_of, index_of
from defer_tools_cli.publishing.listing import Listing, is_published, listing_of
from defer_tools_cli.publishing.remote_plugins import RemotePlugins
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Blob, Content, Files, content_hash
from defer_tools_cli.system.files import UnreadableError, encode
from defer_tools_cli.system.paths import join
from defer_tools_cli.validation.findings import Finding

# They would let a client's git change line ends, or fetch from elsewhere.
_GIT_FILES = (".gitattributes", ".gitmodules")


@dataclass(frozen=True)
class PublishedFolder:
    """What is published for one plugin folder, or for entries that have none. `files` are by path in the folder."""

    entries: list[dict[str, Any]]
    files: Files
    listings: list[Listing]
    # Why each private file stays behind.
    left_behind: dict[str, str]
    leaks: list[Leak]


@dataclass(frozen=True)
class Snapshot:
    """A marketplace as it is published at one moment."""

    name: str
    description: str
    listings: list[Listing]
    catalog: dict[str, Any]
    folders: dict[str | None, PublishedFolder]
    # The name that each renamed plugin now has, or None if it was removed.
    renames: dict[str, str | None]
    # The validation errors that --force let through.
    errors: Sequence[Finding] = ()

    @cached_property
    def by_name(self) -> dict[str, Listing]:
        return {listing.name: listing for listing in reversed(self.listings)}

    @cached_property
    def search_index(self) -> Index:
        fields = [
            fields_of(listing.summary, [listed.component for listed in listing.components])
            for listing in self.listings
        ]
        return index_of(fields)

    @property
    def root_plugins(self) -> list[str]:
        """The names of the plugins whose folder is the marketplace's root."""
        return [listing.summary.name for listing in self.folders[""].listings] if "" in self.folders else []

    @property
    def left_behind(self) -> dict[str, str]:
        """Why each private file stays behind, by its path in the marketplace."""
        return {
            join(folder or "", name): why
            for folder, published in self.folders.items()
            for name, why in published.left_behind.items()
        }

    @property
    def left_behind_notice(self) -> str:
        lines = [f"  {path}: {why}" for path, why in sorted(self.left_behind.items())]
        return "\n".join(["These stay behind, as they look private and git does not track them:", *lines])

    def repository_files(self) -> Files:
        """Every file of the git repository that clients clone."""
        files: Files = {}
        # Outer folders first, so that an inner plugin's stamped manifest is the one that stays.
        for folder in sorted(folder for folder in self.folders if folder is not None):
            files |= {join(folder, name): content for name, content in self.folders[folder].files.items()}
        catalog = Blob(encode(jsonedit.dump(self.catalog)))
        return files | {CATALOG: catalog, ".gitattributes": Blob(b"* -text\n")}


def by_published_folder(marketplace: Marketplace) -> dict[str | None, list[Plugin]]:
    """The plugins by their folder. Those that are remote or missing are under None."""
    groups: dict[str | None, list[Plugin]] = {}
    for plugin in marketplace.plugins:
        groups.setdefault(plugin.folder if plugin.is_present else None, []).append(plugin)
    return groups


def read_published(
    marketplace: Marketplace, folder: str | None, plugins: list[Plugin], keep: Callable[[Content], Content]
) -> PublishedFolder:
    """Read what is published for the `plugins` that share `folder`, and stamp their versions.

    `keep` gives a file's content in the form to hold on to.
    """
    if folder is None:
        outgoing = Outgoing(Contents(marketplace.tree), files={}, left_behind={}, leaks=[])
    else:
        outgoing = publishable_files(plugins, marketplace, keep)
    files = {
        name: file
        for name, file in outgoing.files.items()
        if name.rpartition("/")[2].lower() not in _GIT_FILES
    }
    entries = [dict(plugin.entry.value) for plugin in plugins if plugin.entry]
    if folder is not None:
        files |= {name: keep(content) for name, content in _stamp(plugins, entries, files).items()}
    listings = [
        listing_of(marketplace, plugin, entry, outgoing.contents, files)
        for plugin, entry in zip(plugins, entries, strict=True)
    ]
    for entry, listing in zip(entries, listings, strict=True):
        # Before a plugin is installed, Claude Code has only its entry to show.
        entry |= {"description": listing.summary.description} if listing.summary.description else {}
    return PublishedFolder(entries, files, listings, outgoing.left_behind, outgoing.leaks)


def assemble(
    marketplace: Marketplace, folders: dict[str | None, PublishedFolder], remotes: RemotePlugins | None = None
) -> Snapshot:
    """Combine the published folders with the catalog into a snapshot. `remotes` adds to its listings alone."""
    document = marketplace.catalog
    if marketplace.tree.target(document.path) is None:
        raise DtmError(f"{document.path} is a symlink out of the marketplace, so it is not served.")
    if document.fault or not isinstance(document.root.get("plugins"), list):
        raise document.fault or UnreadableError(document.path, 'has no "plugins" list')
    entries, listings = list(document.data["plugins"]), {}
    for folder, plugins in by_published_folder(marketplace).items():
        published = folders[folder]
        for plugin, entry, listing in zip(plugins, published.entries, published.listings, strict=True):
            assert plugin.entry
            entries[int(plugin.entry.path[1])], listings[plugin] = entry, listing
    listings = {plugin: listings[plugin] for plugin in marketplace.plugins}
    if remotes:
        listings = remotes.shown(marketplace, listings)
        # A fetched plugin's manifest may name further dependencies.
        marketplace = copy(marketplace)
        marketplace.by_name = {plugin.name: plugin for plugin in reversed(listings)}
    for plugin, listing in listings.items():
        if listing.has_dependencies:
            inventory = with_dependencies_of(marketplace, plugin, lambda needed: listings[needed].inventory)
            listings[plugin] = replace(listing, inventory=inventory)
    return Snapshot(
        name=marketplace.name,
        description=marketplace.description,
        listings=list(listings.values()),
        catalog=document.data | {"plugins": entries},
        folders=folders,
        renames={old: marketplace.current_name(old) for old in marketplace.renames},
    )


def without_catalog(files: Files) -> Files:
    """A plugin's `files` less the catalog, which is among them if its folder is the marketplace's root."""
    return {name: file for name, file in files.items() if name not in (CATALOG, TOP_LEVEL_CATALOG)}


def _stamp(plugins: list[Plugin], entries: list[dict[str, Any]], files: Files) -> Files:
    """Add a hash of the content to each entry's version, in place. Returns the manifest with that version."""
    hashed = without_catalog(files)
    digest = content_hash(hashed | {"/entries": Blob(json.dumps(entries, sort_keys=True).encode())})[:12]
    manifest = plugins[0].manifest
    if not (manifest and isinstance(manifest.data, dict) and is_published(MANIFEST, files)):
        manifest = None
    for plugin, entry in zip(plugins, entries, strict=True):
        declared = plugins[0].version if manifest else plugin.entry and plugin.entry.text("version")
        base = declared or "0.0.0"
        entry["version"] = f"{base}{'.' if '+' in base else '+'}{digest}"
    if not manifest:
        return {}
    stamped = jsonedit.rewrite(manifest.text, manifest.data | {"version": entries[0]["version"]})
    return {MANIFEST: Blob(encode(stamped))}
