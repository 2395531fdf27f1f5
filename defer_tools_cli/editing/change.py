"""A planned edit of several files, which can be shown as a diff or applied as one."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from defer_tools_cli.editing.diff import hide_secrets
from defer_tools_cli.editing.steps import (
    AddAlias,
    CreateFolder,
    MoveFolder,
    Remove,
    RemoveAlias,
    Step,
    WriteFile,
)
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Blob, Files, content_at
from defer_tools_cli.system.files import encode, is_within


class Change:
    """The steps of one edit below `root`.

    They run in order, so a plan puts files in place before anything refers to them.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.steps: list[Step] = []
        # A diff of what changes for users although no file here has it, as when a pin moves.
        self.effects_elsewhere: list[str] = []
        # Runs with all files in place. If it fails they are put back, unless it has made a commit.
        self.finish: Callable[[], None] | None = None

    def write(self, path: str, text: str, was: str | None, executable: bool = False) -> None:
        """Set the text of the real file behind `path`. `was` is the text read there, or None if it is new."""
        real = self.real_path(path)
        found = content_at(self.root / real)
        had_executable_bit = found is not None and found.executable
        old = None if was is None else Blob(encode(was), had_executable_bit)
        new = Blob(encode(text), executable or had_executable_bit)
        if new != old:
            self.steps.append(WriteFile(real, old, new))

    def create_folder(self, path: str, files: Files, shows_names_only: bool = False) -> None:
        self.steps.append(CreateFolder(self.place_of(path), files, shows_names_only))

    def remove(self, path: str) -> None:
        """Remove `path` by moving it to the backup."""
        self.steps.append(Remove(self.place_of(path)))

    def move_folder(self, old: str, new: str) -> None:
        """Rename a folder after the steps so far, which may use either of its names."""
        old, new = self.place_of(old), self.place_of(new)
        self.steps = [AddAlias(new, old), *self.steps, MoveFolder(new, old), RemoveAlias(old)]

    def place_of(self, path: str) -> str:
        """`path` with the symlinks among its parent folders resolved, but not one at `path` itself."""
        folder, _, name = path.rpartition("/")
        return f"{self.real_path(folder)}/{name}".removeprefix("./")

    def real_path(self, path: str) -> str:
        """`path` with all symlinks resolved. Raises DtmError if that leads out of the root."""
        real = os.path.realpath(self.root / path)
        if not is_within(real, str(self.root)):
            raise DtmError(
                f"{path} leads to {real}, outside the marketplace, where dtm does not write.",
                "Replace the symlink with what it points to.",
            )
        return Path(real).relative_to(self.root).as_posix()

    def diff(self) -> Iterator[str]:
        """The lines of the whole change's diff, with secrets hidden."""
        parts = [*(step.diff() for step in self.steps), self.effects_elsewhere]
        return (line for lines in parts for line in hide_secrets(lines))
