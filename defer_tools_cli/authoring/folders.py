"""Where plugins' folders go, and which of them a command may move or delete."""

import os

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.paths import contains_path, join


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
        for path, _ in tree.walk(other):
            if (
                path in tree.links
                and not contains_path(folder, path)
                and contains_path(folder, tree.target(path) or "")
            ):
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
    if (
        new != folder
        and not tree.kind(new)
        and os.path.lexists(tree.absolute(new))
        and tree.in_other_case(new) == folder
    ):
        return "this file system treats both names as the same folder"
    if not IgnoreRules.of(tree).treats_alike(folder, new):
        return "a .gitignore would treat its files differently under the new name"
    for path, _ in tree.walk(folder):
        target = os.readlink(tree.absolute(path)) if path in tree.links else ""
        if (
            os.path.basename(folder) in target.split("/")
            and target.startswith(("/", ".."))
            and contains_path(folder, tree.target(path) or "")
        ):
            return f"{path} is a symlink whose target has the folder's name in it"
    return None
