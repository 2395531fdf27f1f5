from typing import Annotated

import typer

from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.checklist import show_checks
from defer_tools_cli.cli.options import (
    Json,
    MarketplaceOption,
    RunCode,
    choice,
    complete_plugins,
)
from defer_tools_cli.cli.output import say
from defer_tools_cli.setup.install import install, install_commands


def run(
    plugins: Annotated[
        list[str] | None,
        typer.Argument(metavar="PLUGIN", autocompletion=complete_plugins, help="Default: defer-tools."),
    ] = None,
    scope: Annotated[
        str, typer.Option(metavar="user|project|local", help="Whose settings to write.")
    ] = "user",
    run_code: RunCode = False,
    marketplace: MarketplaceOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the commands, and run none.")] = False,
    as_json: Json = False,
) -> None:
    """Install plugins in Claude Code, and check them.

    Registers the marketplace's folder through the claude command. For defer-tools it then measures the
    saving against a stub API. Safe to repeat.

    Example: dtm install
    """
    choice(scope, ("user", "project", "local"), "--scope")
    opened = session.open_marketplace(marketplace, as_json, dry_run)
    if dry_run:
        root = str(session.shown_root(opened.root))
        commands = [
            as_typed([root if word == str(opened.root) else word for word in command])
            for command in install_commands(opened, plugins or (), scope)
        ]
        if as_json:
            output.say_json({"marketplace": root, "dry_run": True, "commands": commands})
        for command in () if as_json else commands:
            say(command)
        return
    with output.progress_bar("Installing"):
        checks = install(opened, plugins or (), scope, run_code)
    show_checks(opened, checks, as_json, "Installed. It takes effect in your next conversation.")
