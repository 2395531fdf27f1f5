"""The steps of a change. Each swaps one path with the new content, which is staged elsewhere."""

import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from defer_tools_cli.editing.diff import diff_file, diff_files
from defer_tools_cli.system.blobs import Content, Files, save_files
from defer_tools_cli.system.files import flush_to_disk


class Step:
    """One step of a change, which alters `path`. With `is_backed_up`, what it replaces is kept."""

    def __init__(self, path: str, is_backed_up: bool = False) -> None:
        self.path, self.is_backed_up = path, is_backed_up

    def stage(self, staged: Path, root: Path) -> Path:
        """Prepare the new content, normally in `staged`, and return where it is. A removal stages nothing."""
        return staged

    def executable_bits(self) -> dict[str, bool]:
        """The files whose executable bit this step changes, each with its new state."""
        return {}

    def expects(self, found: Path) -> bool:
        """Whether `found` is what the plan saw at `path`, which for most steps is nothing."""
        return not os.path.lexists(found)

    def diff(self) -> Iterator[str]:
        return iter(())


class WriteFile(Step):
    """Writes one file. `old` is what was read there, or None for a new file."""

    def __init__(self, path: str, old: Content | None, new: Content, is_backed_up: bool = False) -> None:
        super().__init__(path, is_backed_up)
        self.old, self.new = old, new

    def stage(self, staged: Path, root: Path) -> Path:
        self.new.save(staged)
        if self.old and not self.old.is_link and not self.new.is_link:
            with suppress(FileNotFoundError):
                mode = (root / self.path).stat().st_mode & 0o777
                staged.chmod(_with_executable_bit(mode, self.new.executable))
        if self.old and not self.is_backed_up and not self.new.is_link:
            # The old content is about to go, so the new must be on disk first.
            flush_to_disk(staged)
        return staged

    def executable_bits(self) -> dict[str, bool]:
        had_one = self.old is not None and self.old.executable
        return {} if had_one == self.new.executable else {self.path: self.new.executable}

    def expects(self, found: Path) -> bool:
        return self.old.is_still_at(found) if self.old else not os.path.lexists(found)

    def diff(self) -> Iterator[str]:
        return diff_file(self.path, self.old, self.new)


class CreateFolder(Step):
    """Creates a folder of `files`. With `shows_names_only`, its diff leaves out their content."""

    def __init__(self, path: str, files: Files, shows_names_only: bool) -> None:
        super().__init__(path)
        self.files, self.shows_names_only = files, shows_names_only

    def stage(self, staged: Path, root: Path) -> Path:
        save_files(self.files, staged)
        return staged

    def executable_bits(self) -> dict[str, bool]:
        return {f"{self.path}/{name}": True for name, file in self.files.items() if file.executable}

    def diff(self) -> Iterator[str]:
        if self.shows_names_only:
            return (f"new file {self.path}/{name}" for name in sorted(self.files))
        return diff_files(self.path, {}, self.files)


class Remove(Step):
    """Moves a file or folder to the backup. `old` is the file that was read there, if one was."""

    def __init__(self, path: str, old: Content | None = None) -> None:
        super().__init__(path, is_backed_up=True)
        self.old = old

    def expects(self, found: Path) -> bool:
        return self.old is None or self.old.is_still_at(found)

    def diff(self) -> Iterator[str]:
        return diff_file(self.path, self.old, None) if self.old else iter([f"move {self.path}/ to a backup"])


class AddAlias(Step):
    """Adds a symlink to a sibling folder that is about to move here, so that both names work meanwhile."""

    def __init__(self, path: str, sibling: str) -> None:
        super().__init__(path)
        self.sibling = sibling

    def stage(self, staged: Path, root: Path) -> Path:
        # Where there are no symlinks, the new name just works a moment later.
        with suppress(OSError):
            staged.symlink_to(posixpath.basename(self.sibling), target_is_directory=True)
        return staged


class MoveFolder(Step):
    """Brings the folder at `source` to `path`, and leaves the alias from there at `source`."""

    def __init__(self, path: str, source: str) -> None:
        super().__init__(path)
        self.source = source

    def stage(self, staged: Path, root: Path) -> Path:
        return root / self.source

    def expects(self, found: Path) -> bool:
        return os.path.islink(found) or not os.path.lexists(found)

    def diff(self) -> Iterator[str]:
        return iter([f"rename from {self.source}", f"rename to {self.path}"])


class RemoveAlias(Step):
    """Removes the symlink that `MoveFolder` left under the folder's old name."""

    def expects(self, found: Path) -> bool:
        return os.path.islink(found) or not os.path.lexists(found)


def _with_executable_bit(mode: int, executable: bool) -> int:
    if executable == bool(mode & stat.S_IXUSR):
        return mode
    # Whoever may read it may run it.
    return mode | (mode & 0o444) >> 2 if executable else mode & 0o666
