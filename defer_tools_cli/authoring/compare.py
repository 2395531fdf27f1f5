"""How a copy or a pin compares with its upstream."""

from contextlib import suppress
from typing import Any, NamedTuple

from defer_tools_cli.audit.gate import require_no_lfs_pointer
from defer_tools_cli.audit.inventory import take_inventory
from defer_tools_cli.audit.licences import LICENCE_FILE
from defer_tools_cli.authoring.conflicts import ENTRY_FILE, ConflictFolder, entry_as_file
from defer_tools_cli.authoring.copies import (
    ENTRY_COMPONENTS,
    files_of,
    fingerprint,
    is_as_recorded,
    is_patched,
    manifest_of,
    recorded_hash,
    with_manifest,
)
from defer_tools_cli.authoring.merging import (
    Conflict,
    Merge,
    keeping_crlf,
    merge_fields,
    merge_files,
    with_line_ends_of,
)
from defer_tools_cli.authoring.outcomes import Comparison, Conflicted, Ready, UpToDate, changes_between
from defer_tools_cli.authoring.staging import adapted_files, as_kept_here, check_staged, staged
from defer_tools_cli.authoring.upstream.commits import Commits, commits_between
from defer_tools_cli.authoring.upstream.downloads import Downloads
from defer_tools_cli.authoring.upstream.fetch import destination, fetch_plugin
from defer_tools_cli.authoring.upstream.plugin import UpstreamPlugin
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.deferral.arrays import MODULE, with_arrays_of
from defer_tools_cli.deferral.mod import read_copy
from defer_tools_cli.deferral.releases import is_out_of_date
from defer_tools_cli.editing.diff import diff_files
from defer_tools_cli.formats import jsontext, versions
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.origin import BUNDLED, Origin, PinnedSource, Source
from defer_tools_cli.marketplace.releases import had_files, released_versions, unused_version
from defer_tools_cli.marketplace.remote import Remote
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import UnreadableError, encode
from defer_tools_cli.vcs.history import require_whole_history
from defer_tools_cli.vcs.remotes import is_commit


class Fetched(NamedTuple):
    """The upstream plugin to move to, and the source and revision to record for it."""

    plugin: UpstreamPlugin
    pinned: PinnedSource
    commits: Commits


class Release(NamedTuple):
    """An upstream plugin as it would be here with no local edits."""

    files: Files
    entry: dict[str, Any]
    warnings: list[str]


