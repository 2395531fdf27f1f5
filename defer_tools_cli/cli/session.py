"""Opening the marketplace that a command applies to, and carrying out an edit of it."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from defer_tools_cli.authoring.init import create_personal
from defer_tools_cli.cli import output
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.editing.editor import EditResult, make_edit, recover_if_interrupted
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.system.folders import scratch_folder

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
UNTIL_COMMAND_ENDS = ExitStack()
_scratch_roots: set[Path] = set()
# When a command that finds no marketplace may take the personal one. A command that gives a verdict or
# publishes must not do so for a marketplace that nobody meant.
Fallback = Literal["always", "outside CI", "never"]


def find_root(
    given: str | None, dry_run: bool = False, own: bool = False, fallback: Fallback = "always"
) -> Path:
    """The marketplace's folder. The personal one is created on first use: for a dry run, in a scratch folder.

    `given` is the value of --marketplace. `own` is for the commands about the user's own context: in a clone
    of dtm, they use the personal marketplace.
    """
    if fallback == "always":
        root = locate.users_root(given) if own else locate.find_root(given)
    else:
        root = locate.root_to_check(given, may_fall_back=fallback == "outside CI")
    if not locate.is_marketplace(root):
        if dry_run:
            root = UNTIL_COMMAND_ENDS.enter_context(scratch_folder("dry-run")) / root.name
            _scratch_roots.add(root)
        create_personal(root)
    return root


def shown_root(root: Path) -> Path:
    """The path to show for `root`: the personal marketplace's, if `root` is a dry run's scratch copy of it."""
    return locate.personal_root() if root in _scratch_roots else root


def recover(root: Path) -> None:
    """Wait for an edit that is under way, or undo one that was interrupted."""
    recover_if_interrupted(root, output.note)


def open_marketplace(
    given: str | None, as_json: bool, dry_run: bool = False, own: bool = False, fallback: Fallback = "always"
) -> Marketplace:
    """Find, recover and open the marketplace, and print its name and folder unless `as_json`."""
    root = find_root(given, dry_run, own, fallback)
    recover(root)
    marketplace = Marketplace.open(root)
    if not as_json:
        say_marketplace(marketplace)
    return marketplace


def say_marketplace(marketplace: Marketplace) -> None:
    say(Styled(f"Marketplace {marketplace.name} at {shown_root(marketplace.root)}", "dim"))


def apply(root: Path, planner: Callable[[], Plan], dry_run: bool) -> EditResult:
    """Plan an edit under the lock and write it, or for a dry run only compute its diff."""
    return make_edit(root, planner, dry_run, output.note)


def edit(
    given: str | None,
    planner: Callable[[Marketplace], Plan],
    dry_run: bool,
    as_json: bool,
    fetch: Callable[[Marketplace], None] | None = None,
    fallback: Fallback = "always",
) -> Plan:
    """Plan and apply an edit of the marketplace, print the outcome, and return the plan.

    `fetch` does slow work, such as downloads, before the lock is taken. `planner` gets the marketplace
    freshly read under the lock.
    """
    root = find_root(given, dry_run, fallback=fallback)
    if fetch:
        recover(root)
        fetch(Marketplace.open(root))
    outcome = apply(root, lambda: planner(Marketplace.open(root)), dry_run)
    if not as_json:
        say_marketplace(Marketplace(root))
    report(outcome, as_json)
    return outcome.plan


def report(outcome: EditResult, as_json: bool) -> None:
    """Print an edit's notes, diff, backup folder, warnings and next step."""
    plan, diff, backup = outcome
    if as_json:
        about = {
            "marketplace": str(shown_root(plan.change.root)),
            "changed": bool(plan.change.steps),
            "dry_run": diff is not None,
        }
        details = {"messages": plan.notes, "warnings": plan.warnings, "backup": backup and str(backup)}
        output.say_json(plan.data | about | details | ({} if diff is None else {"diff": "\n".join(diff)}))
        return
    if diff is not None and (plan.change.steps or plan.change.finish):
        say(Styled("Dry run: nothing is changed. This is what would happen.", "bold"))
    for note in plan.notes:
        say(note)
    say_diff(diff or ())
    if backup:
        say(f"Backup: {backup}")
    for warning in plan.warnings:
        output.warn(warning)
    if plan.next_step and diff is None:
        say(Styled(f"Next: {plan.next_step}", "dim"))


def say_diff(lines: Iterable[str]) -> None:
    for line in lines:
        say(Styled(line, _DIFF_STYLES.get(line[:1], "")))
