from typing import Annotated

import typer

from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    MarketplaceOption,
    Model,
    RunCode,
)
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.cli.tool_lists import say_if_not_in_use
from defer_tools_cli.context.measure import measure_saving
from defer_tools_cli.context.transcripts import Usage
from defer_tools_cli.context.tune import FEWEST_CONVERSATIONS, Proposal, tune
from defer_tools_cli.deferral.mod import read_mod
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting.spelling import counted


def run(
    days: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="How far back to look.")] = 30,
    threshold: Annotated[
        str,
        typer.Option(
            metavar="PERCENT", help="Defer tools used in fewer conversations: 10, 10% and 0.1 are the same."
        ),
    ] = "10",
    apply: Annotated[bool, typer.Option("--apply", help="Write the lists, and measure the result.")] = False,
    model: Model = None,
    run_code: RunCode = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Fit the lists to the tools that you really use.

    Reads your transcripts on this machine. No conversation text is shown, stored or sent.

    Example: dtm tune --apply
    """
    share = _share(threshold)
    opened = session.open_marketplace(marketplace, as_json, dry_run)
    with output.progress_bar("Reading transcripts") as progress:
        tuning = tune(read_mod(opened), days, share, model, run_code, progress)
    document = tuning.as_json() | {"marketplace": str(opened.root)}
    if not as_json:
        _show(tuning.usage, days, tuning.proposals)
    if tuning.probe and tuning.proposals and (apply or dry_run):
        outcome = session.apply(opened.root, lambda: tuning.plan(Marketplace.open(opened.root)), dry_run)
        saving = (
            None
            if dry_run
            else measure_saving(tuning.probe, read_mod(Marketplace.open(opened.root)), run_code)
        )
        document |= {"measured": saving.as_json()} if saving else {"diff": "\n".join(outcome.diff or ())}
        if not as_json:
            session.report(outcome, as_json)
            say(Styled(str(saving or ""), "bold"))
        say_if_not_in_use(opened)
    elif tuning.proposals and not as_json:
        say(Styled("Next: `dtm tune --apply` writes the lists.", "dim"))
    if as_json:
        output.say_json(document)


def _share(typed: str) -> float:
    try:
        number = float(typed.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise typer.BadParameter("give a percentage from 0 to 100.", param_hint="--threshold")
    return number if number < 1 and not typed.endswith("%") else number / 100


def _show(usage: Usage, days: int, proposals: list[Proposal]) -> None:
    say(f"{counted(usage.conversations, 'conversation')} in the last {counted(days, 'day')}.")
    if any(usage.skipped.values()):
        skipped = (f"{count:,} {what.replace('_', ' ')}" for what, count in usage.skipped.items() if count)
        say(Styled(f"Skipped: {', '.join(skipped)}.", "dim"))
    if usage.conversations < FEWEST_CONVERSATIONS:
        say(f"The evidence is too thin: dtm proposes nothing under {FEWEST_CONVERSATIONS} conversations.")
    elif not proposals:
        say("The lists already fit how you work.")
    else:
        rows = [
            [
                *(each.action, each.tool, "unknown" if each.bytes is None else f"{each.bytes:,}"),
                f"{each.conversations} of {usage.conversations} ({usage.share(each.tool):.0%}), "
                + counted(each.calls, "call"),
            ]
            for each in proposals
        ]
        output.table(["Proposal", "Tool", "Bytes", "Used in conversations"], rows, numbers=[2])
