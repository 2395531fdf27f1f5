"""Taking a plugin out of the catalog."""

from defer_tools_cli.authoring.conflicts import ConflictFolder
from defer_tools_cli.authoring.dependants import redirect_dependants
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.folders import why_folder_must_stay
from defer_tools_cli.authoring.respelling import warnings_about_rules
from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.journal import STATE_FOLDER
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import dependants
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.system.tree import Tree

_LEFT_FOLDERS_FORMAT = 1
_LEFT_FOLDERS = f"{STATE_FOLDER}/left-folders.json"


def plan_remove(
    marketplace: Marketplace, name: str, delete: bool = False, replaced_by: str | None = None
) -> Plan:
    successor = None if replaced_by is None else marketplace.plugin(replaced_by)
    if replaced_by == name:
        raise DtmError(
            f"{name} cannot replace itself.", "Give --replaced-by another plugin of this marketplace."
        )
    edit, current = Edit(marketplace), marketplace.current_name(name)
    record = JsonDocument(Tree(str(marketplace.root)), _LEFT_FOLDERS)
    left_before = _left_folders(record)
    # A plugin that is out of the catalog already can still get a successor, or lose its folder.
    if name not in marketplace.by_name and current in (None, replaced_by):
        plugin = Plugin(marketplace.tree, normalized(left_before[name]) if name in left_before else None)
        notes = [f"{name} is out of the catalog already."]
        if delete and plugin.folder is None:
            edit.warnings.append("No folder was moved: this checkout has no record of one that it left.")
        if current != replaced_by:
            edit.record_rename(name, replaced_by)
    else:
        plugin = marketplace.plugin(name)
        notes = [f"Removed {name}, and recorded that for installed copies."]
        if successor:
            notes += redirect_dependants(edit, name, successor.name, successor)
        else:
            _require_no_dependants(marketplace, name)
        _unlist(edit, plugin, replaced_by)
    if successor:
        install = as_typed(["install", f"{successor.name}@{marketplace.name}"])
        notes.append(f"Its users get {successor.name} in its place. Those of an export also run `{install}`.")
        edit.warnings += warnings_about_rules(successor, name, successor.declared("name"))
    change, warnings = edit.save(), edit.warnings
    left = plugin.folder if plugin.is_present else None
    if left is not None:
        reason = why_folder_must_stay(marketplace, plugin) if delete else None
        if reason:
            warnings.append(f"Its folder ./{left} stays, because {reason}.")
        elif delete:
            change.remove(left)
            notes.append(f"Moved ./{left} to a backup.")
            left = None
        else:
            notes.append(f"Its folder ./{left} stays.")
    _record_left_folder(change, record, name, left)
    return Plan(change, notes, warnings, data={"name": name, "replaced_by": replaced_by})


def _require_no_dependants(marketplace: Marketplace, name: str) -> None:
    if needing := sorted({other.name for other, _ in dependants(marketplace).get(name, [])} - {name}):
        raise DtmError(
            f"{name} is a dependency of {', '.join(needing)}.",
            "Remove the dependency first, or name a successor with --replaced-by.",
        )


def _unlist(edit: Edit, plugin: Plugin, successor: str | None) -> None:
    """Remove the plugin's entry, origin and hold, and record for installed copies what becomes of it."""
    name, entry = plugin.name, edit.entry(plugin)
    edit.catalog["plugins"] = [listed for listed in edit.catalog["plugins"] if listed is not entry]
    if sum(other.name == name for other in edit.marketplace.plugins) == 1:
        edit.record_rename(name, successor)
        edit.config.drop_origin(name)
        edit.config.set_hold(name, None)
        edit.warnings += ConflictFolder(edit.marketplace, plugin).set_aside(edit.change)


def _left_folders(record: JsonDocument) -> dict[str, str]:
    """The folder that each removed plugin left behind, for a later `remove --delete`."""
    listed = record.root["folders"].fields() if record.root.get("format") == _LEFT_FOLDERS_FORMAT else []
    return {name: folder.value for name, folder in listed if isinstance(folder.value, str)}


def _record_left_folder(change: Change, record: JsonDocument, name: str, folder: str | None) -> None:
    """Add to `change` recording that the plugin `name` leaves `folder`, or with None that it leaves none."""
    before = _left_folders(record)
    after = {other: left for other, left in (before | {name: folder}).items() if left is not None}
    if after != before:
        text = jsonedit.dump({"format": _LEFT_FOLDERS_FORMAT, "folders": after})
        change.write(_LEFT_FOLDERS, text, was=record.text if record.was_read else None)