class Copy(NamedTuple):
    """A plugin whose files dtm brought here.

    `to` is the ref to move it to, if not the newest. `is_continued` means that its conflicts were resolved.
    """

    marketplace: Marketplace
    plugin: Plugin
    origin: Origin
    to: str = ""
    is_continued: bool = False

    def fetch(self, downloads: Downloads) -> Fetched:
        """Download all that `compare` will need."""
        source, commit = destination(downloads, self.plugin.name, self.origin.source, self.to)
        upstream = self._fetch_at(downloads, source, commit)
        # The original is needed for a merge, or to choose a version, and fetching must not wait for the lock.
        if commit and commit != self.origin.commit:
            is_higher = versions.is_lower(self.plugin.version, _version_of(upstream))
            if not is_higher or is_patched(self.plugin, self.origin):
                self._original(downloads)
            self._waiting_upstream(downloads)
        revision = (
            downloads.get(source, commit).revision if source.kind == "git" else upstream.pinned.revision
        )
        commits = commits_between(downloads, self.origin.pinned, upstream.pinned)
        return Fetched(upstream, PinnedSource(source, revision), commits)

    def compare(self, downloads: Downloads, fetched: Fetched, force: bool) -> UpToDate | Ready | Conflicted:
        """Compare the copy with its upstream. Local edits are merged in, or with `force` dropped."""
        marketplace, plugin, origin, *_ = self
        assert plugin.entry
        upstream, (source, revision), commits = fetched
        old_files, version = files_of(plugin), self._version_after(downloads, upstream)
        new = self._release(upstream, old_files, version)
        here = fingerprint(old_files, plugin.entry.value, source)
        there = fingerprint(new.files, new.entry, source)
        at_first = recorded_hash(origin, (old_files, plugin.entry.value), (new.files, new.entry))
        comparison = Comparison(
            name=plugin.name,
            version=plugin.version,
            upstream=fetched.pinned,
            origin=Origin(source, revision, there),
            is_behind=version != plugin.version or there not in (at_first, here),
            is_edited=here not in (at_first, there) and not self._is_earlier_release(),
            commits=commits,
        )
        if not comparison.is_behind and not (comparison.is_edited and force):
            return UpToDate(comparison)
        files, entry = new.files if force else keeping_crlf(old_files, new.files), new.entry
        is_merged = comparison.is_edited and not force
        if is_merged:
            original = self._original(downloads)
            if not original:
                return Conflicted(comparison, changes_between(old_files, files), {}, is_original_lost=True)
            merge = self._merge(original, old_files, upstream, version)
            if merge.conflicts and not self.is_continued:
                are_written = merge.conflicts == self._waiting_conflicts(downloads, original, old_files)
                changes = changes_between(old_files, files)
                return Conflicted(comparison, changes, merge.conflicts, are_written=are_written)
            files = ConflictFolder(marketplace, plugin).resolve(merge) if self.is_continued else merge.files
            entry = _entry_among(files, plugin)
            del files[ENTRY_FILE]
        require_no_lfs_pointer(plugin.name, files)
        warnings = new.warnings
        if unused := self._version_instead(downloads, fetched, version, files):
            files = with_manifest(files, lambda manifest: manifest.update(version=unused))
            entry = entry | {"version": unused} if "version" in entry else entry
            warnings = [
                *warnings,
                f"{plugin.name} {version} was released with other content, so this is {unused}.",
            ]
        with staged(marketplace, plugin.name, files, entry) as temporary:
            assessment = check_staged(temporary, marketplace, PinnedSource(upstream.pinned.source, revision))
        return Ready(
            comparison,
            old_files=old_files,
            new_files=files,
            changed_files=changes_between(old_files, files),
            entry=entry,
            before=take_inventory(marketplace, plugin),
            assessment=assessment,
            warnings=warnings,
            is_merged=is_merged,
        )

    def patch(self, downloads: Downloads) -> list[str]:
        """The diff lines from the files that were copied to the files as they are now."""
        if not is_patched(self.plugin, self.origin):
            return []
        ours, original = files_of(self.plugin), self._original(downloads)
        start = original or self._fetch_at(downloads, self.origin.source, "")
        base = self._release(start, ours, self.plugin.version)
        if not original and not is_as_recorded(self.origin, base.files, base.entry):
            raise DtmError(
                f"{self.plugin.name} has local edits, but its source no longer has the files that it was copied from."
            )
        ours |= {
            name: with_line_ends_of(was, ours[name], name) for name, was in base.files.items() if name in ours
        }
        return list(diff_files(self.plugin.local_folder(), base.files, ours))

    def _merge(
        self, original: UpstreamPlugin, old_files: Files, upstream: UpstreamPlugin, version: str
    ) -> Merge:
        """Merge the local edits with the changes from `original` to `upstream`. The entry is one of the files."""
        assert self.plugin.entry
        base, new = (self._release(side, old_files, version) for side in (original, upstream))
        new_version = {"version": version} if version else {}
        ours = with_manifest(old_files, lambda manifest: manifest.update(new_version))
        entry = self.plugin.entry.value | {
            key: new.entry[key] for key in ("version", "description") if key in new.entry
        }
        # A licence that the copy lacks was never copied, rather than deleted.
        had = {
            name: file for name, file in base.files.items() if name in ours or not LICENCE_FILE.match(name)
        }
        merged = merge_fields(base.entry, entry, new.entry)
        entries = (base.entry, entry, new.entry) if merged is None else (merged,) * 3
        base_entry, our_entry, their_entry = map(entry_as_file, entries)
        return merge_files(had | base_entry, ours | our_entry, new.files | their_entry)

    def _fetch_at(self, downloads: Downloads, source: Source, pin: str) -> UpstreamPlugin:
        """The upstream plugin at the commit or digest `pin`. A local source is relative to the marketplace."""
        if source.is_on_this_machine:
            source = source._replace(location=str(self.marketplace.root / source.location))
        return fetch_plugin(downloads, source, pin)

    def _original(self, downloads: Downloads) -> UpstreamPlugin | None:
        """What the copy was made from, if its repository still has that."""
        with suppress(DtmError):
            if self.origin.source.kind == "git" and self.origin.commit:
                return self._fetch_at(downloads, self.origin.source, self.origin.commit)
        return None

    def _waiting_upstream(self, downloads: Downloads) -> UpstreamPlugin | None:
        """What an update that waits with conflicts goes to, if it can still be continued."""
        with suppress(DtmError):
            waiting = ConflictFolder(self.marketplace, self.plugin).waiting_update()
            return self._fetch_at(downloads, self.origin.source, waiting.commit)
        return None

    def _waiting_conflicts(
        self, downloads: Downloads, original: UpstreamPlugin, old_files: Files
    ) -> dict[str, Conflict]:
        if not (waiting := self._waiting_upstream(downloads)):
            return {}
        return self._merge(original, old_files, waiting, self._version_after(downloads, waiting)).conflicts

    def _version_instead(self, downloads: Downloads, fetched: Fetched, version: str, files: Files) -> str:
        """An unused version for `files`, if users may have other content cached under `version`. Otherwise ""."""
        plugin = self.plugin
        if version == plugin.version:
            start = self._original(downloads)
            is_other_release = start and _version_of(start) != _version_of(fetched.plugin)
            # Upstream's work between its releases is the owner's to release.
            if not (is_other_release or fetched.commits.undone) or files == files_of(plugin):
                return ""
        released = released_versions(plugin.tree, [plugin])[plugin]
        if released and versions.is_lower(version, plugin.version):
            require_whole_history(plugin.tree.root)
        revisions = released.get(version, [])
        if revisions and version == plugin.version:
            revisions.append("HEAD")
        if all(had_files(plugin, revision, files) for revision in revisions):
            return ""
        return unused_version(version, {*released, plugin.version})

    def _version_after(self, downloads: Downloads, upstream: UpstreamPlugin) -> str:
        """The copy's version after the update: upstream's if that is higher, and otherwise its own.

        It goes down only with --to, and then only if the owner has not set a version of their own.
        """
        own, offered = self.plugin.version, _version_of(upstream)
        if not offered or offered == own:
            return own
        if not own or versions.is_lower(own, offered):
            return offered
        start = self._original(downloads) if self.to else None
        return offered if start and _version_of(start) == own else own

    def _release(self, upstream: UpstreamPlugin, old_files: Files, version: str) -> Release:
        """`upstream` adapted to this marketplace, with the local name, `version` and the mod's lists."""
        marketplace, plugin, origin, *_ = self
        upstream = as_kept_here(upstream, marketplace, plugin.local_folder())
        files = adapted_files(upstream, plugin.name, marketplace, version)
        warnings = upstream.left_out_warnings()
        if origin.source.kind == "bundled" and MODULE in old_files:
            try:
                text = with_arrays_of(files[MODULE].text(MODULE), old_files[MODULE].text(MODULE))
                files = files | {MODULE: Blob(encode(text))}
            except UnreadableError as error:
                warnings.append(f"The lists are reset to the default, because {MODULE} {error.reason}.")
        entry = self._new_entry(upstream)
        if version and ("version" in entry or manifest_of(files) is None):
            entry["version"] = version
        return Release(files, entry, warnings)

    def _is_earlier_release(self) -> bool:
        """Whether this is an unedited older release of the mod, with no hash recorded in dtm.toml."""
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
        if not self.origin.source.plugin:
            return entry
        for key in ENTRY_COMPONENTS:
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
    pinned: PinnedSource
    to: str = ""

    def fetch(self, downloads: Downloads) -> Fetched | UpToDate:
        """Download all that `compare` will need. A pin that would not move needs nothing."""
        source, revision = destination(downloads, self.plugin.name, self.pinned.source, self.to)
        if PinnedSource(source, revision) != self.pinned:
            upstream = fetch_plugin(downloads, source, revision, as_it_is=True)
            # A zip's digest, or a short commit's full id, is known only now.
            if PinnedSource(source, upstream.pinned.revision) != self.pinned:
                self._pinned_files(downloads)
                return Fetched(
                    upstream, upstream.pinned, commits_between(downloads, self.pinned, upstream.pinned)
                )
        return UpToDate(Comparison(self.plugin.name, self.plugin.version, self.pinned))

    def compare(self, downloads: Downloads, fetched: Fetched, force: bool) -> Ready:
        """Compare the pinned commit or zip with the one to move to. `force` has no effect on a pin."""
        marketplace, plugin, remote, *_ = self
        assert plugin.entry
        upstream, new, commits = fetched
        source = remote.node.value | {remote.pin_key: new.revision, "ref": new.source.ref}
        if not new.source.ref or is_commit(new.source.ref):
            del source["ref"]
        entry, old_files = plugin.entry.value | {"source": source}, self._pinned_files(downloads)
        with staged(marketplace, plugin.name, old_files, entry) as temporary:
            comparison = Comparison(
                plugin.name, temporary.plugins[0].version, new, is_behind=True, commits=commits
            )
            before = take_inventory(marketplace, temporary.plugins[0])
        entry |= {"version": version} if (version := _version_of(upstream)) else {}
        files = adapted_files(upstream, plugin.name, marketplace)
        with staged(marketplace, plugin.name, files, entry) as temporary:
            assessment = check_staged(temporary, marketplace, new, is_linked=True)
        lost = f"What {plugin.name} was pinned to can no longer be fetched, so all of it shows as new."
        return Ready(
            comparison,
            old_files=old_files,
            new_files=upstream.files,
            changed_files=changes_between(old_files, upstream.files),
            entry=entry,
            before=before,
            assessment=assessment,
            warnings=[] if old_files else [lost],
        )

    def _pinned_files(self, downloads: Downloads) -> Files:
        """The files that are pinned now. A replaced zip, or rewritten history, no longer has any."""
        with suppress(DtmError):
            if self.pinned.source.kind == "git":
                return fetch_plugin(downloads, self.pinned.source, self.pinned.revision, as_it_is=True).files
        return {}


def _entry_among(files: Files, plugin: Plugin) -> dict[str, Any]:
    """The merged entry, which must still be the plugin's."""
    assert plugin.entry
    entry = jsontext.parse(files[ENTRY_FILE].text(ENTRY_FILE), ENTRY_FILE) if ENTRY_FILE in files else None
    if not isinstance(entry, dict) or any(
        entry.get(key) != plugin.entry.get(key) for key in ("name", "source")
    ):
        raise DtmError(f"The resolved {ENTRY_FILE} must be an object with the entry's name and source.")
    return entry


def _version_of(upstream: UpstreamPlugin) -> str:
    return str((manifest_of(upstream.files) or {}).get("version") or upstream.entry.get("version") or "")
