"""Where plugins' folders go, which of them a command may move or delete, and replacing their files."""

import os
from collections.abc import Collection
from pathlib import Path

from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.steps import Remove, Step, WriteFile
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Content, Files, content_at
from defer_tools_cli.system.paths import contains_path, join, parents_of, relative_path
from defer_tools_cli.system.tree import Tree


def folder_for(marketplace: Marketplace, name: str) -> str:
    """The folder that a new plugin called `name` goes in."""
    return join(marketplace.plugin_root or "plugins", name)


def require_free(marketplace: Marketplace, folder: str, hint: str) -> None:
    """Raise DtmError, with `hint` as the next step, if anything exists at `folder`."""
    if os.path.lexists(marketplace.root / folder):
        raise DtmError(f"{marketplace.root / folder} already exists.", hint)


def why_folder_must_stay(marketplace: Marketplace, plugin: Plugin) -> str | None:
    """Why the plugin's folder has to stay where it is, if it does."""
    tree, folder = marketplace.tree, plugin.local_folder()
    if not folder or contains_path(folder, tree.target(marketplace.catalog.path) or ""):
        return "it holds the marketplace itself"
    if tree.target(folder) != folder:
        return "it is reached through a symlink"
    if tree.kind(join(folder, ".git")) == "file":
        return "it is a git submodule"
    others = {other.folder: other.name for other in marketplace.plugins if other is not plugin}
    for other, name in others.items():
        if other is None:
            continue
        if contains_path(folder, tree.target(other) or other) or (other and contains_path(other, folder)):
            return f"{name} shares it"
        for path in _links_into(tree, other, folder):
            if not contains_path(folder, path):
                return f"{path} is a symlink into it"
    for other_plugin in marketplace.by_folder.get("", []):
        if any(contains_path(folder, part.file) for part in inventory(other_plugin)):
            return f"{other_plugin.name} shares it"
    return None


def why_not_moved(marketplace: Marketplace, plugin: Plugin, new: str) -> str | None:
    """Why the plugin's folder cannot become its sibling `new`, if it cannot."""
    tree, folder = marketplace.tree, plugin.local_folder()
    if reason := why_folder_must_stay(marketplace, plugin):
        return reason
    exists_in_other_case = not tree.kind(new) and os.path.lexists(tree.absolute(new))
    if new != folder and exists_in_other_case and tree.in_other_case(new) == folder:
        return "this file system treats both names as the same folder"
    if not IgnoreRules.of(tree).treats_alike(folder, new):
        return "a .gitignore would treat its files differently under the new name"
    for path in _links_into(tree, folder, folder):
        target = os.readlink(tree.absolute(path))
        if os.path.basename(folder) in target.split("/") and target.startswith(("/", "..")):
            return f"{path} is a symlink whose target has the folder's name in it"
    return None


def _links_into(tree: Tree, place: str, folder: str) -> list[str]:
    """The symlinks below `place` that lead into `folder`."""
    links = (path for path, _ in tree.walk(place) if path in tree.links)
    return [link for link in links if contains_path(folder, tree.target(link) or "")]


def replacement(root: Path, plugin: Plugin, old: Files, new: Files, changed: Collection[str]) -> list[Step]:
    """The steps that turn the plugin's `old` files into the `new` ones.

    They go file by file, so that ignored files stay and the folder never goes missing.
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

    def removals(names: set[str]) -> list[Step]:
        return [Remove(join(folder, name), as_read(name)) for name in sorted(names) if not is_cleared(name)]

    # The outermost folder that is left empty is removed as a whole.
    unwanted = {
        next(part for part in (*parents_of(name), name) if part not in folders or part == name)
        for name in old.keys() - new.keys()
    }
    steps = removals(in_the_way)
    # New files are written before the manifest and old ones removed after it, so the files it names always exist.
    for name in sorted(new, key=lambda name: name == MANIFEST):
        if name in in_the_way or is_cleared(name):
            steps.append(WriteFile(join(folder, name), None, new[name]))
        elif name in changed:
            steps.append(WriteFile(join(folder, name), as_read(name), new[name], is_backed_up=True))
    return steps + removals(unwanted - in_the_way - new.keys())
