"""Renaming a plugin so that installed copies and dependants follow."""

import posixpath
import re

from defer_tools_cli.audit.files import is_script_name, legible_part
from defer_tools_cli.authoring.conflicts import ConflictFolder
from defer_tools_cli.authoring.dependants import redirect_dependants
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.folders import require_free, why_not_moved
from defer_tools_cli.authoring.names import require_plugin_name
from defer_tools_cli.authoring.respelling import warnings_about_rules
from defer_tools_cli.components.plugin import TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats.document import Document
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.reporting import first_few
from defer_tools_cli.system.paths import contains_path, join, relative_path


def plan_rename(marketplace: Marketplace, old: str, new: str) -> Plan:
    data = {"name": new, "old_name": old}
    if new in marketplace.by_name and marketplace.current_name(old) == new:
        return Plan(Change(marketplace.root), [f"It is called {new} already."], data=data)
    plugin = marketplace.plugin(old)
    require_plugin_name(marketplace, new, "Choose another name.", replacing=old)
    edit = Edit(marketplace)
    notes = [
        f"Renamed {old} to {new}, and recorded that for installed copies.",
        *redirect_dependants(edit, old, new),
    ]
    warnings = ConflictFolder(marketplace, plugin).set_aside(edit.change)
    edit.entry(plugin)["name"] = new
    edit.reuse_name(new, heir=old)
    edit.record_rename(old, new)
    edit.config.rename_origin(old, new)
    edit.config.rename_in_settings(old, new)
    if plugin.folder is None:
        warnings.append("It is stored elsewhere, so its components keep the prefix in its own plugin.json.")
    elif reason := why_not_moved(marketplace, plugin, join(posixpath.dirname(plugin.folder), new)):
        warnings.append(f"Its folder ./{plugin.folder} stays, because {reason}.")
    elif posixpath.basename(plugin.folder) != new:
        moved_to = _move_folder(edit, plugin, new)
        notes.append(f"Moved {plugin.folder} to {moved_to}.")
        if stale := [
            join(moved_to, relative_path(plugin.folder, path)) if contains_path(plugin.folder, path) else path
            for path in _files_with_path(marketplace, plugin.folder)
        ]:
            warnings.append(f"These still have the old folder's path, {plugin.folder}: {', '.join(stale)}")
    is_shared = len(marketplace.by_folder[plugin.folder]) > 1
    prefix = plugin.declared("name")
    if not plugin.manifest or not is_shared or plugin.manifest.root.text("name") == old:
        if plugin.manifest:
            edit.file(plugin.manifest)["name"] = new
        if plugin.is_present and prefix != new:
            warnings += warnings_about_rules(plugin, prefix, new)
    if mentions := _files_that_mention(plugin, old):
        shown = first_few(mentions, 10)
        warnings.append(
            f"Its components are now {new}:NAME, but these of its files still have the old prefix: {shown}"
        )
    return Plan(edit.save(), notes, warnings + edit.warnings, data=data)


def _files_that_mention(plugin: Plugin, name: str) -> list[str]:
    """The plugin's files that use `name` as the prefix of a component or an MCP tool."""
    # Only their author can tell which of these to change.
    if not plugin.is_present:
        return []
    prefix = re.compile(rf"(?<![\w-]){re.escape(name)}:[\w*]|mcp__plugin_{re.escape(name)}_")
    files = list_contents(plugin.tree, plugin.local_folder()).files
    return sorted(shown for shown, path in files.items() if prefix.search(Document(plugin.tree, path).text))


def _files_with_path(marketplace: Marketplace, folder: str) -> list[str]:
    """The marketplace's files that mention the path `folder`, such as CODEOWNERS or a README."""
    tree, rules = marketplace.tree, IgnoreRules.of(marketplace.tree)
    found = []
    for name in (name for name, kind in tree.walk("") if kind == "file" and name not in tree.links):
        document = Document(tree, name)
        text = legible_part(tree.file(name)) if document.fault and is_script_name(name) else document.text
        if name.endswith(TOP_LEVEL_CATALOG):
            # The entry's own source changes with the folder.
            text = re.sub(rf'"source"\s*:\s*"(?:\./)?{re.escape(folder)}/?"', "", text)
        if _has_path(text, posixpath.dirname(name), folder) and not rules.excludes(name):
            found.append(name)
    return sorted(found)


def _has_path(text: str, place: str, folder: str) -> bool:
    """Whether `text`, from a file in the folder `place`, has a path to `folder` from the root or `place`."""
    name = posixpath.basename(folder)
    if name not in text:
        return False
    text = re.sub(r"\\+", "/", text)
    if re.search(rf"(?<![\w-]){re.escape(folder)}(?![\w-])", text):
        return True
    # The name alone is just a word.
    relative = re.finditer(rf"(?<![\w./-])(?:(?:\.\.?/)+{re.escape(name)}(?![\w-])|{re.escape(name)}/)", text)
    return any(posixpath.normpath(join(place, match[0])) == folder for match in relative)


def _move_folder(edit: Edit, plugin: Plugin, name: str) -> str:
    """Plan renaming the plugin's folder to `name`, also in its entry and dtm.toml. Return the new path."""
    old = plugin.local_folder()
    new = join(posixpath.dirname(old), name)
    require_free(edit.marketplace, new, "Move it away, or choose another name.")
    edit.moved_folder = old, new
    edit.config.move_ignored_paths(old, new)
    entry = edit.entry(plugin)
    before, _, after = entry["source"].rpartition(posixpath.basename(old))
    entry["source"] = before + name + after
    return new
