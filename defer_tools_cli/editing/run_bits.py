"""Where the disk keeps no run bits, as on Windows, only git's index can carry them to the next commit."""

from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.steps import MoveFolder
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.host import HOST
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.worktree import Worktree


def record_run_bits(change: Change) -> None:
    """Called once `change` is applied. It stages just the files whose run bit would be lost."""
    wanted: dict[str, bool] = {}
    for step in change.steps:
        wanted |= step.run_bits()
    moves = [step for step in change.steps if isinstance(step, MoveFolder)]
    if not (wanted or moves) or git.ask("config", "--type=bool", "core.fileMode", cwd=change.root) != "false":
        return
    worktree = Worktree(str(change.root))
    for move in moves:
        programs = (path for path in worktree.tracked_in(move.source) if worktree.modes[path] == "100755")
        wanted |= {move.path + path.removeprefix(move.source): True for path in programs}
    for flag, has_bit in (("--chmod=+x", True), ("--chmod=-x", False)):
        paths = [path for path in wanted if wanted[path] == has_bit and (change.root / path).is_file()]
        try:
            git.run(
                "update-index", "--add", flag, "-z", "--stdin", cwd=change.root, stdin="\0".join([*paths, ""])
            )
        except git.GitError as error:
            raise DtmError(
                f"The edit is saved, but git could not record its run bits: {error.cause}",
                f"Run `{HOST.command_line(['git', 'add', flag, *paths])}` in {change.root}",
            ) from error
