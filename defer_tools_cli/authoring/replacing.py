"""Replacing a plugin's files one by one, so that ignored ones stay and the folder never goes missing."""

from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.editing.change import Change, Step
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Files
from defer_tools_cli.system.paths import join, parents_of, relative_path


def replace_files(change: Change, plugin: Plugin, old: Files, new: Files) -> None:
    tree, folder = plugin.tree, change.real_path(plugin.local_folder())
    if folder == ".":
        raise DtmError(f"{plugin.name} is the marketplace's root, which dtm never replaces.")
    staying = [*new, *list_contents(tree, folder).excluded]
    folders = {parent for name in staying for parent in parents_of(name)}
    links = {relative_path(folder, path) for path, _ in tree.walk(folder) if path in tree.links}
    # A file or link in the place of a new folder goes first, so that nothing is written through it.
    in_the_way = (links | old.keys()) & folders
    # The outermost folder that is left empty goes as a whole.
    unwanted = {
        next(part for part in (*parents_of(name), name) if part not in folders or part == name)
        for name in old.keys() - new.keys()
    }
    unwanted = {
        name for name in unwanted - in_the_way - new.keys() if in_the_way.isdisjoint(parents_of(name))
    }
    written = [
        name for name in new if old.get(name) != new[name] or not in_the_way.isdisjoint(parents_of(name))
    ]

    change.saved_folders.append(folder)
    change.steps += [
        Step(join(folder, name), None)
        for name in sorted(in_the_way)
        if in_the_way.isdisjoint(parents_of(name))
    ]
    # Each manifest finds the files that it names: new ones come before it, and old ones go after.
    change.steps += [Step(join(folder, name), new[name]) for name in sorted(written, key=MANIFEST.__eq__)]
    change.steps += [Step(join(folder, name), None) for name in sorted(unwanted)]
