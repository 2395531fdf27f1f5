import sys
from typing import Annotated, Any

import typer

from defer_tools_cli.claude_code.claude import Claude, as_typed
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.findings import show_checks
from defer_tools_cli.cli.options import Json, MarketplaceOption, RunCode, ShowCommands
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.setup.doctor import diagnose
from defer_tools_cli.setup.registration import marketplace_in_use
from defer_tools_cli.setup.repair import Step, plan_fixes, run_steps
from defer_tools_cli.setup.wanted import wanted_marketplaces
from defer_tools_cli.validation.findings import Finding


def run(
    fix: Annotated[
        bool, typer.Option("--fix", help="Register, refresh, install and update what the settings ask for.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="With --fix: do not ask first.")] = False,
    dry_run: ShowCommands = False,
    run_code: RunCode = False,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Find why no context is saved or a plugin fails to load.

    Run it in the project's folder, so that it sees that project's settings. Only --fix uses the network; it
    shows its plan first, and asks. Exits with 1 on a failure.

    Example: dtm doctor --fix
    """
    if (yes or dry_run) and not fix:
        raise typer.BadParameter("--yes and --dry-run need --fix.")
    locate.named_root(marketplace)
    failures: list[Finding] = []
    plan: dict[str, Any] = {}
    if fix:
        claude = Claude.find()
        with output.progress_bar("Planning"):
            steps, failures = plan_fixes(claude, wanted_marketplaces())
        plan = {"dry_run": dry_run, "plan": list(map(_step_as_json, steps))}
        if not as_json:
            _show_plan(steps)
        if dry_run:
            show_checks(None, failures, as_json, "Dry run: nothing was changed.", plan)
            return
        if steps and not yes:
            _ask(as_json)
        with output.progress_bar("Fixing"):
            failures += run_steps(claude, steps)
    examined = _examined(marketplace, as_json)
    with output.progress_bar("Checking"):
        checks = failures + [check for check in diagnose(examined, run_code) if check not in failures]
    closing = (
        "No failure. Changes take effect in your next conversation." if plan.get("plan") else "No failure."
    )
    show_checks(examined.root if examined else None, checks, as_json, closing, plan)


def _examined(given: str | None, as_json: bool) -> Marketplace | None:
    """The marketplace whose files to check. Someone who has only a team's plugins needs no personal one."""
    if not locate.named_root(given) and locate.users_root(None) == locate.personal_root():
        if in_use := marketplace_in_use():
            given = str(in_use)
        elif any(wanted.name != locate.PERSONAL_NAME for wanted in wanted_marketplaces()):
            return None
    return session.open_marketplace(given, as_json, own=True)


def _ask(as_json: bool) -> None:
    if as_json or not sys.stdin.isatty():
        raise DtmError("There is no terminal to ask in. Nothing was changed.", "Add --yes to go ahead.")
    if not typer.confirm("Go ahead?"):
        raise DtmError("Nothing was changed.")


def _show_plan(steps: list[Step]) -> None:
    for step in steps:
        say(Styled(as_typed(list(step.command)), "bold"))
        output.say_wrapped(Styled("  "), step.reason)
        if not step.brings:
            continue
        for member in (step.brings, *step.brings.dependencies):
            for fact in member.runs:
                say(
                    f"  {member.name} runs: {fact.value}",
                    Styled(f"  ({fact.when})" if fact.when else "", "dim"),
                )
            if not member.is_complete:
                say(f"  {member.name} may run things that dtm cannot see.")
            elif not member.runs:
                say(f"  {member.name} runs nothing by itself.")


def _step_as_json(step: Step) -> dict[str, Any]:
    plugin = step.brings.as_json() if step.brings else None
    return {"command": as_typed(list(step.command)), "reason": step.reason, "plugin": plugin}
