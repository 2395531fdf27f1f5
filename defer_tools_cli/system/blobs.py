"""The content of files, apart from where they are written."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Blob:
    """A file's content, or a link's target."""

    data: bytes
    executable: bool = False
    is_link: bool = False

    @classmethod
    def read(cls, path: str | Path) -> "Blob":
        if os.path.islink(path):
            return cls(os.fsencode(os.readlink(path)), is_link=True)
        return cls(Path(path).read_bytes(), executable=bool(os.stat(path).st_mode & 0o100))

    def save(self, path: Path) -> None:
        """Write a file that does not exist yet."""
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.is_link:
            path.symlink_to(os.fsdecode(self.data))
            return
        mode = 0o777 if self.executable else 0o666
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(self.data)


Files = dict[str, Blob]


def save_files(files: Files, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, blob in files.items():
        blob.save(folder / name)
