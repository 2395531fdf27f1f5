from typing import Annotated

import typer

from defer_tools_cli.authoring.update import fetch_for_update, plan_update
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
        typer.Argument(metavar="NAME", autocompletion=complete_plugins, help="Default: every copy and pin."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only report. Exit with 1 if something is behind.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite local edits, and accept errors.")] = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Bring copies and pins up to their upstream.

    A plugin keeps its name here, and its version never goes down. defer-tools keeps its lists.

    Example: dtm update --check
    """

    with open_downloads() as downloads:

        def fetch(opened: Marketplace) -> None:
            with output.progress_bar("Fetching") as progress:
                fetch_for_update(opened, downloads, names or (), progress)

        def plan(opened: Marketplace) -> Plan:
            return plan_update(opened, downloads, names or (), check, force)

        outcome = session.edit(marketplace, plan, dry_run, as_json, fetch).data
    if check and (outcome["behind"] or outcome["failed"]):
        raise typer.Exit(1)
