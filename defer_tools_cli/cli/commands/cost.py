import json
from pathlib import Path
from typing import Annotated, Any

import typer

from defer_tools_cli.claude_code import settings
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import Json, MarketplaceOption
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.context.cost.ledger import Ledger
from defer_tools_cli.context.cost.report import Report
from defer_tools_cli.context.cost.team import merge_reports, read_shared, shared_report
from defer_tools_cli.context.cost.window import Spent
from defer_tools_cli.reporting import DtmError, counted, did_you_mean

_MEASURE = "Money is at Claude Code's API prices. With a subscription it is a measure, not a bill."


def run(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PLUGIN]", help="Show what this plugin's cost went on. With --merge, the files."
        ),
    ] = None,
    days: Annotated[
        int, typer.Option(min=1, max=100_000, metavar="N", help="How many days of transcripts to read.")
    ] = 30,
    share: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write counts for the marketplace's plugins, for its owner."),
    ] = None,
    merge: Annotated[bool, typer.Option("--merge", help="Add up the files that --share wrote.")] = False,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Show what each plugin costs over whole conversations, and its use.

    Reads your transcripts on this machine. No conversation text is shown, stored or sent.

    Example: dtm cost --days 7
    """
    names = names or []
    if share and (merge or names):
        raise typer.BadParameter("it takes neither a plugin nor --merge.", param_hint="--share")
    if merge and not names:
        raise typer.BadParameter("give the files that --share wrote.", param_hint="--merge")
    if names[1:] and not merge:
        raise typer.BadParameter("give one plugin, or --merge with files.", param_hint="PLUGIN")
    if merge:
        document = merge_reports([Path(name) for name in names])
        if not as_json:
            _show_merged(document)
    elif share:
        document = _share(share, marketplace, days, as_json)
    else:
        report = _read(days, names[0].partition("@")[0] if names else None)
        document = report.as_json()
        if not as_json:
            _show(report, in_detail=bool(names))
    if as_json:
        output.say_json(document)


def _read(days: int, plugin: str | None = None) -> Report:
    with output.progress_bar("Reading transcripts") as progress:
        report = Report(Ledger(settings.config_folder() / "projects", days, progress), plugin)
    if plugin and not report.accounts:
        hint = did_you_mean(plugin, report.plugins, "Run `dtm cost` to see the plugins.")
        raise DtmError(f"{plugin} is not enabled, and cost nothing in the last {counted(days, 'day')}.", hint)
    if not report.has_money:
        output.note(f"Tokens only, since prices are unknown. {report.ledger.prices.why_unknown}")
    return report


def _share(path: Path, given: str | None, days: int, as_json: bool) -> dict[str, Any]:
    marketplace = session.open_marketplace(given, as_json)
    if path.is_file() and path.stat().st_size:
        try:
            read_shared(path)
        except DtmError as error:
            raise DtmError(f"{path} exists, and is not an earlier report.", "Give another name.") from error
    document = shared_report(_read(days), marketplace)
    path.write_text(json.dumps(document, indent=2) + "\n", encoding="ascii")
    if not as_json:
        say(f"Wrote counts for {counted(len(document['plugins']), 'plugin')} to {path}. Nothing was sent.")
    return document


def _show(report: Report, in_detail: bool) -> None:
    ledger = report.ledger
    say(f"{counted(len(ledger.usd_by_session), 'conversation')} in the last {counted(ledger.days, 'day')}.")
    if skipped := [
        counted(count, what[:-1].replace("_", " ")) for what, count in report.skipped.items() if count
    ]:
        say(Styled(f"Not read in full: {', '.join(skipped)}.", "dim"))
    if not report.total.tokens:
        return

    def amounts(spent: Spent) -> list[str]:
        return [f"{spent.tokens:,.0f}", _money(report.amounts(spent)["usd"]), f"{report.share(spent):.1%}"]

    rows = []
    for account in sorted(report.accounts, key=lambda account: account.owner.kind != "plugin"):
        kind, name = account.owner
        parts = sorted(account.parts.items(), key=lambda part: -report.share(part[1]))
        uses = f"{account.uses:,}" if kind in ("plugin", "server") else ""
        wait = f"{account.hook_seconds:,.2f} s" if account.hook_seconds else ""
        label = {"server": f"server {name}", "memory": str(Path(*Path(name).parts[-2:]))}.get(kind, name)
        went_on = "" if in_detail else ", ".join(purpose for purpose, _ in parts)
        rows.append([label, *amounts(account.total), uses, wait, went_on])
        if in_detail:
            rows += [[f"- {purpose}", *amounts(spent), "", "", ""] for purpose, spent in parts]
    rows.append(["Total of all" if in_detail else "Total", *amounts(report.total), "", "", ""])
    headers = ["Source", "Tokens", "Cost", "Share", "Uses", "Hook wait", "" if in_detail else "Went on"]
    output.table(headers, rows, numbers=[1, 2, 3, 4, 5])
    if report.has_money:
        say(Styled(_MEASURE, "dim"))
    for step in report.steps:
        saved = _money(step.saving.usd) if report.has_money else f"{step.saving.tokens:,.0f} tokens"
        say()
        say(f"{step.reason}. This would have saved {saved} ({report.share(step.saving):.1%}):")
        say(Styled(f"  {step.command}", "bold"))


def _show_merged(merged: dict[str, Any]) -> None:
    periods = " or ".join(counted(days, "day") for days in merged["days"])
    say(f"{counted(merged['reports'], 'report')} on {merged['marketplace']}, each of {periods}.")
    counts = ("installs", "users", "uses", "tokens")
    rows = [
        [plugin["name"], *(f"{plugin[key]:,}" for key in counts), _money(plugin["usd"]), ""]
        for plugin in merged["plugins"]
        if plugin["installs"]
    ]
    output.table(["Plugin", *map(str.capitalize, counts), "Cost", ""], rows, numbers=[1, 2, 3, 4, 5])
    if merged["unused"]:
        output.say_wrapped(Styled("Nobody uses: ", "bold"), ", ".join(merged["unused"]))
    say(Styled(_MEASURE, "dim"))


def _money(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"
