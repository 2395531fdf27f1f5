from contextlib import ExitStack
from typing import Annotated

import typer

from defer_tools_cli.audit.engine import AUDIT_RULES, NO_PROOF, audit
from defer_tools_cli.audit.policy import Policy
from defer_tools_cli.authoring.remote_files import fetch_remotes
from defer_tools_cli.authoring.upstream.downloads import open_downloads
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.findings import print_for_programs, show_report
from defer_tools_cli.cli.inventories import show_facts, show_table
from defer_tools_cli.cli.options import (
    REPORT_FORMATS,
    EveryByDefault,
    Json,
    MarketplaceOption,
    ReportFormat,
    Strict,
    choice,
)
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting.spelling import counted


def run(
    plugins: EveryByDefault = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A TOML file with a policy that dtm.toml cannot loosen."),
    ] = None,
    online: Annotated[
        bool,
        typer.Option("--online", help="Fetch and audit remote plugins, which are otherwise marked unknown."),
    ] = False,
    strict: Strict = False,
    form: ReportFormat = "text",
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Show what plugins can do, and check the policy.

    Lists what each runs and when, its scripts, pre-approved tools, hosts, licence and origin. It runs none
    of their code. Exits with 1 on a secret or a policy violation.

    Example: dtm audit reviews
    """
    form = "json" if as_json else choice(form, REPORT_FORMATS, "--format")
    opened = session.open_marketplace(marketplace, as_json=form != "text")
    chosen, outer = opened.named_or_all(plugins), Policy.from_file(policy) if policy else None
    if outer == Policy():
        output.warn(f"{policy} sets no limit.")
    with ExitStack() as stack:
        inventories, report = audit(opened, chosen, outer, _fetch(stack, opened, chosen) if online else {})
    if form != "text":
        about = (
            {"plugins": [inventory.as_json() for inventory in inventories], "note": NO_PROOF}
            if form == "json"
            else {}
        )
        print_for_programs(report, form, strict, AUDIT_RULES.values(), about)
    else:
        if not plugins:
            show_table(inventories)
        for inventory in inventories if plugins else ():
            say()
            say(Styled(inventory.name, "bold"))
            say(
                Styled(f"{'Origin':14}", "dim"),
                inventory.origin or "written here",
                f", pinned to {inventory.pin}" if inventory.pin else "",
            )
            show_facts(inventory)
        say()
        show_report(report, 0, strict)
        if unknown := sum(not inventory.is_known for inventory in inventories):
            say(
                Styled(
                    f"Not inspected: {counted(unknown, 'plugin')}.{'' if online else ' --online fetches remote ones.'}",
                    "yellow",
                )
            )
        say(Styled(NO_PROOF, "dim"))
    if not report.passes(strict):
        raise typer.Exit(1)


def _fetch(stack: ExitStack, marketplace: Marketplace, plugins: list[Plugin]) -> dict[Plugin, Plugin]:
    """Map each remote plugin to its downloaded files, and warn of those that cannot be fetched."""
    with output.progress_bar("Fetching") as progress:
        fetched, failures = fetch_remotes(
            marketplace, stack.enter_context(open_downloads()), plugins, progress
        )
    for failure in failures:
        output.warn(failure)
    return fetched
