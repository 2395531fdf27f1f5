"""Ending a change that succeeded, failed or was interrupted. This too can be interrupted and run again."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.editing.journal import STATE_FOLDER, WORK_FOLDER, Journal, Swap
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.folders import remove_tree
from defer_tools_cli.system.paths import contains_path, parents_of
from defer_tools_cli.system.renaming import exchange, rename_to_free, settle_exchange
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.repository import repository_of


class Leftovers(NamedTuple):
    """The result of cleaning up after a change.

    `backup` has what was replaced and not put back. `is_undone` is False if the files stay as they are.
    """

    backup: Path | None = None
    is_undone: bool = False
    was_interrupted: bool = False


def work_folder(root: Path) -> Path:
    """The folder in which a change is staged. Raises DtmError if a symlink leads it elsewhere."""
    if os.path.realpath(root / WORK_FOLDER) != str(root / WORK_FOLDER):
        raise DtmError(
            f"{root / STATE_FOLDER} is or holds a symlink.", "Remove it: dtm keeps its work there."
        )
    return root / WORK_FOLDER


def is_under_way(root: Path) -> bool:
    """Whether a change is being made, or was interrupted."""
    return os.path.lexists(root / WORK_FOLDER)


def head_of(root: Path) -> str:
    """The branch and commit that are checked out, if `root` is in a repository."""
    if not repository_of(root):
        return ""
    return git.ask("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", cwd=root) or ""


class Places(NamedTuple):
    """The absolute paths of one swap: the user's file, what is staged for it, and a temporary name for the exchange."""

    target: Path
    staged: Path
    temporary: Path

    @classmethod
    def of(cls, root: Path, number: int, swap: Swap) -> "Places":
        return cls(root / swap.path, root / swap.staged, root / WORK_FOLDER / f"spare{number}")


def swap_places(places: Places) -> None:
    """Make the target and its staged content change places. Either may be absent."""
    target, staged, temporary = places
    has_target, has_staged = os.path.lexists(target), os.path.lexists(staged)
    if has_target and has_staged:
        exchange(target, staged, temporary)
    elif has_staged:
        target.parent.mkdir(parents=True, exist_ok=True)
        rename_to_free(staged, target)
    elif has_target:
        rename_to_free(target, staged)


def clean_up(root: Path, trusts_head: bool = False) -> Leftovers:
    """Undo a change that is not committed, keep what must be kept, and remove the work folder."""
    work, leftovers = work_folder(root), Leftovers()
    if (work / "committed").exists():
        journal = Journal.read(work / "committed")
        leftovers = Leftovers(_back_up(root, journal, [swap for swap in journal.swaps if swap.is_backed_up]))
        (work / "committed").unlink()
    elif (work / "journal").exists():
        journal = Journal.read(work / "journal")
        for number, swap in enumerate(journal.swaps):
            settle_exchange(*Places.of(root, number, swap))
        # On another commit, even a file that is as dtm left it belongs to that commit.
        is_undone = trusts_head or head_of(root) == journal.head
        if is_undone:
            _undo(root, journal)
        displaced = [swap for swap in journal.swaps if swap.stamp_at(root / swap.staged) != swap.stamp]
        leftovers = Leftovers(_back_up(root, journal, displaced), is_undone, was_interrupted=True)
        (work / "journal").unlink()
    _remove_work_folder(root)
    return leftovers


def _undo(root: Path, journal: Journal) -> None:
    """Undo each step whose result is still as dtm left it."""
    for number, swap in reversed(list(enumerate(journal.swaps))):
        if not swap.stamp:
            made_inside = [name for name in journal.new_folders if contains_path(swap.path, name)]
            _remove_empty_folders(root, made_inside)
        is_behind_link = os.path.realpath((root / swap.path).parent) != str((root / swap.path).parent)
        if not is_behind_link and swap.stamp_at(root / swap.path) == swap.stamp:
            # A file may now stand where its folder was. Then the backup gets it.
            with suppress(FileExistsError, NotADirectoryError):
                swap_places(Places.of(root, number, swap))
    _remove_empty_folders(root, journal.new_folders)


def _back_up(root: Path, journal: Journal, swaps: list[Swap]) -> Path | None:
    """Move what `swaps` displaced into the backup folder. Returns that folder, or None if there was nothing."""
    backup = root / journal.backup
    for swap in swaps:
        staged = root / swap.staged
        if swap.is_move or not os.path.lexists(staged):
            continue
        kept = backup / swap.path
        # One change can displace the same path twice, or a file and then a folder of that name.
        if _is_taken(backup, swap.path):
            kept = backup / f"{staged.name}-{kept.name}"
        kept.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(kept)
    return backup if backup.exists() else None


def _is_taken(backup: Path, path: str) -> bool:
    """Whether the backup already has `path`, or a file or symlink where one of its folders would go."""
    parents = (backup / parent for parent in parents_of(path))
    is_blocked = any(parent.is_symlink() or parent.is_file() for parent in parents)
    return is_blocked or os.path.lexists(backup / path)


def _remove_empty_folders(root: Path, folders: list[str]) -> None:
    for folder in folders:
        with suppress(OSError):
            (root / folder).rmdir()


def _remove_work_folder(root: Path) -> None:
    remove_tree(root / WORK_FOLDER)
    state = root / STATE_FOLDER
    _remove_empty_folders(state, ["backups"])
    with suppress(OSError):
        if os.listdir(state) == [".gitignore"]:
            (state / ".gitignore").unlink()
        state.rmdir()
