from contextlib import ExitStack
from functools import partial
from typing import Annotated

import typer

from defer_tools_cli.audit.engine import AUDIT_RULES, NO_PROOF, Audit, audit
from defer_tools_cli.audit.policy import Policy
from defer_tools_cli.audit.proposal import propose_policy
from defer_tools_cli.audit.since import audit_since
from defer_tools_cli.audit.wording import what_it_does
from defer_tools_cli.authoring.upstream.downloads import open_downloads
from defer_tools_cli.authoring.upstream.fetch import fetch_remotes
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.findings import print_report
from defer_tools_cli.cli.inventories import show_facts, show_table
from defer_tools_cli.cli.options import (
    ChangedSince,
    EveryByDefault,
    Json,
    MarketplaceOption,
    OnlyNew,
    ReportFormat,
    Strict,
    Verbose,
    require_since,
)
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import counted
from defer_tools_cli.validation.reports import cut_short, literal, markdown

_NOTHING_GAINED = "No plugin can do anything that it could not before."


def run(
    plugins: EveryByDefault = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A TOML file with a policy that dtm.toml cannot loosen."),
    ] = None,
    propose: Annotated[
        bool, typer.Option("--propose-policy", help="Print the narrowest policy that today's plugins pass.")
    ] = False,
    since: ChangedSince = None,
    new: OnlyNew = False,
    online: Annotated[
        bool,
        typer.Option("--online", help="Fetch and audit remote plugins, which are otherwise marked unknown."),
    ] = False,
    strict: Strict = False,
    form: ReportFormat = "text",
    verbose: Verbose = False,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Show what plugins can do, and check the policy.

    Lists what each runs and when, its scripts, pre-approved tools, hosts, licence and origin. It runs none
    of their code. Exits with 1 on a secret or a policy violation.

    Example: dtm audit reviews
    """
    form = "json" if as_json else form
    require_since(new, since)
    # Nobody gives these options to have a look at their own plugins.
    fallback: session.Fallback = "never" if strict or since or policy else "outside CI"
    if propose and (plugins or policy or since or form != "text"):
        raise typer.BadParameter("it prints TOML, for the whole marketplace.", param_hint="--propose-policy")
    opened = session.open_marketplace(marketplace, as_json=propose or form != "text", fallback=fallback)
    if propose:
        if opened.config.policy:
            output.warn(
                "dtm.toml has a [policy] already. Replace it with this one, since it cannot have two."
            )
        with ExitStack() as stack:
            output.say_lines(propose_policy(opened, _fetch(stack, online, opened, opened.plugins)))
        return
    chosen = opened.named_or_all(plugins)
    policies = [Policy.of(opened), *([Policy.from_file(policy)] if policy else [])]
    if policies[1:] == [Policy()]:
        output.warn(f"{policy} sets no limit.")
    with ExitStack() as stack:
        fetch = partial(_fetch, stack, online)
        if since:
            result = audit_since(opened, chosen, policies, since, new, fetch)
        else:
            result = audit(opened, chosen, policies, fetch(opened, chosen))
    if form == "text":
        _show(result, in_detail=bool(plugins), strict=strict, online=online, verbose=verbose)
    elif form == "markdown":
        _summarize(result, strict, online, verbose)
    else:
        about = {"plugins": [inventory.as_json() for inventory in result.inventories], "note": NO_PROOF}
        changes = {"changes": result.changes} if since else {}
        print_report(result.report, form, verbose, strict, AUDIT_RULES.values(), about | changes)
    if not result.report.passes(strict):
        raise typer.Exit(1)


def _show(result: Audit, in_detail: bool, strict: bool, online: bool, verbose: bool) -> None:
    if result.changes is not None:
        say(Styled("What changed:", "bold") if result.changes else _NOTHING_GAINED)
        output.say_lines(f"  {name}: {line}" for name, lines in result.changes.items() for line in lines)
    if in_detail:
        for inventory in result.inventories:
            pin = f", pinned to {inventory.pin}" if inventory.pin else ""
            say()
            say(Styled(inventory.name, "bold"))
            say(Styled(f"{'Origin':14}", "dim"), inventory.origin or "written here", pin)
            show_facts(inventory)
    elif result.inventories:
        show_table(result.inventories)
    say()
    print_report(result.report, "text", verbose, strict)
    if unknown := _not_inspected(result, online):
        say(Styled(unknown, "yellow"))
    say(Styled(NO_PROOF, "dim"))


def _summarize(result: Audit, strict: bool, online: bool, verbose: bool) -> None:
    """Print the audit as Markdown: what the plugins can do, or can now do, and then the findings."""
    abilities = result.changes
    if abilities is None:
        abilities = {
            found.name: what_it_does(found)
            for found in result.inventories
            if found.is_known and (found.runs or found.hosts)
        }
    if abilities:
        listed = (
            f"- {literal(name)}: {literal(line)}" for name, lines in abilities.items() for line in lines
        )
        heading = "### What plugins can do" if result.changes is None else "### What plugins can now do"
        introduction = [heading, "", *cut_short(listed)]
    else:
        introduction = [] if result.changes is None else [_NOTHING_GAINED, ""]
    output.say_lines(markdown(result.report, strict, verbose, [*introduction, "### Findings", ""]))
    output.say_lines([f"{_not_inspected(result, online)} {NO_PROOF}".strip(), ""])


def _not_inspected(result: Audit, online: bool) -> str:
    """A sentence on the plugins whose files were not seen, or "" if there are none."""
    unknown = sum(not inventory.is_known for inventory in result.inventories)
    hint = "" if online else " --online fetches remote ones."
    return f"Not inspected: {counted(unknown, 'plugin')}.{hint}" if unknown else ""


def _fetch(
    stack: ExitStack, online: bool, marketplace: Marketplace, plugins: list[Plugin]
) -> dict[Plugin, Plugin]:
    """If `online`, map each remote plugin to its downloaded files, and warn of those that cannot be fetched."""
    if not online:
        return {}
    with output.progress_bar("Fetching") as progress:
        fetched, failures = fetch_remotes(
            marketplace, stack.enter_context(open_downloads()), plugins, progress
        )
    for failure in failures:
        output.warn(failure)
    return fetched
