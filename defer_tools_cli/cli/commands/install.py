from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.findings import show_checks
from defer_tools_cli.cli.options import (
    Json,
    MarketplaceOption,
    ModByDefault,
    RunCode,
    SettingsScope,
    ShowCommands,
)
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.setup.install import install, install_commands


def run(
    plugins: ModByDefault = None,
    scope: SettingsScope = "user",
    run_code: RunCode = False,
    marketplace: MarketplaceOption = None,
    dry_run: ShowCommands = False,
    as_json: Json = False,
) -> None:
    """Install plugins in Claude Code, and check them.

    Registers the marketplace's folder through the claude command. For defer-tools it then measures the
    saving against a stub API. Safe to repeat.

    Example: dtm install
    """
    opened = session.open_marketplace(marketplace, as_json, dry_run, own=True)
    if dry_run:
        show_commands(opened, install_commands(opened, plugins or (), scope), as_json)
        return
    with output.progress_bar("Installing"):
        checks = install(opened, plugins or (), scope, run_code)
    show_checks(opened.root, checks, as_json, "Installed. It takes effect in your next conversation.")


def show_commands(marketplace: Marketplace, commands: list[list[str]], as_json: bool) -> None:
    """Print the `claude plugin` commands that a dry run would have run."""
    root = str(session.shown_root(marketplace.root))
    typed = [
        as_typed([root if word == str(marketplace.root) else word for word in command])
        for command in commands
    ]
    if as_json:
        output.say_json({"marketplace": root, "dry_run": True, "commands": typed})
    else:
        output.say_lines(typed or ["There is nothing to do."])
