"""Applying a Change all or nothing, even across a crash.

New content is staged in `.dtm/work/new`, and a journal lists the steps. Each step is then one
rename, with what it replaces kept in `old`. Deleting the journal commits. Until then `_undo`
can put everything back, and may itself be interrupted and run again.
"""

import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.editing import locking
from defer_tools_cli.editing.change import Change, Step
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob, save_files

STATE_FOLDER = ".dtm"
_WORK = f"{STATE_FOLDER}/work"


class _ForeignJournalError(DtmError):
    pass


class _Record(NamedTuple):
    path: str
    existed: bool


@contextmanager
def locked(root: Path) -> Iterator[Path | None]:
    """Be the only dtm that edits `root`. If an edit was cut short it is undone, and its backup given."""
    with locking.exclusive(root):
        yield _recover(root) if _was_interrupted(root) else None


def recover_if_interrupted(root: Path) -> Path | None:
    """For a command that only reads: wait for an edit that is under way, or undo one that was cut short."""
    if not _was_interrupted(root) or locking.is_held_by_ancestor(root):
        return None
    with suppress(_ForeignJournalError), locked(root) as backup:
        return backup
    return None


def _was_interrupted(root: Path) -> bool:
    return os.path.lexists(root / _WORK)


def apply(change: Change) -> Path | None:
    """Carry out `change` under `locked`. Returns the backup, if it made one."""
    if not change.steps and not change.finish:
        return None
    root, work = change.root, _work_folder(change.root)
    backup = _new_backup(root) if change.saved_folders else None
    # What is seen through a link or folder that this change removes is not there by then.
    removed = {Path(step.path) for step in change.steps if step.content is None}
    records = [
        _Record(step.path, os.path.lexists(root / step.path) and removed.isdisjoint(Path(step.path).parents))
        for step in change.steps
    ]
    new_folders = {
        parent.as_posix()
        for step in change.steps
        for parent in Path(step.path).parents
        if not (root / parent).is_dir() or not removed.isdisjoint([parent, *parent.parents])
    }
    try:
        _stage(change, work)
        if backup:
            for folder in change.saved_folders:
                _copy_folder(root / folder, backup / folder)
        journal = {"steps": records, "folders": sorted(new_folders, reverse=True), "made_in": _identity(work)}
        (work / "journal.new").write_text(json.dumps(journal), encoding="ascii")
        os.replace(work / "journal.new", work / "journal")
        for number, step in enumerate(change.steps):
            _place(root, number, step)
        if change.finish:
            change.finish()
        (work / "journal").unlink()
    except BaseException:
        _undo(root)
        if backup:
            shutil.rmtree(backup, ignore_errors=True)
        _tidy(root)
        raise
    _tidy(root)
    return backup


def _work_folder(root: Path) -> Path:
    if os.path.realpath(root / _WORK) != str(root / _WORK):
        raise DtmError(f"{root / STATE_FOLDER} is or holds a link.", "Remove it: dtm keeps its work there.")
    return root / _WORK


def _new_backup(root: Path) -> Path:
    return root / STATE_FOLDER / "backups" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"


def _stage(change: Change, work: Path) -> None:
    (work / "old").mkdir(parents=True)
    (work / "new").mkdir()
    (work.parent / ".gitignore").write_bytes(b"*\n")
    for number, step in enumerate(change.steps):
        staged, target = work / "new" / str(number), change.root / step.path
        if isinstance(step.content, Blob):
            step.content.save(staged)
            if not step.content.is_link and not target.is_symlink() and target.is_file():
                _keep_permissions(target, staged, step.content.executable)
        elif isinstance(step.content, str):
            _copy_folder(change.root / step.content, staged)
        elif step.content is not None:
            save_files(step.content, staged)


def _copy_folder(source: Path, target: Path) -> None:
    try:
        shutil.copytree(source, target, symlinks=True)
    except shutil.Error as error:
        path, _, reason = error.args[0][0]
        raise OSError(0, re.sub(r"\[Errno \d+\] |: '.*", "", reason), path) from error


def _keep_permissions(target: Path, staged: Path, executable: bool) -> None:
    mode = target.stat().st_mode & 0o777
    if executable != bool(mode & 0o100):
        mode = mode | (mode & 0o444) >> 2 if executable else mode & 0o666
    staged.chmod(mode)
    # The old content is about to go, so the new must be on disk first.
    with staged.open("rb") as file, suppress(OSError):
        os.fsync(file.fileno())


def _place(root: Path, number: int, step: Step) -> None:
    target, work = root / step.path, root / _WORK
    old = work / "old" / str(number)
    if isinstance(step.content, Blob) and target.is_file():
        # Copied, not moved, so that the path never goes missing.
        shutil.copy2(target, work / "copy", follow_symlinks=False)
        os.replace(work / "copy", old)
    elif os.path.lexists(target):
        os.rename(target, old)
    if step.content is not None:
        target.parent.mkdir(parents=True, exist_ok=True)
        os.replace(work / "new" / str(number), target)


def _read_journal(root: Path) -> tuple[list[_Record], list[str]]:
    path = root / _WORK / "journal"
    if not path.exists():
        return [], []
    with suppress(ValueError, AttributeError, FileNotFoundError):
        journal = json.loads(path.read_bytes())
        if journal.get("made_in") == _identity(path.parent):
            return [_Record(*record) for record in journal["steps"]], journal["folders"]
    raise _ForeignJournalError(
        f"{path} is damaged, or was not written in this folder.",
        f"Keep what you need of {path.parent}, then delete it.",
    )


def _identity(work: Path) -> list[int]:
    """What a journal that came with a cloned repository cannot know."""
    return [(work / name).lstat().st_ino for name in ("", "old", "new")]


def _undo(root: Path) -> None:
    records, new_folders = _read_journal(root)
    for number, record in reversed(list(enumerate(records))):
        target = root / record.path
        old, new = (root / _WORK / side / str(number) for side in ("old", "new"))
        if not record.existed and os.path.lexists(target) and not os.path.lexists(new):
            os.rename(target, new)
        was_never_replaced = os.path.lexists(new) and os.path.lexists(target)
        if os.path.lexists(old) and not was_never_replaced:
            _remove_empty_folders(
                root, [name for name in new_folders if f"{name}/".startswith(f"{record.path}/")]
            )
            if old.is_dir() and not old.is_symlink() and os.path.lexists(target):
                os.rename(target, new)
            os.replace(old, target)
    _remove_empty_folders(root, new_folders)
    (root / _WORK / "journal").unlink(missing_ok=True)


def _recover(root: Path) -> Path | None:
    _work_folder(root)
    # The user may have edited these files since the crash.
    backup = _new_backup(root)
    for record in _read_journal(root)[0]:
        found, copy = root / record.path, backup / record.path
        if found.exists() and not found.is_symlink() and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            if found.is_dir():
                _copy_folder(found, copy)
            else:
                shutil.copy2(found, copy)
    _undo(root)
    _tidy(root)
    return backup if backup.exists() else None


def _remove_empty_folders(root: Path, folders: list[str]) -> None:
    for folder in folders:
        with suppress(OSError):
            (root / folder).rmdir()


def _tidy(root: Path) -> None:
    shutil.rmtree(root / _WORK, ignore_errors=True)
    state = root / STATE_FOLDER
    _remove_empty_folders(state, ["backups"])
    with suppress(OSError):
        if os.listdir(state) == [".gitignore"]:
            (state / ".gitignore").unlink()
        state.rmdir()
