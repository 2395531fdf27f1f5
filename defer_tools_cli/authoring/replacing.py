"""Replacing a plugin's files one by one, so that ignored ones stay and the folder never goes missing."""

from collections.abc import Collection
from pathlib import Path

from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.steps import Remove, Step, WriteFile
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Content, Files, content_at
from defer_tools_cli.system.paths import join, parents_of, relative_path


def replacement(root: Path, plugin: Plugin, old: Files, new: Files, changed: Collection[str]) -> list[Step]:
    """The steps that turn the plugin's `old` files into the `new` ones.

    `changed` are the names that differ between the two. What is replaced or removed goes to the backup.
    """
    change = Change(root)
    tree, folder = plugin.tree, change.real_path(plugin.local_folder())
    if folder == ".":
        raise DtmError(f"{plugin.name} is the marketplace's root, which dtm never replaces.")
    staying = [*new, *list_contents(tree, folder).excluded]
    folders = {parent for name in staying for parent in parents_of(name)}
    links = {relative_path(folder, path) for path, _ in tree.walk(folder) if path in tree.links}
    # A file or symlink in the place of a new folder is removed first, so that nothing is written through it.
    in_the_way = (links | old.keys()) & folders
    in_the_way |= {name for name in new if name not in links and tree.kind(join(folder, name)) == "folder"}

    def is_cleared(name: str) -> bool:
        """Whether `name` is removed along with a folder above it."""
        return not in_the_way.isdisjoint(parents_of(name))

    def as_read(name: str) -> Content | None:
        """The content that `name` had when it was read, which must still be there when it is written."""
        return content_at(change.root / folder / name) if name in links else old.get(name)

    # The outermost folder that is left empty is removed as a whole.
    unwanted = {
        next(part for part in (*parents_of(name), name) if part not in folders or part == name)
        for name in old.keys() - new.keys()
    }
    change.steps += [
        Remove(join(folder, name), as_read(name)) for name in sorted(in_the_way) if not is_cleared(name)
    ]
    # New files are written before the manifest and old ones removed after it, so the files it names always exist.
    for name in sorted(new, key=lambda name: name == MANIFEST):
        if name in in_the_way or is_cleared(name):
            change.steps.append(WriteFile(join(folder, name), None, new[name]))
        elif name in changed:
            change.steps.append(WriteFile(join(folder, name), as_read(name), new[name], is_backed_up=True))
    change.steps += [
        Remove(join(folder, name), as_read(name))
        for name in sorted(unwanted - in_the_way - new.keys())
        if not is_cleared(name)
    ]
    return change.steps
