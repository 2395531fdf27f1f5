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
        str | None, typer.Option(metavar="FILE", help="A [policy] that the repository cannot loosen.")
    ] = None,
    online: Annotated[
        bool, typer.Option("--online", help="Fetch remote plugins, which are otherwise unknown.")
    ] = False,
    strict: Strict = False,
    form: ReportFormat = "text",
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Show what plugins can do, and check the policy.

    Lists what each runs and when, its scripts, pre-approved tools, hosts, licence and origin. It runs none
    of their code. Exits with 1 on a secret or a breach of the policy.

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
            {"plugins": [each.as_json() for each in inventories], "note": NO_PROOF} if form == "json" else {}
        )
        print_for_programs(report, form, strict, AUDIT_RULES.values(), about)
    else:
        if not plugins:
            show_table(inventories)
        for found in inventories if plugins else ():
            say()
            say(Styled(found.name, "bold"))
            say(
                Styled(f"{'Origin':14}", "dim"),
                found.origin or "written here",
                f", pinned to {found.pin}" if found.pin else "",
            )
            show_facts(found)
        say()
        show_report(report, 0, strict)
        if unknown := sum(not each.is_known for each in inventories):
            say(
                Styled(
                    f"Not looked into: {counted(unknown, 'plugin')}.{'' if online else ' --online fetches remote ones.'}",
                    "yellow",
                )
            )
        say(Styled(NO_PROOF, "dim"))
    if not report.passes(strict):
        raise typer.Exit(1)


def _fetch(stack: ExitStack, marketplace: Marketplace, plugins: list[Plugin]) -> dict[Plugin, Plugin]:
    with output.progress_bar("Fetching") as progress:
        fetched, failures = fetch_remotes(
            marketplace, stack.enter_context(open_downloads()), plugins, progress
        )
    for failure in failures:
        output.warn(failure)
    return fetched
