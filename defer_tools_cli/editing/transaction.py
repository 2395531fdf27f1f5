"""Applying a Change all or nothing, beside other programs and across a crash.

New content is staged in `.dtm/work`, and a journal lists the steps. Each step then swaps a
path with its staged content, and checks what came out: if that is not what the plan read, everything is
undone. Renaming the journal to `committed` ends the change.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.journal import STATE_FOLDER, WORK_FOLDER, Journal, Swap
from defer_tools_cli.editing.recovery import Places, clean_up, head_of, swap_places, work_folder
from defer_tools_cli.editing.steps import Step
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.paths import parents_of


class ConflictError(DtmError):
    """A file is no longer as the plan read it."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(
            f"{Path(path)} changed while dtm was working, so nothing was changed.", "Run the command again."
        )


def apply(change: Change) -> Path | None:
    """Carry out `change`. The caller holds the lock. Returns the backup folder, if it made one."""
    if not change.steps and not change.finish:
        return None
    root, work = change.root, work_folder(change.root)
    try:
        journal = _stage(change)
        journal.write(root)
        for number, (step, swap) in enumerate(zip(change.steps, journal.swaps, strict=True)):
            _take_step(step, Places.of(root, number, swap))
        if change.finish:
            change.finish()
        os.rename(work / "journal", work / "committed")
        return clean_up(root).backup
    except BaseException as error:
        # Only `finish` may move HEAD on purpose. After a checkout, git's own files are left alone one by one.
        left = clean_up(root, trusts_head=change.finish is None)
        if left.backup and isinstance(error, DtmError):
            raise DtmError(error.cause, f"What dtm had replaced by then is in {left.backup}") from error
        raise


def _stage(change: Change) -> Journal:
    """Stage every step in the work folder, and return the journal that describes them."""
    root, staging_folder = change.root, change.root / WORK_FOLDER / "slots"
    with _blaming(root):
        staging_folder.mkdir(parents=True)
        (root / STATE_FOLDER / ".gitignore").write_bytes(b"*\n")

    swaps = []
    for number, step in enumerate(change.steps):
        staged = step.stage(staging_folder / str(number), root)
        swap = Swap(step.path, staged.relative_to(root).as_posix(), "", step.is_backed_up)
        swaps.append(swap._replace(stamp=swap.stamp_at(staged)))
    # What is seen through a symlink or folder that this change removes is not there by then.
    removed = {swap.path for swap in swaps if not swap.stamp}
    new_folders = [
        folder
        for folder in {folder for swap in swaps if swap.stamp for folder in parents_of(swap.path)}
        if not os.path.isdir(root / folder) or not removed.isdisjoint([folder, *parents_of(folder)])
    ]
    backup = f"{STATE_FOLDER}/backups/{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    return Journal(swaps, sorted(new_folders, reverse=True), head_of(root), backup)


def _take_step(step: Step, places: Places) -> None:
    """Swap one step into place. Raises ConflictError if the path is no longer as the plan saw it."""
    target, staged, _ = places
    if not step.expects(target):
        raise ConflictError(target)
    try:
        with _blaming(target):
            swap_places(places)
    except (FileExistsError, FileNotFoundError) as error:
        raise ConflictError(target) from error
    # It may have been saved again in between.
    if not step.expects(staged):
        raise ConflictError(target)


@contextmanager
def _blaming(path: str | Path) -> Iterator[None]:
    """Make a PermissionError name the unwritable folder at or above `path`, not dtm's work folder."""
    try:
        yield
    except PermissionError as error:
        folders = (folder for folder in (Path(path), *Path(path).parents) if folder.is_dir())
        blamed = next((folder for folder in folders if not os.access(folder, os.W_OK)), path)
        raise PermissionError(error.errno, error.strerror, str(blamed)) from error
