"""How a copy or a pin stands against its upstream."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from defer_tools_cli.authoring.copies import ENTRY_COMPONENTS, fingerprint, fitted, localized, manifest_of
from defer_tools_cli.authoring.trial import Trial, try_out
from defer_tools_cli.authoring.upstream.fetch import fetch
from defer_tools_cli.authoring.upstream.repositories import newest_commit
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import what_runs
from defer_tools_cli.deferral.arrays import MODULE, with_arrays_of
from defer_tools_cli.formats import versions
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import Origin
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.remote import Remote
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import UnreadableError, decode, encode


@dataclass(frozen=True)
class Standing:
    """`origin` is the record to keep. `trial` is of the new content, if that differs from what is here."""

    plugin: Plugin
    origin: Origin
    is_behind: bool = False
    is_edited: bool = False
    version: str = ""
    old_files: Files = field(default_factory=dict)
    new_files: Files = field(default_factory=dict)
    entry: dict[str, Any] = field(default_factory=dict)
    old_runs: list[str] = field(default_factory=list)
    trial: Trial | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def changed_files(self) -> dict[str, str]:
        old, new = self.old_files, self.new_files
        return {
            name: "added" if name not in old else "removed" if name not in new else "changed"
            for name in sorted(old | new)
            if old.get(name) != new.get(name)
        }

    @property
    def new_runs(self) -> list[str]:
        return [each for each in self.trial.runs if each not in self.old_runs] if self.trial else []


def compare_copy(marketplace: Marketplace, plugin: Plugin, origin: Origin) -> Standing:
    assert plugin.entry
    is_path = origin.kind in ("folder", "zip") and "://" not in origin.location
    offer = fetch(replace(origin, location=str(marketplace.root / origin.location)) if is_path else origin)
    old_files, old_entry = list_contents(plugin.tree, plugin.local_folder()).read(), plugin.entry.value

    offered = str((manifest_of(offer.files) or {}).get("version") or offer.entry.get("version") or "")
    is_newer = bool(offered) and (not plugin.version or versions.is_lower(plugin.version, offered))
    version = offered if is_newer else plugin.version
    offer = fitted(offer, marketplace, plugin.local_folder())
    files, warnings = localized(offer, plugin.name, marketplace, version), offer.left_out_warnings()
    if origin.kind == "bundled" and MODULE in old_files:
        try:
            files[MODULE] = Blob(
                encode(with_arrays_of(decode(files[MODULE].data), decode(old_files[MODULE].data)))
            )
        except UnreadableError as error:
            warnings.append(f"The lists are reset to the default, because {MODULE} {error.reason}.")
    entry = dict(old_entry)
    is_copied = plugin.manifest and entry.get("description") == plugin.manifest.root.text("description")
    if is_copied and offer.entry.get("description"):
        entry["description"] = offer.entry["description"]
    if origin.plugin:
        entry = {
            key: value for key, value in entry.items() if key not in ENTRY_COMPONENTS or key in offer.entry
        }
        entry |= {key: offer.entry[key] for key in ENTRY_COMPONENTS if key in offer.entry}
    if version and ("version" in entry or manifest_of(files) is None):
        entry["version"] = version

    here, there = fingerprint(old_files, old_entry, origin), fingerprint(files, entry, origin)
    return Standing(
        plugin,
        replace(origin, commit=offer.place.commit, hash=there),
        is_behind=is_newer or there not in (origin.hash, here),
        is_edited=here not in (origin.hash, there),
        version=plugin.version,
        old_files=old_files,
        new_files=files,
        entry=entry,
        old_runs=what_runs(plugin),
        trial=try_out(marketplace, plugin.name, files, entry) if is_newer or here != there else None,
        warnings=warnings,
    )


def compare_pin(marketplace: Marketplace, plugin: Plugin, remote: Remote, origin: Origin) -> Standing:
    assert plugin.entry
    commit = newest_commit(origin) if origin.kind == "git" else ""
    offer = None if commit == remote.pin else fetch(origin, commit, as_it_is=True)
    if not offer or offer.place.commit == remote.pin:
        return Standing(plugin, replace(origin, commit=remote.pin))
    entry = plugin.entry.value | {"source": remote.node.value | {remote.pin_key: offer.place.commit}}
    # A replaced zip, or rewritten history, no longer has the old content to compare with.
    old_files: Files = {}
    with suppress(DtmError):
        old_files = fetch(origin, remote.pin, as_it_is=True).files if origin.kind == "git" else {}
    before = try_out(marketplace, plugin.name, old_files, entry)
    trial = try_out(marketplace, plugin.name, localized(offer, plugin.name, marketplace), entry)
    if "version" in entry and trial.version:
        entry["version"] = trial.version
    return Standing(
        plugin,
        offer.place,
        is_behind=True,
        version=before.version,
        old_files=old_files,
        new_files=offer.files,
        entry=entry,
        old_runs=before.runs,
        trial=trial,
    )
