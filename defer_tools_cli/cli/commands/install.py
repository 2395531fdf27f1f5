from collections.abc import Sequence

import typer

from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.findings import show_checks
from defer_tools_cli.cli.options import (
    Json,
    MarketplaceOption,
    ModByDefault,
    Preset,
    RunCode,
    SettingsScope,
    ShowCommands,
)
from defer_tools_cli.cli.tool_lists import apply_edit, choose_lists, entries_meant
from defer_tools_cli.deferral.edit import ListEdit
from defer_tools_cli.deferral.mod import is_only_for_the_mod, mod_name
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.locate import PERSONAL_NAME
from defer_tools_cli.setup.install import check_install, install, install_commands
from defer_tools_cli.validation.findings import Finding


def run(
    plugins: ModByDefault = None,
    preset: Preset = None,
    scope: SettingsScope = "user",
    run_code: RunCode = False,
    marketplace: MarketplaceOption = None,
    dry_run: ShowCommands = False,
    as_json: Json = False,
) -> None:
    """Install plugins in Claude Code, and check them.

    Registers the marketplace's folder through the claude command. For defer-tools it then measures the
    saving against a stub API. --preset also adds that preset to the lists of the scope. Safe to repeat.

    Example: dtm install --preset max
    """
    edit = ListEdit(defer=entries_meant(None, preset)) if preset else None
    opened = open_for_install(marketplace, as_json, dry_run)
    if edit and plugins and mod_name(opened) not in plugins:
        raise typer.BadParameter("it needs defer-tools among the plugins.", param_hint="--preset")
    if dry_run:
        then = [f"dtm add-tool --preset {preset} --scope {scope}"] if edit else []
        show_commands(opened, install_commands(opened, plugins or (), scope), as_json, then)
        return
    checks = []
    with output.progress_bar("Installing"):
        claude = install(opened, plugins or (), scope)
        if edit:
            plan = apply_edit(choose_lists(marketplace, scope, dry_run, as_json), edit, dry_run).plan
            checks.append(Finding("lists", "passed", f"The {preset} preset is in {plan.data['file']}."))
            checks += [Finding("lists", "warning", warning) for warning in plan.warnings]
        checks += check_install(claude, opened, plugins or (), scope, run_code)
    show_outcome(opened, checks, as_json, "Installed. It takes effect in your next conversation.")


def open_for_install(given: str | None, as_json: bool, dry_run: bool) -> Marketplace:
    marketplace = session.open_marketplace(given, as_json=True, dry_run=dry_run, own=True)
    if not as_json and not is_only_for_the_mod(marketplace):
        session.say_marketplace(marketplace)
    return marketplace


def show_outcome(marketplace: Marketplace, checks: list[Finding], as_json: bool, closing: str) -> None:
    if not as_json and is_only_for_the_mod(marketplace):
        checks = [check for check in checks if check.severity != "passed" or PERSONAL_NAME not in check.text]
    show_checks(marketplace.root, checks, as_json, closing)


def show_commands(
    marketplace: Marketplace, commands: list[list[str]], as_json: bool, then: Sequence[str] = ()
) -> None:
    """Print the `claude plugin` commands that a dry run would have run, and `then` those that follow."""
    root = str(session.shown_root(marketplace.root))
    typed = [
        as_typed([root if word == str(marketplace.root) else word for word in command])
        for command in commands
    ]
    typed += then
    if as_json:
        output.say_json({"marketplace": root, "dry_run": True, "commands": typed})
    else:
        output.say_lines(typed or ["There is nothing to do."])
