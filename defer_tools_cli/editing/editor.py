"""Making an edit: lock, recover, plan, apply, and plan again if a file changed meanwhile."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.editing import locking, transaction
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.journal import UnusableJournalError
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.editing.recovery import Leftovers, clean_up, is_under_way
from defer_tools_cli.editing.steps import MoveFolder
from defer_tools_cli.editing.transaction import ConflictError
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.vcs.git import GitError
from defer_tools_cli.vcs.repository import repository_of
from defer_tools_cli.vcs.worktree import Worktree, trusts_executable_bits

_TRIES = 4


class EditResult(NamedTuple):
    """The result of an edit: its plan, its diff if it was a dry run, and its backup if it made one."""

    plan: Plan
    diff: list[str] | None
    backup: Path | None


def _ignore(message: str) -> None:
    """For callers that tell their user nothing."""


def make_edit(
    root: Path, planner: Callable[[], Plan], dry_run: bool = False, tell: Callable[[str], None] = _ignore
) -> EditResult:
    """Plan an edit under the lock and apply it, or with `dry_run` only compute its diff.

    `planner` must itself read all that it needs, since it runs again if a file changes meanwhile. `tell` gets
    the messages for the user.
    """
    if not root.is_dir():
        # A folder that is not there cannot be locked, and is made only for a valid plan.
        plan = planner()
        if dry_run or not plan.change.steps:
            return EditResult(plan, list(plan.change.diff()) if dry_run else None, None)
        root.mkdir(parents=True, exist_ok=True)
    with _locked(root, tell):
        if dry_run:
            plan = planner()
            return EditResult(plan, list(plan.change.diff()), None)
        for _ in range(_TRIES - 1):
            with suppress(ConflictError):
                return _apply(planner())
        return _apply(planner())


def recover_if_interrupted(root: Path, tell: Callable[[str], None] = _ignore) -> None:
    """Wait for an edit that is under way, or undo one that was interrupted. For commands that only read."""
    if is_under_way(root) and not locking.is_held_by_ancestor(root):
        with suppress(UnusableJournalError), _locked(root, tell):
            pass


def _apply(plan: Plan) -> EditResult:
    """Apply `plan`, and record its executable bits in git where the disk keeps none."""
    backup = transaction.apply(plan.change)
    _record_executable_bits(plan.change)
    return EditResult(plan, None, backup)


@contextmanager
def _locked(root: Path, tell: Callable[[str], None]) -> Iterator[None]:
    """Hold the lock on `root`, and first recover from any interrupted edit."""
    with locking.exclusive(root, lambda: tell(f"Waiting for another dtm, which has locked {root}")):
        if is_under_way(root) and (message := _describe(clean_up(root))):
            tell(message)
        yield


def _describe(left: Leftovers) -> str:
    """What to tell the user about the recovery from an earlier edit. Empty if there is nothing to tell."""
    if not left.was_interrupted:
        return f"An earlier edit is now finished. Its backup is {left.backup}" if left.backup else ""
    if not left.is_undone:
        said = "An earlier edit was interrupted. git is now on another commit, so the files stay as they are."
    elif left.backup:
        said = "An earlier edit was interrupted, and is now undone except in files that have changed since."
    else:
        said = "An earlier edit was interrupted, and is now undone."
    return f"{said} What it had replaced is in {left.backup}" if left.backup else said


def _record_executable_bits(change: Change) -> None:
    """Put the executable bits of an applied change in git's index, unless git takes them from the disk."""
    wanted = {path: has_bit for step in change.steps for path, has_bit in step.executable_bits().items()}
    moves = [step for step in change.steps if isinstance(step, MoveFolder)]
    if not (wanted or moves) or not repository_of(change.root) or trusts_executable_bits(change.root):
        return
    try:
        worktree = Worktree(str(change.root))
        for path, has_bit in wanted.items():
            if path in worktree.included:
                worktree.set_executable_bit(path, has_bit)
        for move in moves:
            for old in worktree.tracked_in(move.source):
                if worktree.modes[old] == "100755":
                    worktree.set_executable_bit(move.path + old.removeprefix(move.source), moved_from=old)
    except GitError as error:
        raise DtmError(
            f"The edit is saved, but git could not record its executable bits: {error.cause}",
            "Run `git add --chmod=+x` on each script that was added or moved.",
        ) from error
