"""A plugin's files in memory, and telling whether a copy was edited."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from defer_tools_cli.authoring.upstream.offer import Offer
from defer_tools_cli.components.plugin import MANIFEST
from defer_tools_cli.components.registry import MANIFEST_KEYS
from defer_tools_cli.deferral.arrays import DEFERRED, KEPT, MODULE, with_arrays_of
from defer_tools_cli.formats import jsonedit, jsontext
from defer_tools_cli.formats.document import Node
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import Origin
from defer_tools_cli.marketplace.contents import content_hash
from defer_tools_cli.marketplace.dependencies import declared_in
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import BOM, UnreadableError, decode, encode
from defer_tools_cli.system.paths import join

# What an upstream marketplace's entry adds to the plugin's behaviour.
ENTRY_COMPONENTS = (*(key.name for key in MANIFEST_KEYS if key.in_entry != "ignored"), "strict")
# Stored hashes were made from these, so they belong to dtm.toml's format and do not follow the registry.
_HASHED_ENTRY_KEYS = (
    "skills",
    "commands",
    "agents",
    "outputStyles",
    "hooks",
    "mcpServers",
    "lspServers",
    "strict",
)
_NO_TOOLS = f"const {DEFERRED} = [], {KEPT} = []"


def manifest_of(files: Files) -> dict[str, Any] | None:
    with suppress(KeyError, UnreadableError):
        manifest = jsontext.parse(decode(files[MANIFEST].data), MANIFEST)
        return manifest if isinstance(manifest, dict) else None
    return None


def with_manifest(files: Files, edit: Callable[[dict[str, Any]], object]) -> Files:
    """`files` with `edit` applied to the manifest, if there is one that can be read."""
    manifest = manifest_of(files)
    if manifest is None:
        return files
    edit(manifest)
    old = files[MANIFEST]
    return files | {MANIFEST: Blob(encode(jsonedit.rewrite(decode(old.data), manifest)), old.executable)}


def fingerprint(files: Files, entry: dict[str, Any], origin: Origin) -> str:
    """A hash that leaves out what dtm's own commands change: name, version, and the mod's lists."""
    parts = {}
    if (manifest := manifest_of(files)) is not None:
        parts[MANIFEST] = {key: value for key, value in manifest.items() if key not in ("name", "version")}
    if origin.plugin:
        parts["/entry"] = {key: entry[key] for key in _HASHED_ENTRY_KEYS if key in entry}
    if origin.kind == "bundled" and MODULE in files:
        with suppress(UnreadableError):
            parts[MODULE] = {
                "words": with_arrays_of(decode(files[MODULE].data).removeprefix(BOM), _NO_TOOLS).split()
            }
    hashed = files | {name: Blob(json.dumps(part, sort_keys=True).encode()) for name, part in parts.items()}
    # git may check a copy out with other line ends.
    return content_hash(
        {name: replace(blob, data=blob.data.replace(b"\r\n", b"\n")) for name, blob in hashed.items()}
    )


def localized(offer: Offer, name: str, marketplace: Marketplace, version: str = "") -> Files:
    """The files, with the names, and any version, that the plugin and its dependencies have here."""

    def edit(manifest: dict[str, Any]) -> None:
        if manifest.get("name"):
            manifest["name"] = name
        if version:
            manifest["version"] = version
        if offer.is_bare_skill:
            manifest["author"] = {"name": marketplace.owner or marketplace.name}
        follow_renames(manifest, marketplace)

    return with_manifest(offer.files, edit)


def follow_renames(declaration: dict[str, Any], marketplace: Marketplace) -> None:
    listed = declaration.get("dependencies")
    for dependency in declared_in(Node(marketplace.catalog, (), declaration)):
        current = marketplace.current_name(dependency.name)
        if isinstance(listed, list) and current and dependency.is_within(marketplace):
            listed[int(dependency.node.path[-1])] = dependency.written_for(current)


def fitted(offer: Offer, marketplace: Marketplace, folder: str) -> Offer:
    """The offer without the files that the marketplace would ignore in `folder`, since users would not get them."""
    rules = IgnoreRules(marketplace.tree)
    if rules.excludes(folder, True):
        raise DtmError(
            f"A .gitignore names {folder}, so users would not get the plugin.", "Take it out of there."
        )
    ignored = {
        name: "ignored in this marketplace" for name in offer.files if rules.excludes(join(folder, name))
    }
    files = {name: blob for name, blob in offer.files.items() if name not in ignored}
    return replace(offer, files=files, left_out=offer.left_out | ignored)
