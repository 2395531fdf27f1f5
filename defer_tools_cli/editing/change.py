"""A planned edit of several files, which can be shown as a diff or applied as one."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import decode, encode, is_within


@dataclass(frozen=True)
class Step:
    """What `path` becomes: a file, a new folder, a copy of the folder at another path, or nothing."""

    path: str
    content: Blob | Files | str | None


@dataclass
class Change:
    """Steps run in order, so a plan puts files in place before anything refers to them."""

    root: Path
    steps: list[Step] = field(default_factory=list)
    # Folders to keep a backup of.
    saved_folders: list[str] = field(default_factory=list)
    # Runs with all files in place; if it fails they are put back.
    finish: Callable[[], None] | None = None

    def write(self, path: str, text: str, executable: bool = False, like: str | None = None) -> None:
        """Set the text of the real file behind `path`, keeping its run bit, or that of `like`."""
        real = self.real_path(path)
        model = self.root / (like or real)
        old = Blob.read(model) if model.is_file() else None
        new = Blob(encode(text), executable or bool(old and old.executable))
        if like or new != old:
            self.steps.append(Step(real, new))

    def put(self, path: str, content: Blob | Files | str | None) -> None:
        """Replace `path` itself, even if it is a link."""
        folder, _, name = path.rpartition("/")
        self.steps.append(Step(f"{self.real_path(folder)}/{name}".removeprefix("./"), content))

    def real_path(self, path: str) -> str:
        real = os.path.realpath(self.root / path)
        if not is_within(real, str(self.root)):
            raise DtmError(
                f"{path} leads to {real}, outside the marketplace, where dtm does not write.",
                "Replace the link with what it points to.",
            )
        return Path(real).relative_to(self.root).as_posix()

    def diff(self) -> Iterator[str]:
        copies: dict[str, str] = {}
        for step in self.steps:
            if isinstance(step.content, str):
                copies[step.path] = step.content
                yield from (f"rename from {step.content}", f"rename to {step.path}")
            elif isinstance(step.content, dict):
                for name, blob in sorted(step.content.items()):
                    yield from _diff(f"{step.path}/{name}", None, blob)
            elif step.path not in copies.values():
                yield from self._diff_in_place(step.path, step.content, copies)

    def _diff_in_place(self, path: str, new: Blob | None, copies: dict[str, str]) -> Iterator[str]:
        now = self.root / path
        for copy, original in copies.items():
            if path.startswith(f"{copy}/"):
                now = self.root / (original + path.removeprefix(copy))
        if now.is_symlink() or now.is_file():
            yield from _diff(path, Blob.read(now), new)
        elif new:
            yield from _diff(path, None, new)
        else:
            yield f"move {path}/ to a backup"


def _diff(path: str, old: Blob | None, new: Blob | None) -> Iterator[str]:
    from difflib import unified_diff

    if new and new.is_link:
        yield f"link {path} -> {decode(new.data)}"
        return
    if old and new and old.executable != new.executable:
        yield f"{'set' if new.executable else 'clear'} the run bit of {path}"
    before, after = (blob.data if blob else b"" for blob in (old, new))
    if b"\0" in before or b"\0" in after:
        yield f"binary file {path} differs"
        return
    lines = unified_diff(
        decode(before).splitlines(keepends=True),
        decode(after).splitlines(keepends=True),
        f"a/{path}" if old else "/dev/null",
        f"b/{path}" if new else "/dev/null",
    )
    yield from (line.rstrip("\r\n") for line in lines)
