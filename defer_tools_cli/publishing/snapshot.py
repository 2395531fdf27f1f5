"""What is served of a marketplace: its catalog and its plugins' files, with stamped versions."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import CATALOG, MANIFEST, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import Contents, list_contents
from defer_tools_cli.marketplace.summary import Summary, source_text, summarize
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob, Content, Files, content_hash
from defer_tools_cli.system.files import BOM, UnreadableError, encode
from defer_tools_cli.system.paths import join

# They would let a client's git change line ends, or fetch from elsewhere.
_GIT_FILES = (".gitattributes", ".gitmodules")


@dataclass(frozen=True)
class Listing:
    """A plugin on the catalog page, which shows nothing that a clone lacks."""

    summary: Summary
    served_version: str
    source: str
    is_local: bool
    components: list[Component]
    readme: str

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(component.kind for component in self.components))


@dataclass(frozen=True)
class Shipment:
    """What is published for one plugin folder, or for entries that have none. `files` are by path in the folder."""

    entries: list[dict[str, Any]]
    files: Files
    listings: list[Listing]


@dataclass(frozen=True)
class Snapshot:
    name: str
    description: str
    listings: list[Listing]
    catalog: dict[str, Any]
    shipments: dict[str | None, Shipment]

    @property
    def root_plugins(self) -> list[str]:
        return (
            [listing.summary.name for listing in self.shipments[""].listings] if "" in self.shipments else []
        )

    def repository_files(self) -> Files:
        files: Files = {}
        # Outer folders first, so that an inner plugin's stamped manifest is the one that stays.
        for folder in sorted(folder for folder in self.shipments if folder is not None):
            files |= {join(folder, name): content for name, content in self.shipments[folder].files.items()}
        return files | {
            CATALOG: Blob(encode(jsonedit.dump(self.catalog))),
            ".gitattributes": Blob(b"* -text\n"),
        }


def by_published_folder(marketplace: Marketplace) -> dict[str | None, list[Plugin]]:
    groups: dict[str | None, list[Plugin]] = {}
    for plugin in marketplace.plugins:
        groups.setdefault(plugin.folder if plugin.is_present else None, []).append(plugin)
    return groups


def ship(folder: str | None, plugins: list[Plugin], keep: Callable[[Content], Content]) -> Shipment:
    """`keep` gives a file's content in the form to hold on to."""
    tree = plugins[0].tree
    contents = Contents(tree) if folder is None else list_contents(tree, folder)
    files = {
        name: keep(content)
        for name, content in contents.read().items()
        if name.rpartition("/")[2].lower() not in _GIT_FILES
    }
    entries = [dict(plugin.entry.value) for plugin in plugins if plugin.entry]
    if folder is not None:
        files |= {name: keep(content) for name, content in _stamp(plugins, entries, files).items()}
    readme, real_paths = _readme(files, contents), set(contents.files.values())
    listings = [
        _listing(plugin, entry, files, real_paths, readme)
        for plugin, entry in zip(plugins, entries, strict=True)
    ]
    return Shipment(entries, files, listings)


def assemble(marketplace: Marketplace, shipments: dict[str | None, Shipment]) -> Snapshot:
    document = marketplace.catalog
    if marketplace.tree.target(document.path) is None:
        raise DtmError(f"{document.path} is a link out of the marketplace, so it is not served.")
    if document.fault or not isinstance(document.root.get("plugins"), list):
        raise document.fault or UnreadableError(document.path, 'has no "plugins" list')
    entries, listings = list(document.data["plugins"]), {}
    for folder, plugins in by_published_folder(marketplace).items():
        for plugin, entry, listing in zip(
            plugins, shipments[folder].entries, shipments[folder].listings, strict=True
        ):
            assert plugin.entry
            entries[int(plugin.entry.path[1])], listings[plugin] = entry, listing
    ordered = [listings[plugin] for plugin in marketplace.plugins]
    return Snapshot(
        marketplace.name, marketplace.description, ordered, document.data | {"plugins": entries}, shipments
    )


def _stamp(plugins: list[Plugin], entries: list[dict[str, Any]], files: Files) -> Files:
    """Put a hash of the content in the entries' versions, and give the manifest that has it too."""
    hashed = {name: blob for name, blob in files.items() if name not in (CATALOG, TOP_LEVEL_CATALOG)}
    digest = content_hash(hashed | {"/entries": Blob(json.dumps(entries, sort_keys=True).encode())})[:12]
    manifest = plugins[0].manifest
    if not (manifest and isinstance(manifest.data, dict) and _is_shipped(MANIFEST, files)):
        manifest = None
    for plugin, entry in zip(plugins, entries, strict=True):
        base = (
            plugins[0].version if manifest else (plugin.entry and plugin.entry.text("version"))
        ) or "0.0.0"
        entry["version"] = f"{base}{'.' if '+' in base else '+'}{digest}"
    if not manifest:
        return {}
    return {
        MANIFEST: Blob(
            encode(jsonedit.rewrite(manifest.text, manifest.data | {"version": entries[0]["version"]}))
        )
    }


def _is_shipped(name: str, files: Files) -> bool:
    return name in files or name.rpartition("/")[0] in files


def _readme(files: Files, contents: Contents) -> str:
    name = next((name for name in files if name.lower() == "readme.md"), "")
    blob = files.get(contents.links.get(name, name))
    return blob.text(name).removeprefix(BOM) if blob else ""


def _listing(
    plugin: Plugin, entry: dict[str, Any], files: Files, real_paths: set[str], readme: str
) -> Listing:
    shown = plugin
    if plugin.manifest and MANIFEST not in files:
        shown = Plugin(plugin.tree, None, plugin.entry)
    catalog_path = plugin.entry.document.path if plugin.entry else ""
    components = [
        each
        for each in inventory(shown)
        if each.file == catalog_path or each.file in real_paths or plugin.tree.target(each.file) in real_paths
    ]
    version = entry.get("version")
    served_version = version if isinstance(version, str) else ""
    return Listing(
        summarize(shown), served_version, source_text(plugin), plugin.folder is not None, components, readme
    )
