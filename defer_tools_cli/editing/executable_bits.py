"""Recording executable bits in git's index where the disk keeps none, as on Windows."""

from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.steps import MoveFolder
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.vcs.git import GitError
from defer_tools_cli.vcs.repository import repository_of
from defer_tools_cli.vcs.worktree import Worktree, trusts_executable_bits


def record_executable_bits(change: Change) -> None:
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
            for old in (
                path for path in worktree.tracked_in(move.source) if worktree.modes[path] == "100755"
            ):
                worktree.set_executable_bit(move.path + old.removeprefix(move.source), moved_from=old)
    except GitError as error:
        raise DtmError(
            f"The edit is saved, but git could not record its executable bits: {error.cause}",
            "Run `git add --chmod=+x` on each script that was added or moved.",
        ) from error
