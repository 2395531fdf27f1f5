"""What the tool-list commands share: choosing which lists to edit, and saying if an edit has no effect."""

from functools import cache
from typing import NamedTuple

import typer

from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import choice, separate_names
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.deferral.edit import ListEdit, move_in_scope, move_tools
from defer_tools_cli.deferral.known import PRESETS, OwnNames
from defer_tools_cli.deferral.mod import MOD_NAME, Mod, bundled_mod, mod_name, read_mod
from defer_tools_cli.deferral.releases import copy_in_use, old_copy_warning
from defer_tools_cli.deferral.scopes import own_layer, owning_scope, scope_file
from defer_tools_cli.editing.editor import EditResult
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.setup.registration import why_not_in_use
from defer_tools_cli.vcs.worktree import ignore_privately


class ChosenLists(NamedTuple):
    """The tool lists that a command works on: a `scope`'s file, or else the mod's copy in `marketplace`.

    `mod` is the copy of the mod whose own lists the scopes are combined with.
    """

    scope: str | None
    marketplace: Marketplace | None
    mod: Mod


def choose_lists(given: str | None, scope: str | None, dry_run: bool, as_json: bool) -> ChosenLists:
    """The lists of `scope`. With none: the mod's inside a marketplace or with --marketplace, else the user's."""
    root = locate.users_root(given)
    is_inside = locate.named_root(given) or root == locate.nearest_marketplace(locate.real("."))
    if scope or not is_inside:
        in_use = copy_in_use()
        nearby = Marketplace(root) if locate.is_marketplace(root) else None
        mod = in_use.mod if in_use else read_mod(nearby) if nearby and mod_name(nearby) else bundled_mod()
        return ChosenLists(owning_scope(scope or "user"), None, mod)
    marketplace = session.open_marketplace(given, as_json, dry_run, own=True)
    return ChosenLists(None, marketplace, read_mod(marketplace))


def apply_edit(chosen: ChosenLists, edit: ListEdit, dry_run: bool) -> EditResult:
    """Apply `edit` to the chosen lists, without printing the outcome."""
    scope, marketplace, mod = chosen

    @cache
    def own_names() -> OwnNames:
        return OwnSetup().names(marketplace.plugins if marketplace else ())

    edit = edit._replace(own_names=own_names)
    if marketplace:
        return session.apply(
            marketplace.root, lambda: move_tools(Marketplace.open(marketplace.root), edit), dry_run
        )
    assert scope
    outcome = session.apply(
        locate.real(scope_file(scope)).parent, lambda: move_in_scope(scope, own_layer(mod), edit), dry_run
    )
    if scope == "local" and not dry_run:
        ignore_privately(scope_file(scope))
    return outcome


def edit_lists(given: str | None, scope: str | None, edit: ListEdit, dry_run: bool, as_json: bool) -> None:
    """Choose the lists, apply `edit` to them and print the outcome."""
    chosen = choose_lists(given, scope, dry_run, as_json)
    session.report(apply_edit(chosen, edit, dry_run), as_json)
    say_if_not_in_use(chosen)


def say_if_not_in_use(chosen: ChosenLists) -> None:
    """Tell the user if Claude Code does not use the chosen lists, or reads them with an old copy of the mod."""
    _, marketplace, mod = chosen
    if marketplace:
        if check := why_not_in_use(marketplace, mod.plugin.name):
            (output.warn if check.severity == "error" else output.note)(check.message, check.fix)
        how_to_update = f"run `{locate.update_command(marketplace.root, mod.plugin.name)}`"
    elif in_use := copy_in_use():
        mod, how_to_update = in_use.mod, in_use.how_to_update
    else:
        output.note(f"Claude Code has no {MOD_NAME} enabled here.", "Run `dtm install`.")
        return
    if warning := old_copy_warning(mod, how_to_update):
        output.warn(warning)


def entries_meant(names: list[str] | None, preset: str | None, removing: bool = False) -> list[str]:
    """The preset's entries followed by the named ones. Giving neither is a usage error.

    Removing a larger preset leaves the default one.
    """
    staying = PRESETS["default"] if removing and preset != "default" else ()
    of_preset = PRESETS[choice(preset, PRESETS, "--preset")] if preset else ()
    entries = [entry for entry in of_preset if entry not in staying] + separate_names(names)
    if not entries:
        raise typer.BadParameter("give a tool's name, or --preset.")
    return entries
