"""Showing the checks of `install` and `doctor`."""

import typer

from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import counted
from defer_tools_cli.setup.checks import Check, all_pass

_LABELS = {
    "ok": Styled("ok    ", "green"),
    "warning": Styled("warn  ", "yellow"),
    "failure": Styled("FAIL  ", "red"),
}


def show_checks(marketplace: Marketplace, checks: list[Check], as_json: bool, success_message: str) -> None:
    """Print the checks and a closing line, and exit with 1 if any of them failed."""
    if as_json:
        listed = [vars(check) for check in checks]
        output.say_json({"ok": all_pass(checks), "marketplace": str(marketplace.root), "checks": listed})
    else:
        for check in checks:
            output.say_wrapped(_LABELS[check.status], check.message)
            output.say_wrapped(Styled("      Fix: ", "dim"), check.fix)
        failures = sum(check.status == "failure" for check in checks)
        output.say_wrapped(Styled(""), f"{counted(failures, 'failure')}." if failures else success_message)
    if not all_pass(checks):
        raise typer.Exit(1)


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
        for command in typed or ["There is nothing to do."]:
            say(command)
