"""How a copy or a pin compares with its upstream."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from defer_tools_cli.authoring.checking import Assessment, check_staged
from defer_tools_cli.authoring.copies import ENTRY_COMPONENTS, fingerprint, manifest_of
from defer_tools_cli.authoring.staging import adapted_files, stage, without_ignored_files
from defer_tools_cli.authoring.upstream.downloads import Downloads
from defer_tools_cli.authoring.upstream.fetch import fetch_plugin
from defer_tools_cli.authoring.upstream.plugin import UpstreamPlugin
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import what_runs
from defer_tools_cli.deferral.arrays import MODULE, with_arrays_of
from defer_tools_cli.deferral.mod import read_copy
from defer_tools_cli.deferral.releases import is_out_of_date
from defer_tools_cli.formats import versions
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.origin import BUNDLED, Origin, Source
from defer_tools_cli.marketplace.remote import Remote
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import UnreadableError, encode


@dataclass(frozen=True)
class Comparison:
    """`origin` is the record to keep. `assessment` is on the new content, if that differs from what is here."""

    plugin: Plugin
    origin: Origin
    is_behind: bool = False
    is_edited: bool = False
    version: str = ""
    old_files: Files = field(default_factory=dict)
    new_files: Files = field(default_factory=dict)
    entry: dict[str, Any] = field(default_factory=dict)
    old_runs: list[str] = field(default_factory=list)
    assessment: Assessment | None = None
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def changed_files(self) -> dict[str, str]:
        old, new = self.old_files, self.new_files
        return {
            name: "added" if name not in old else "removed" if name not in new else "changed"
            for name in sorted(old | new)
            if old.get(name) != new.get(name)
        }

    @property
    def new_runs(self) -> list[str]:
        return [each for each in self.assessment.runs if each not in self.old_runs] if self.assessment else []


class Copy(NamedTuple):
    """A plugin whose files dtm brought here."""

    marketplace: Marketplace
    plugin: Plugin
    origin: Origin

    def fetch(self, downloads: Downloads) -> UpstreamPlugin:
        source = self.origin.source
        if source.is_on_this_machine:
            source = source._replace(location=str(self.marketplace.root / source.location))
        return fetch_plugin(downloads, source)

    def compare(self, downloads: Downloads) -> Comparison:
        marketplace, plugin, origin = self
        assert plugin.entry
        upstream = without_ignored_files(self.fetch(downloads), marketplace, plugin.local_folder())
        old_files = list_contents(plugin.tree, plugin.local_folder()).read()
        offered = str(
            (manifest_of(upstream.files) or {}).get("version") or upstream.entry.get("version") or ""
        )
        is_newer = bool(offered) and (not plugin.version or versions.is_lower(plugin.version, offered))
        version = offered if is_newer else plugin.version
        files, warnings = (
            adapted_files(upstream, plugin.name, marketplace, version),
            upstream.left_out_warnings(),
        )
        if origin.source.kind == "bundled" and MODULE in old_files:
            try:
                text = with_arrays_of(files[MODULE].text(MODULE), old_files[MODULE].text(MODULE))
                files = files | {MODULE: Blob(encode(text))}
            except UnreadableError as error:
                warnings.append(f"The lists are reset to the default, because {MODULE} {error.reason}.")
        entry = self._new_entry(upstream)
        if version and ("version" in entry or manifest_of(files) is None):
            entry["version"] = version

        here = fingerprint(old_files, plugin.entry.value, origin.source)
        there = fingerprint(files, entry, origin.source)
        staged = (
            stage(downloads, marketplace, plugin.name, files, entry) if is_newer or here != there else None
        )
        return Comparison(
            plugin,
            Origin(origin.source, upstream.pinned.revision, there),
            is_behind=is_newer or there not in (origin.hash, here),
            is_edited=here not in (origin.hash, there) and not self._is_earlier_release(),
            version=plugin.version,
            old_files=old_files,
            new_files=staged.files if staged else files,
            entry=entry,
            old_runs=what_runs(plugin) if staged else [],
            assessment=check_staged(staged, marketplace) if staged else None,
            warnings=warnings,
        )

    def _is_earlier_release(self) -> bool:
        """For a copy of the mod that came with no record, its code has to tell whether it was edited."""
        with suppress(DtmError):
            return self.origin == Origin(BUNDLED) and is_out_of_date(read_copy(self.plugin))
        return False

    def _new_entry(self, upstream: UpstreamPlugin) -> dict[str, Any]:
        """The owner's entry, with what was taken from upstream brought up to date."""
        assert self.plugin.entry
        entry, manifest = dict(self.plugin.entry.value), self.plugin.manifest
        has_copied_description = manifest and entry.get("description") == manifest.root.text("description")
        if has_copied_description and upstream.entry.get("description"):
            entry["description"] = upstream.entry["description"]
        for key in ENTRY_COMPONENTS if self.origin.source.plugin else ():
            if key in upstream.entry:
                entry[key] = upstream.entry[key]
            else:
                entry.pop(key, None)
        return entry


class Pin(NamedTuple):
    """An entry that points at one commit or zip elsewhere."""

    marketplace: Marketplace
    plugin: Plugin
    remote: Remote
    source: Source

    def fetch(self, downloads: Downloads) -> tuple[Files, UpstreamPlugin] | None:
        """The pinned files and the newest plugin, unless those are the same."""
        commit = downloads.newest_commit(self.source) if self.source.kind == "git" else ""
        if commit == self.remote.pin:
            return None
        newest = fetch_plugin(downloads, self.source, commit, as_it_is=True)
        if newest.pinned.revision == self.remote.pin:
            return None
        # A replaced zip, or rewritten history, no longer has the old content to compare with.
        if self.source.kind == "git":
            with suppress(DtmError):
                return fetch_plugin(downloads, self.source, self.remote.pin, as_it_is=True).files, newest
        return {}, newest

    def compare(self, downloads: Downloads) -> Comparison:
        marketplace, plugin, remote, source = self
        assert plugin.entry
        fetched = self.fetch(downloads)
        if not fetched:
            return Comparison(plugin, Origin(source, remote.pin))
        old_files, upstream = fetched
        entry = plugin.entry.value | {
            "source": remote.node.value | {remote.pin_key: upstream.pinned.revision}
        }
        before = stage(downloads, marketplace, plugin.name, old_files, entry).plugin
        files = adapted_files(upstream, plugin.name, marketplace)
        assessment = check_staged(stage(downloads, marketplace, plugin.name, files, entry), marketplace)
        if "version" in entry and assessment.version:
            entry["version"] = assessment.version
        return Comparison(
            plugin,
            Origin(source, upstream.pinned.revision),
            is_behind=True,
            version=before.version,
            old_files=old_files,
            new_files=upstream.files,
            entry=entry,
            old_runs=what_runs(before),
            assessment=assessment,
        )
