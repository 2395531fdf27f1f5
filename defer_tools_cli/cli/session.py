"""Opening the marketplace that a command means, and carrying out an edit of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from defer_tools_cli.cli import output
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.editing import transaction
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace

if TYPE_CHECKING:
    from defer_tools_cli.editing.plan import Plan

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def find_root(given: str | None) -> Path:
    """The marketplace's folder. The personal one is made on first use."""
    root = locate.find_root(given)
    if not locate.is_marketplace(root):
        from defer_tools_cli.authoring.init import create_personal

        create_personal()
    return root


def recover_if_interrupted(root: Path) -> None:
    _say_if_undone(transaction.recover_if_interrupted(root))


@contextmanager
def locked(root: Path) -> Iterator[None]:
    with transaction.locked(root) as backup:
        _say_if_undone(backup)
        yield


def _say_if_undone(backup: Path | None) -> None:
    if backup:
        output.warn(f"An earlier edit was cut short, and is now undone. What it left is in {backup}")


def open_marketplace(given: str | None, as_json: bool) -> Marketplace:
    root = find_root(given)
    recover_if_interrupted(root)
    marketplace = Marketplace.open(root)
    if not as_json:
        say_marketplace(marketplace)
    return marketplace


def say_marketplace(marketplace: Marketplace) -> None:
    say(Styled(f"Marketplace {marketplace.name} at {marketplace.root}", "dim"))


def edit(given: str | None, planner: Callable[[Marketplace], "Plan"], dry_run: bool, as_json: bool) -> "Plan":
    root = find_root(given)
    with locked(root):
        marketplace = Marketplace.open(root)
        plan = planner(marketplace)
        diff, backup = apply_or_preview(plan, dry_run)
    if not as_json:
        say_marketplace(marketplace)
    report(plan, diff, backup, as_json)
    return plan


def apply_or_preview(plan: "Plan", dry_run: bool) -> tuple[list[str] | None, Path | None]:
    """The diff of a dry run, or the backup of a real one."""
    return (list(plan.change.diff()), None) if dry_run else (None, transaction.apply(plan.change))


def report(plan: "Plan", diff: list[str] | None, backup: Path | None, as_json: bool) -> None:
    if as_json:
        about = {
            "marketplace": str(plan.change.root),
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
    for line in diff or ():
        say(Styled(line, _DIFF_STYLES.get(line[:1], "")))
    if backup:
        say(f"Backup: {backup}")
    for warning in plan.warnings:
        output.warn(warning)
    if plan.next_step and diff is None:
        say(Styled(f"Next: {plan.next_step}", "dim"))
