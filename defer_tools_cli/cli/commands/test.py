from functools import partial
from typing import Annotated

import typer

from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.findings import print_report
from defer_tools_cli.cli.options import (
    ChangedSince,
    EveryByDefault,
    Json,
    MarketplaceOption,
    OnlyNew,
    Verbose,
    choice,
    require_since,
)
from defer_tools_cli.testing.needs import mistakes_in
from defer_tools_cli.testing.runner import DEFAULT_SECONDS, run_tests, run_tests_since


def run(
    plugins: EveryByDefault = None,
    run_code: Annotated[
        bool,
        typer.Option("--run-code", help="Run hooks, mods, servers and inline shell. They are not sandboxed."),
    ] = False,
    since: ChangedSince = None,
    new: OnlyNew = False,
    timeout: Annotated[
        int, typer.Option(min=1, metavar="SECONDS", help="The time limit for each conversation.")
    ] = DEFAULT_SECONDS,
    form: Annotated[
        str, typer.Option("--format", metavar="FORMAT", help="text, json, github or markdown.")
    ] = "text",
    verbose: Verbose = False,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Try every component in the real Claude Code.

    Installs each plugin in a scratch Claude Code, and drives it with a stub API. It needs no account and
    spends nothing. Exits with 1 on a failure.

    Example: dtm test reviews --run-code
    """
    form = "json" if as_json else choice(form, ("text", "json", "github", "markdown"), "--format")
    require_since(new, since)
    opened = session.open_marketplace(
        marketplace, as_json=form != "text", fallback="never" if since else "outside CI"
    )
    chosen = opened.named_or_all(plugins)
    for mistake in mistakes_in(opened):
        output.warn(mistake)
    if run_code:
        output.note(
            "The plugins' code runs as you, with a scratch home. It is not sandboxed: it can reach your files and network."
        )
    with output.progress_bar("Testing", in_pipe=True) as progress:
        test = partial(run_tests, run_code=run_code, seconds=timeout, progress=progress)
        report = run_tests_since(opened, chosen, since, new, test) if since else test(opened, chosen)
    print_report(report, form, verbose)
    if form == "github":
        output.say(report.summary)
    if not report.passes():
        raise typer.Exit(1)
