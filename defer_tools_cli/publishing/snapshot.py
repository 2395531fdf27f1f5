"""What is served of a marketplace: its catalog and its plugins' files, with stamped versions."""

import json
from dataclasses import dataclass
from typing import Any

from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import CATALOG, MANIFEST, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import Contents, list_contents
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.marketplace.summary import Summary, source_text, summarize
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob, Files, content_hash
from defer_tools_cli.system.files import BOM, encode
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
class Snapshot:
    name: str
    description: str
    listings: list[Listing]
    root_plugins: list[str]


def take_snapshot(marketplace: Marketplace) -> tuple[Snapshot, Files]:
    tree, catalog = marketplace.tree, marketplace.catalog.editable()
    if tree.target(marketplace.catalog.path) is None:
        raise DtmError(f"{marketplace.catalog.path} is a link out of the marketplace, so it is not served.")
    rules = IgnoreRules(tree)
    by_folder: dict[str | None, list[Plugin]] = {}
    for plugin in marketplace.plugins:
        by_folder.setdefault(plugin.folder if plugin.is_present else None, []).append(plugin)
    served: Files = {}
    listings: dict[Plugin, Listing] = {}
    # Outer folders first, so that an inner plugin's stamped manifest is the one that stays.
    for folder, plugins in sorted(by_folder.items(), key=lambda pair: pair[0] or ""):
        contents = Contents(tree) if folder is None else list_contents(tree, folder, rules)
        files = {
            name: blob
            for name, blob in contents.read().items()
            if name.rpartition("/")[2].lower() not in _GIT_FILES
        }
        entries = [catalog["plugins"][plugin.entry.path[1]] for plugin in plugins if plugin.entry]
        if folder is not None:
            files |= _stamp(plugins, entries, files)
            served |= {join(folder, name): blob for name, blob in files.items()}
        readme, real_paths = _readme(files, contents), set(contents.files.values())
        for plugin, entry in zip(plugins, entries, strict=True):
            listings[plugin] = _listing(plugin, entry, files, real_paths, readme)
    served[CATALOG] = Blob(encode(jsonedit.dump(catalog)))
    served[".gitattributes"] = Blob(b"* -text\n")
    ordered = [listings[plugin] for plugin in marketplace.plugins]
    at_root = [plugin.name for plugin in by_folder.get("", [])]
    return Snapshot(marketplace.name, marketplace.description, ordered, at_root), served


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
