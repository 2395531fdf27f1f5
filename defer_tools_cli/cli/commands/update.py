from typing import Annotated

import typer

from defer_tools_cli.authoring.update import UpdateRequest, fetch_for_update, plan_update
from defer_tools_cli.authoring.upstream.downloads import open_downloads
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    MarketplaceOption,
    complete_plugins,
)
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.marketplace.catalog import Marketplace


def run(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME", autocompletion=complete_plugins, help="Default: every copied or pinned plugin."
        ),
    ] = None,
    check: Annotated[
        bool,
        typer.Option("--check", help="Change nothing, and exit with 1 if a plugin is behind its upstream."),
    ] = False,
    to: Annotated[
        str | None, typer.Option(metavar="REF", help="Move one plugin to this branch, tag or commit.")
    ] = None,
    hold: Annotated[
        str | None, typer.Option(metavar="REASON", help="Keep it where it is, or where --to moves it.")
    ] = None,
    unhold: Annotated[bool, typer.Option("--unhold", help="Let later updates move it again.")] = False,
    is_continued: Annotated[
        bool,
        typer.Option("--continue", help="Apply the update with the files resolved in .dtm/conflicts/NAME/."),
    ] = False,
    accepts_errors: Annotated[
        bool, typer.Option("--accept-errors", help="Accept validation errors, and keep local edits.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Overwrite local edits, and accept validation errors.")
    ] = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Update copied and pinned plugins from their upstream.

    A plugin keeps its name here, and local edits are merged in. defer-tools keeps its lists. A plugin that
    cannot be updated stays as it is, and the command exits with 1.

    Example: dtm update --check
    """

    request = UpdateRequest(
        names=names or (),
        check=check,
        force=force,
        to=to or "",
        is_dry_run=dry_run,
        hold=(hold or "").strip(),
        unhold=unhold,
        is_continued=is_continued,
        accepts_errors=accepts_errors,
    )
    if hold is not None and not request.hold:
        raise typer.BadParameter("give the reason, for the team to see.", param_hint="--hold")
    _require_sense(request)
    with open_downloads() as downloads:

        def fetch(opened: Marketplace) -> None:
            with output.progress_bar("Fetching") as progress:
                fetch_for_update(opened, downloads, request, progress)

        def plan(opened: Marketplace) -> Plan:
            return plan_update(opened, downloads, request)

        fallback: session.Fallback = "outside CI" if check else "always"
        outcome = session.edit(marketplace, plan, dry_run, as_json, fetch, fallback).data
    if outcome["failed"] or (check and outcome["behind"]):
        raise typer.Exit(1)


def _require_sense(request: UpdateRequest) -> None:
    """Refuse options that lack a plugin's name, or contradict each other."""
    options = {
        "--to": request.to,
        "--continue": request.is_continued,
        "--hold": request.hold,
        "--unhold": request.unhold,
        "--check": request.check,
    }
    given = [option for option, value in options.items() if value]
    for option in given:
        if option in ("--to", "--continue") and len(request.names) != 1:
            raise typer.BadParameter("it needs the name of one plugin.", param_hint=option)
        if option in ("--hold", "--unhold") and not request.names:
            raise typer.BadParameter("it needs the name of a plugin.", param_hint=option)
    for one, other in (
        ("--hold", "--unhold"),
        ("--continue", "--to"),
        *(("--check", option) for option in ("--hold", "--unhold", "--continue")),
    ):
        if one in given and other in given:
            raise typer.BadParameter(f"it cannot go with {other}.", param_hint=one)
