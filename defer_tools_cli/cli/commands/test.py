from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import (
    ChangedSince,
    EveryByDefault,
    Json,
    MarketplaceOption,
    OnlyNew,
    choice,
    require_since,
)
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.reporting import counted
from defer_tools_cli.testing.needs import mistakes_in
from defer_tools_cli.testing.runner import DEFAULT_SECONDS, changed_among, only_new_failures, run_tests
from defer_tools_cli.testing.verdicts import PluginResult, Status
from defer_tools_cli.validation.findings import path_in_checkout
from defer_tools_cli.validation.reports import markdown
from defer_tools_cli.validation.reports.github import annotation

_COLOURS: dict[Status, str] = {"passed": "green", "failed": "red", "not tried": "yellow"}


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
    if since:
        chosen = changed_among(chosen, opened, since)
    for mistake in mistakes_in(opened):
        output.warn(mistake)
    if run_code:
        output.note(
            "The plugins' code runs as you, with a scratch home. It is not sandboxed: it can reach your files and network."
        )
    with output.progress_bar("Testing", in_pipe=True) as progress:
        results = run_tests(opened, chosen, run_code, timeout, progress)
    if since and new:
        results = only_new_failures(results, opened, since, run_code, timeout)
    is_ok = all(result.ok for result in results)
    if form == "json":
        output.say_json(
            {
                "ok": is_ok,
                "marketplace": str(opened.root),
                "plugins": [result.as_json() for result in results],
            }
        )
    elif form == "github":
        _annotate(opened.root, results)
    elif form == "markdown":
        _summarize(opened.root, results, is_ok)
    else:
        _show_results(results, is_ok)
    if not is_ok:
        raise typer.Exit(1)


def _show_results(results: list[PluginResult], is_ok: bool) -> None:
    for result in (result for result in results if result.verdicts):
        say()
        say(Styled(result.name, "bold"))
        for verdict in result.verdicts:
            component, status = verdict.component, verdict.status
            place = f"  {component.file}:{component.line}" if status == "failed" else ""
            say(
                Styled(f"  {status:11}", _COLOURS[status]),
                f"{component.kind} {component.when or component.name}",
                Styled(place, "cyan"),
            )
            output.say_wrapped(Styled(" " * 13), verdict.message)
            output.say_lines(" " * 13 + line for line in verdict.advice.splitlines())
    say()
    say(Styled("No failure", "green") if is_ok else Styled("Failed", "red"), f": {_summary(results)}")


def _summary(results: list[PluginResult]) -> str:
    counts = Counter(verdict.status for result in results for verdict in result.verdicts)
    inherited = sum(result.inherited for result in results)
    left_out = f" Not counted: {counted(inherited, 'inherited failure')}." if inherited else ""
    return f"{', '.join(f'{counts[status]:,} {status}' for status in _COLOURS)} in {counted(len(results), 'plugin')}.{left_out}"


def _summarize(root: Path, results: list[PluginResult], is_ok: bool) -> None:
    """Print the results as Markdown: each failure, and then what was not tried."""
    output.say_lines([*markdown.heading("test", is_ok), _summary(results), ""])
    listed = []
    for status in ("failed", "not tried"):
        for result in results:
            for verdict in (verdict for verdict in result.verdicts if verdict.status == status):
                component = verdict.component
                parts = (
                    f"{component.kind} {component.name}",
                    result.name,
                    f"{path_in_checkout(root, component.file)}:{component.line}",
                    verdict.text,
                )
                listed.append("**{}** {} in {}, {}: {}".format(status, *map(markdown.literal, parts)))
    output.say_lines(markdown.bullets(listed))


def _annotate(root: Path, results: list[PluginResult]) -> None:
    """Print a GitHub annotation for each failed component, then the summary line."""
    for verdict in (
        verdict for result in results for verdict in result.verdicts if verdict.status == "failed"
    ):
        component = verdict.component
        title = f"{component.kind} {component.name}"
        file = path_in_checkout(root, component.file)
        output.say_annotation(annotation("error", file, component.line, 1, title, verdict.text))
    say(_summary(results))
