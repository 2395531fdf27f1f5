"""Taking snapshots of a marketplace that others are editing. After the first, only what changed is read again."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.audit.gate import leaks_in_catalog, require_no_leak
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.editing.journal import STATE_FOLDER
from defer_tools_cli.editing.recovery import is_under_way
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import CONFIG
from defer_tools_cli.marketplace.dependencies import dependencies_of
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.publishing.remote_plugins import RemotePlugins
from defer_tools_cli.publishing.snapshot import (
    PublishedFolder,
    Snapshot,
    assemble,
    by_published_folder,
    read_published,
)
from defer_tools_cli.publishing.store import TornError
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Content
from defer_tools_cli.system.paths import parents_of, paths_overlap, relative_path
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.findings import Finding, listing
from defer_tools_cli.validation.rules.shipping import FILE_NOT_SERVED
from defer_tools_cli.validation.target import whole_marketplace

_TRIES = 4
# Of one folder: each file's times, size and inode, or None for a folder.
Stamps = dict[str, tuple[int, ...] | None]


class _Reusable(NamedTuple):
    """A published folder, with the entries that it was made for."""

    entries: list[Any]
    published: PublishedFolder


class SnapshotBuilder:
    """Builds validated snapshots of a marketplace, and reuses the plugins that have not changed.

    With `force`, the errors that the first snapshot has are tolerated from then on. `keep` is as in `read_published`.
    """

    def __init__(
        self,
        root: Path,
        force: bool,
        keep: Callable[[Content], Content] = lambda content: content,
        remotes: RemotePlugins | None = None,
    ) -> None:
        self._root, self._keep, self._remotes = root, keep, remotes
        self._tolerated: set[tuple[str, str, str]] | None = None if force else set()
        self._reusable: dict[str | None, _Reusable] = {}
        self._seen: dict[str, Stamps] = {}
        # The files whose change can change any plugin: dtm.toml, and git's rules.
        self._rule_files: list[str] = []
        self._rules: Stamps = {}
        self._is_behind = False
        self._catalog_fields: object = None

    def has_changed(self) -> bool:
        """Whether a file changed, or a fetch ended, since the last `build` began. The next one catches up."""
        self._rescan(self._seen)
        return self._rescan_rules() or self._is_behind or bool(self._remotes and self._remotes.has_news)

    def forget(self) -> None:
        """Make the next `build` read every plugin again."""
        self._reusable.clear()

    def build(self) -> Snapshot:
        """Take a snapshot, and try again if files change meanwhile.

        The caller holds the lock, which keeps dtm's own edits out.
        """
        if is_under_way(self._root):
            raise TornError("An edit was interrupted. Any dtm command, such as `dtm list`, undoes it.")
        for _ in range(_TRIES):
            self._is_behind = False
            if self._remotes:
                self._remotes.has_news = False
            marketplace = Marketplace(self._root, Tree(str(self._root), self._watch))
            try:
                snapshot = self._read(marketplace)
            except (TornError, FileNotFoundError):
                self.has_changed()
                continue
            # With one file saved meanwhile, it is the state before that save or after it.
            if len(self._rescan(marketplace.tree.listed_folders())) <= 1:
                return snapshot
        raise TornError("Its files keep changing.")

    def _read(self, marketplace: Marketplace) -> Snapshot:
        """Validate and read the plugins that cannot be reused, and assemble the snapshot."""
        tree, groups = marketplace.tree, by_published_folder(marketplace)
        if not self._rule_files:
            worktree = IgnoreRules.of(tree).worktree
            self._rule_files = [tree.absolute(CONFIG), tree.absolute(".git/HEAD")]
            if worktree:
                self._rule_files += worktree.files_that_decide()
            self._rescan_rules()
        fields = [(key, node.value) for key, node in marketplace.catalog.root.fields() if key != "plugins"]
        if fields != self._catalog_fields:
            self._catalog_fields = fields
            self.forget()
        written = {
            folder: [plugin.entry and plugin.entry.value for plugin in plugins]
            for folder, plugins in groups.items()
        }
        self._reusable = {
            folder: reusable
            for folder, reusable in self._reusable.items()
            if written.get(folder) == reusable.entries
        }
        stale = {folder: plugins for folder, plugins in groups.items() if folder not in self._reusable}
        errors = self._validate(marketplace, [plugin for plugins in stale.values() for plugin in plugins])
        faulty = {error.plugin for error in errors}
        folders = {folder: reusable.published for folder, reusable in self._reusable.items()}
        for folder, plugins in stale.items():
            folders[folder] = read_published(marketplace, folder, plugins, self._keep)
            is_valid = faulty.isdisjoint(plugin.name for plugin in plugins)
            if folder and is_valid and _stands_alone(plugins, folder):
                self._reusable[folder] = _Reusable(written[folder], folders[folder])
        leaks = [leak for published in folders.values() for leak in published.leaks]
        require_no_leak([*leaks_in_catalog(marketplace), *leaks])
        return replace(assemble(marketplace, folders, self._remotes), errors=errors)

    def _validate(self, marketplace: Marketplace, plugins: list[Plugin]) -> list[Finding]:
        """Validate `plugins`, and raise on a new error. Returns the tolerated ones."""
        findings = validate(whole_marketplace(self._root), marketplace=marketplace, only=plugins).findings
        # A file that git would ship and dtm would not breaks a plugin here alone.
        errors = {
            (finding.rule, finding.file, finding.message): finding
            for finding in findings
            if finding.severity == "error" or finding.rule == FILE_NOT_SERVED.id
        }
        if self._tolerated is None:
            self._tolerated = set(errors)
        if new := [error for key, error in errors.items() if key not in self._tolerated]:
            raise DtmError(
                f"The marketplace has errors:\n{listing(new)}",
                "Run `dtm validate`, or publish it as it is with --force.",
            )
        return list(errors.values())

    def _watch(self, folder: str) -> None:
        """Start watching `folder`. It is called before the folder is read, so that no edit is missed."""
        if folder not in self._seen:
            self._seen[folder] = _stamps_in(folder)

    def _rescan(self, folders: Iterable[str]) -> list[str]:
        """Scan `folders` again and return the paths that changed. Their plugins are no longer reused."""
        changed = []
        for folder in list(folders):
            earlier, now = self._seen.get(folder, {}), _stamps_in(folder)
            self._seen[folder] = now
            names = {name for name, _ in earlier.items() ^ now.items()}
            changed += [relative_path(str(self._root), f"{folder}/{name}") for name in names]
        changed = [path for path in changed if path not in (STATE_FOLDER, ".git")]
        for path in changed:
            if path.endswith(".gitignore"):
                self.forget()
            for folder in [*parents_of(path), path]:
                self._reusable.pop(folder, None)
        self._is_behind = self._is_behind or bool(changed)
        return changed

    def _rescan_rules(self) -> bool:
        """Whether dtm.toml or git's rules changed since the last call. If so, nothing is reused."""
        earlier, self._rules = self._rules, {}
        for path in self._rule_files:
            with suppress(OSError):
                self._rules[path] = _stamp(os.stat(path))
        if earlier != self._rules:
            self.forget()
        return earlier != self._rules


def _stands_alone(plugins: list[Plugin], folder: str) -> bool:
    """Whether the plugins in `folder` have no symlinks or dependencies, so that they can be reused."""
    has_links = any(paths_overlap(folder, link) for link in plugins[0].tree.links)
    return not has_links and not any(map(dependencies_of, plugins))


def _stamps_in(folder: str) -> Stamps:
    with suppress(OSError), os.scandir(folder) as entries:
        stamps: Stamps = {}
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            stamps[entry.name] = None if is_folder else _stamp(entry.stat(follow_symlinks=False))
        return stamps
    return {}


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
