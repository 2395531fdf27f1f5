from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import typer

from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.findings import print_report
from defer_tools_cli.cli.options import (
    Json,
    MarketplaceOption,
    OnlyNew,
    ReportFormat,
    Strict,
    Verbose,
    require_since,
    separate_names,
)
from defer_tools_cli.formats.secrets import Redacted
from defer_tools_cli.reporting import counted
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.fixes import plan_fixes
from defer_tools_cli.validation.revisions import only_new, validate_staged
from defer_tools_cli.validation.rules.registry import RULES, rule_named
from defer_tools_cli.validation.target import Target, find_target
from defer_tools_cli.vcs.repository import repository_of


def run(
    path: Annotated[
        str | None,
        typer.Argument(metavar="PATH", help="A marketplace, a plugin, or either one's manifest file."),
    ] = None,
    strict: Strict = False,
    notes: Annotated[bool, typer.Option("--notes", help="Show notes too.")] = False,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Skip a rule. Can be repeated.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="REF", help="Fail on plugins changed since REF with no new version.")
    ] = None,
    new: OnlyNew = False,
    staged: Annotated[
        bool,
        typer.Option(
            "--staged/--no-staged",
            envvar="PRE_COMMIT",
            help="In a git repository, check what the next commit will have, not the working folder.",
        ),
    ] = False,
    online: Annotated[bool, typer.Option("--online", help="Also check that remote sources exist.")] = False,
    fix: Annotated[
        bool, typer.Option("--fix", help="Apply the fixes that cannot change what the author meant.")
    ] = False,
    form: ReportFormat = "text",
    verbose: Verbose = False,
    marketplace: MarketplaceOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --fix: show a diff, and change nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Find problems that stop plugins installing or loading.

    Works offline, without Claude Code, and runs none of a plugin's code. Exits with 1 on an error.

    Example: dtm validate --strict
    """
    form = "json" if as_json else form
    require_since(new, since)
    ignored = [rule_named(rule).id for rule in separate_names(ignore)]
    target = find_target(path, marketplace, may_fall_back=not strict and since is None)
    session.recover(target.root)
    about_fixes = _apply_fixes(target, ignored, dry_run, show=form == "text") if fix else {}
    with output.progress_bar("Checking remote sources", online) as progress:
        check = partial(validate, ignore=ignored, online=online, progress=progress, may_fork=True)
        is_staged = staged and repository_of(target.root) is not None
        report = validate_staged(target, since, check) if is_staged else check(target, since=since)
        if new and since:
            report = only_new(report, target, since, check)
    shown = [finding for finding in report.findings if notes or finding.severity != "note"]
    print_report(replace(report, findings=shown), form, verbose, strict, RULES.values(), about_fixes)
    if form == "text" and (hidden := len(report.findings) - len(shown)):
        output.say(output.Styled(f"--notes shows {counted(hidden, 'note')}.", "dim"))
    if not report.passes(strict):
        if is_staged:
            output.note("Only what is staged was checked. A file or a fix counts once you `git add` it.")
        raise typer.Exit(1)


def _apply_fixes(target: Target, ignored: list[str], dry_run: bool, show: bool) -> dict[str, Any]:
    """Apply the automatic fixes, and return the keys that they add to the JSON report."""
    outcome = session.apply(target.root, lambda: plan_fixes(target, validate(target, ignored)), dry_run)
    if show:
        session.report(outcome, as_json=False)
    return outcome.plan.data | ({} if outcome.diff is None else {"diff": Redacted("\n".join(outcome.diff))})
