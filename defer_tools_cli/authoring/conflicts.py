"""An update that waits for its conflicts to be resolved, in .dtm/conflicts/NAME/ and a record beside that."""

import json
import os
import re
from collections import Counter
from copy import copy
from functools import partial
from posixpath import basename
from typing import Any, NamedTuple

from defer_tools_cli.audit.files import legible_part
from defer_tools_cli.authoring.copies import files_of
from defer_tools_cli.authoring.merging import Conflict, Merge
from defer_tools_cli.authoring.outcomes import Conflicted
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.journal import STATE_FOLDER
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.locate import update_command
from defer_tools_cli.reporting import DtmError, first_few
from defer_tools_cli.system.blobs import Blob, Content, Files, content_at, content_hash
from defer_tools_cli.system.files import BOM, decode, encode
from defer_tools_cli.system.paths import paths_overlap
from defer_tools_cli.system.tree import Tree

# The plugin's entry in the catalog is resolved as if it were this file.
ENTRY_FILE = ".claude-plugin/catalog-entry.json"
_FORMAT = 1
_MARKER = re.compile(r"(?m)^(<{7}|={7}|>{7}|\|{7})(?: |\r?$)")


class WaitingUpdate(NamedTuple):
    """The update that had conflicts: the ref and commit that it goes to, and a hash of the plugin at the time."""

    ref: str
    commit: str
    plugin_hash: str
    # The reason to hold the plugin for, once the update has arrived.
    hold: str = ""

    @property
    def to(self) -> str:
        return f"{self.ref}@{self.commit}" if self.ref else self.commit


class ConflictFolder:
    """Where one plugin's conflicts are written, and resolved by the user."""

    def __init__(self, marketplace: Marketplace, plugin: Plugin) -> None:
        self._root, self._plugin = marketplace.root, plugin
        self._command = partial(update_command, self._root, plugin.name)
        # A valid name stays as it is. An invalid one, such as ../a, must not lead to another folder.
        name = re.sub(r"^\.|^$|[/\\]", "%", plugin.name)
        self.path = f"{STATE_FOLDER}/conflicts/{name}"
        self._record_path = f"{STATE_FOLDER}/conflicts/.{name}.json"

    def write(self, change: Change, outcome: Conflicted, hold: str) -> str:
        """Add writing the conflicts to `change`, unless they are there already. Returns a sentence on that."""
        source, commit = outcome.comparison.upstream
        record = WaitingUpdate(source.ref, commit, self._plugin_hash(), hold)
        text = jsonedit.dump({"format": _FORMAT, **record._asdict()})
        if outcome.are_written:
            change.write(self._record_path, text, was=decode((self._root / self._record_path).read_bytes()))
            return f"They are in {self.path}/ already, as you left them."
        had_earlier = self.clear(change)
        files: Files = {}
        for name, conflict in outcome.conflicts.items():
            files[name] = conflict.marked
            if conflict.is_binary:
                sides = {f"{name}.local": conflict.ours, f"{name}.upstream": conflict.theirs}
                files |= {path: side for path, side in sides.items() if side}
        change.create_folder(self.path, files)
        change.write(self._record_path, text, was=None)
        earlier = " What was there before is in the backup." if had_earlier else ""
        return f"They are written, with markers, to {self.path}/.{earlier}"

    def clear(self, change: Change) -> bool:
        """Add moving the folder and its record to the backup to `change`. Returns whether there was any."""
        present = [path for path in (self.path, self._record_path) if os.path.lexists(self._root / path)]
        for path in present:
            change.remove(path)
        return self.path in present

    def set_aside(self, change: Change) -> list[str]:
        """Like `clear`, for an edit after which the update cannot be continued. Returns the warnings about that."""
        if not self.clear(change):
            return []
        return [f"An update waited for its conflicts to be resolved. {self.path}/ is now in the backup."]

    def waiting_update(self) -> WaitingUpdate:
        """The update to continue. Raises DtmError if there is none, or if the plugin has changed since."""
        record = self._stored_record()
        if not record or not (self._root / self.path).is_dir():
            raise DtmError(
                f"{self._plugin.name} has no update that waits for conflicts to be resolved.",
                f"Run `{self._command()}`.",
            )
        if record.plugin_hash != self._plugin_hash():
            again = self._command("--to", record.to, *(["--hold", record.hold] if record.hold else []))
            raise DtmError(
                f"{self._plugin.name} was edited after its conflicts were written, so nothing was changed.",
                f"`{again}` merges again, and moves the files that you resolved to a backup.",
            )
        return record

    def resolve(self, merge: Merge) -> Files:
        """The merged files with the resolved ones. One that the user deleted is left out."""
        folder = self._root / self.path
        resolved = {name: file for name in merge.conflicts if (file := content_at(folder / name))}
        if marked := [name for name, file in resolved.items() if _has_markers(file, merge.conflicts[name])]:
            raise DtmError(
                f"Conflict markers are left in {first_few([f'{self.path}/{name}' for name in marked], 10)}.",
                f"Edit them out, and run `{self._command('--continue')}` again.",
            )
        endings = ("", ".local", ".upstream", "~", ".orig")
        known = {name + ending for name in merge.conflicts for ending in endings}
        present = (name for name, kind in Tree(str(folder)).walk("") if kind == "file")
        if stray := [name for name in present if name not in known and not basename(name).startswith(".")]:
            raise DtmError(
                f"{self.path}/{stray[0]} was not in conflict, and would be left out.",
                "Move it away, continue, and then add it to the plugin.",
            )
        files = dict(merge.files)
        for name, file in resolved.items():
            # It replaces a folder of its name, or a file in the place of its folder.
            files = {other: kept for other, kept in files.items() if not paths_overlap(name, other)}
            files[name] = copy(file)
            # An editor, or Windows, may have dropped the bit.
            files[name].executable |= merge.conflicts[name].marked.executable
        return files

    def _plugin_hash(self) -> str:
        plugin = self._plugin
        entry = Blob(json.dumps(plugin.entry.value if plugin.entry else None, sort_keys=True).encode())
        return content_hash(files_of(plugin) | {ENTRY_FILE: entry})

    def _stored_record(self) -> WaitingUpdate | None:
        stored = JsonDocument(Tree(str(self._root)), self._record_path).root
        if stored.get("format") != _FORMAT:
            return None
        return WaitingUpdate(*map(stored.text, WaitingUpdate._fields))


def entry_as_file(entry: dict[str, Any]) -> Files:
    return {ENTRY_FILE: Blob(encode(jsonedit.dump(entry)))}


def _has_markers(file: Content, conflict: Conflict) -> bool:
    """Whether `file` has more lines that look like markers than either side had, as a Markdown heading's may."""
    left, ours, theirs = (
        Counter(_MARKER.findall(legible_part(side).removeprefix(BOM)) if side else ())
        for side in (file, conflict.ours, conflict.theirs)
    )
    return bool(left - (ours | theirs))
