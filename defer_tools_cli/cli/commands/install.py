from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.checklist import show_checks, show_commands
from defer_tools_cli.cli.options import (
    Json,
    MarketplaceOption,
    ModByDefault,
    RunCode,
    SettingsScope,
    ShowCommands,
)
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
    show_checks(opened, checks, as_json, "Installed. It takes effect in your next conversation.")
