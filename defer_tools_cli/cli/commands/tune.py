from pathlib import Path
from typing import Annotated

import typer

from defer_tools_cli.claude_code import settings
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    ListScope,
    MarketplaceOption,
    Model,
    RunCode,
)
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.cli.tool_lists import ChosenLists, apply_edit, choose_lists, say_if_not_in_use
from defer_tools_cli.context.measure import measure_saving
from defer_tools_cli.context.transcripts import read_usage
from defer_tools_cli.context.tune import FEWEST_CONVERSATIONS, Tuning, tune
from defer_tools_cli.deferral.mod import read_mod
from defer_tools_cli.deferral.scopes import narrowest_with, read_layers
from defer_tools_cli.formats.secrets import Redacted
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import counted


def run(
    days: Annotated[
        int, typer.Option(min=1, max=100_000, metavar="N", help="How many days of transcripts to read.")
    ] = 30,
    threshold: Annotated[
        str,
        typer.Option(
            metavar="PERCENT",
            help="Defer what is used in less than this share of conversations. 10, 10% and 0.1 mean the same.",
        ),
    ] = "10",
    apply: Annotated[bool, typer.Option("--apply", help="Write the lists, and measure the result.")] = False,
    scope: ListScope = None,
    model: Model = None,
    run_code: RunCode = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Propose what to defer or keep, based on your usage.

    Reads your transcripts on this machine; with --scope project or local, only this project's. No conversation
    text is shown, stored or sent.

    Example: dtm tune --apply
    """
    share = _parse_threshold(threshold)
    chosen = choose_lists(marketplace, scope, dry_run, as_json)
    history = (
        settings.transcripts_folder(Path.cwd())
        if scope in ("project", "local")
        else settings.config_folder() / "projects"
    )
    with output.progress_bar("Reading transcripts") as progress:
        usage = read_usage(history, days, progress)
        tuning = tune(chosen.mod, usage, share, model, run_code)
    overriding = narrowest_with({proposal.tool for proposal in tuning.proposals}, read_layers())
    if not scope and overriding and overriding.scope != chosen.scope:
        output.note(
            f"The {overriding.scope} lists override some of these entries, so they are the ones to edit."
        )
        chosen = ChosenLists(overriding.scope, None, chosen.mod)
    document = tuning.as_json() | {"marketplace": chosen.mod.plugin.tree.root}
    if tuning.not_measured:
        output.warn(f"The saving was not measured, and sizes are from transcripts. {tuning.not_measured}")
    if not as_json:
        _show_tuning(tuning, days)
    if tuning.proposals and (apply or dry_run):
        outcome = apply_edit(chosen, tuning.edit, dry_run)
        if not as_json:
            session.report(outcome, as_json)
        if dry_run:
            document["diff"] = Redacted("\n".join(outcome.diff or ()))
        elif tuning.probe and chosen.marketplace:
            saving = measure_saving(
                tuning.probe, read_mod(Marketplace.open(chosen.marketplace.root)), run_code
            )
            document["measured"] = saving.as_json()
            if not as_json:
                say(f"Measured in a bare Claude Code. {saving}")
        say_if_not_in_use(chosen)
    elif tuning.proposals and not as_json:
        say(Styled("Next: add --apply to write the lists.", "dim"))
    if as_json:
        output.say_json(document)


def _parse_threshold(typed: str) -> float:
    """The --threshold value as a fraction: "10", "10%" and "0.1" all give 0.1."""
    try:
        number = float(typed.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise typer.BadParameter("give a percentage from 0 to 100.", param_hint="--threshold")
    return number if number < 1 and not typed.endswith("%") else number / 100


def _show_tuning(tuning: Tuning, days: int) -> None:
    usage, proposals = tuning.usage, tuning.proposals
    say(f"{counted(usage.conversations, 'conversation')} in the last {counted(days, 'day')}.")
    if any(usage.skipped.values()):
        skipped = (
            counted(count, what[:-1].replace("_", " ")) for what, count in usage.skipped.items() if count
        )
        say(Styled(f"Skipped: {', '.join(skipped)}.", "dim"))
    if usage.conversations < FEWEST_CONVERSATIONS:
        say(f"Too little data: dtm needs at least {FEWEST_CONVERSATIONS} conversations to propose anything.")
    elif not proposals:
        say("The lists already fit how you work.")
    else:
        rows = []
        for proposal in proposals:
            size = "unknown" if proposal.bytes is None else f"{proposal.bytes:,}"
            share = proposal.conversations / usage.conversations
            used = f"{proposal.conversations} of {usage.conversations} ({share:.0%})"
            rows.append([proposal.action, proposal.tool, size, f"{used}, {counted(proposal.calls, 'call')}"])
        output.table(["Proposal", "Entry", "Bytes", "Used in conversations"], rows, numbers=[2])
    if tuning.request_bytes:
        before, after = tuning.request_bytes
        say(Styled(f"Your first request here: {before:,} -> {after:,} bytes.", "bold"))
