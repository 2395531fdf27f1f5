"""The manifest among a plugin's files, and telling whether a copy was edited."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from defer_tools_cli.claude_code.names import words
from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.components.registry import MANIFEST_KEYS
from defer_tools_cli.deferral.arrays import DEFERRED, KEPT, MODULE, with_arrays_of
from defer_tools_cli.formats import jsonedit, jsontext
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.origin import Origin, Source
from defer_tools_cli.system.blobs import Blob, Files, content_hash
from defer_tools_cli.system.files import BOM, UnreadableError, encode

# The keys of an upstream marketplace's entry that affect the plugin's behaviour.
ENTRY_COMPONENTS = (
    *(key.name for key in MANIFEST_KEYS if key.in_entry != "ignored"),
    "experimental",
    "strict",
)
# The hashes that dtm 1.0.0 stored cover only these.
_OLD_HASHED_KEYS = words("skills commands agents outputStyles hooks mcpServers lspServers strict")
_NO_TOOLS = f"const {DEFERRED} = [], {KEPT} = []"


def files_of(plugin: Plugin) -> Files:
    return list_contents(plugin.tree, plugin.local_folder()).read()


def manifest_of(files: Files) -> dict[str, Any] | None:
    """The parsed plugin.json among `files`, or None if it is missing or not a JSON object."""
    with suppress(KeyError, UnreadableError):
        manifest = jsontext.parse(files[MANIFEST].text(MANIFEST), MANIFEST)
        return manifest if isinstance(manifest, dict) else None
    return None


def with_manifest(files: Files, edit: Callable[[dict[str, Any]], object]) -> Files:
    """`files` with `edit` applied to the manifest, if there is one that can be read."""
    manifest = manifest_of(files)
    if manifest is None:
        return files
    edit(manifest)
    old = files[MANIFEST]
    return files | {MANIFEST: Blob(encode(jsonedit.rewrite(old.text(MANIFEST), manifest)), old.executable)}


def fingerprint(
    files: Files, entry: dict[str, Any], source: Source, entry_keys: Collection[str] = ENTRY_COMPONENTS
) -> str:
    """A hash of a copy's content, less what dtm's own commands change: name, version and the mod's lists."""
    parts = {}
    if (manifest := manifest_of(files)) is not None:
        parts[MANIFEST] = {key: value for key, value in manifest.items() if key not in ("name", "version")}
    if source.plugin:
        parts["/entry"] = {key: entry[key] for key in entry_keys if key in entry}
    if source.kind == "bundled" and MODULE in files:
        with suppress(UnreadableError):
            code = with_arrays_of(files[MODULE].text(MODULE).removeprefix(BOM), _NO_TOOLS)
            parts[MODULE] = {"words": code.split()}
    hashed = files | {name: Blob(json.dumps(part, sort_keys=True).encode()) for name, part in parts.items()}
    # git may check a copy out with other line ends.
    return content_hash(hashed, ignore_line_ends=True)


def is_as_recorded(origin: Origin, files: Files, entry: dict[str, Any]) -> bool:
    """Whether the files and entry still match the hash that `origin` records."""
    if fingerprint(files, entry, origin.source) == origin.hash:
        return True
    return (
        _has_later_keys(entry) and fingerprint(files, entry, origin.source, _OLD_HASHED_KEYS) == origin.hash
    )


def recorded_hash(origin: Origin, *sides: tuple[Files, dict[str, Any]]) -> str:
    """The hash that `origin` records, in a form that can be compared with `fingerprint`.

    A hash from dtm 1.0.0 covers fewer entry keys, so it is recomputed from the first of `sides` that matches
    it. Each side is a plugin's files and its entry.
    """
    # Keys that only one side has are that side's change.
    if all(_has_later_keys(entry) for _, entry in sides):
        for files, entry in sides:
            if is_as_recorded(origin, files, entry):
                return fingerprint(files, entry, origin.source)
    return origin.hash


def is_patched(plugin: Plugin, origin: Origin) -> bool:
    """Whether a copied plugin has local edits."""
    assert plugin.entry
    return not is_as_recorded(origin, files_of(plugin), plugin.entry.value)


def _has_later_keys(entry: dict[str, Any]) -> bool:
    """Whether the entry has component keys that dtm 1.0.0 did not hash."""
    return any(key in entry and key not in _OLD_HASHED_KEYS for key in ENTRY_COMPONENTS)
