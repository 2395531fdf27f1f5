"""What differs between Linux, macOS and Windows. Tests make a `Host` for each, wherever they run."""

import ntpath
import os
import posixpath
import re
import shlex
import sys
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

# Without these, Windows starts no program, and Claude Code finds no Git Bash.
_WINDOWS_VARIABLES = (
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT"),
    *("PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMDATA", "CLAUDE_CODE_GIT_BASH_PATH"),
)
_UNFIT_ON_WINDOWS = re.compile(
    r'(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?|.*[. ]|.*[<>:"|?*\\\x00-\x1f].*', re.IGNORECASE | re.DOTALL
)
_PLAIN_ON_WINDOWS = re.compile(r"[\w+=:./\\-][\w+=:./\\@~-]*")


class Host(NamedTuple):
    """An operating system and its conventions. `platform` is as in `sys.platform`."""

    platform: str

    @property
    def is_windows(self) -> bool:
        return self.platform == "win32"

    @property
    def is_macos(self) -> bool:
        return self.platform == "darwin"

    @property
    def has_executable_bits(self) -> bool:
        return not self.is_windows

    @property
    def can_fork(self) -> bool:
        # macOS has fork(), but its system libraries crash in the child.
        return self.platform == "linux"

    @property
    def python(self) -> str:
        """The command that starts Python."""
        # On Windows, `python3` opens the Microsoft Store.
        return "python" if self.is_windows else "python3"

    def allows_name(self, path: str) -> bool:
        """Whether every part of `path` is a valid file name on this system."""
        return not self.is_windows or not any(map(_UNFIT_ON_WINDOWS.fullmatch, path.split("/")))

    def quote(self, word: str) -> str:
        """Quote one word of a command that the user will paste into a shell."""
        if not self.is_windows:
            return shlex.quote(word)
        if re.search(r'["$`]', word):
            # PowerShell, the usual shell, would expand these between double quotes.
            return "'" + word.replace("'", "''") + "'"
        # Double quotes suit both cmd and PowerShell.
        return word if _PLAIN_ON_WINDOWS.fullmatch(word) else f'"{word}"'

    def command_line(self, words: Iterable[str]) -> str:
        return " ".join(map(self.quote, words))

    def path_from(self, start: str | Path, path: str | Path) -> str:
        """`path` relative to `start`, with forward slashes. It stays absolute if it is on another drive."""
        if not self.is_windows:
            return posixpath.relpath(path, start)
        try:
            return ntpath.relpath(path, start).replace("\\", "/")
        except ValueError:
            return str(path).replace("\\", "/")

    def find_program(self, name: str) -> str | None:
        """The absolute path of the program `name`, from PATH alone, or None if there is none.

        Windows and `shutil.which` try the current folder first, which may be a stranger's checkout.
        """
        folders = [folder for folder in os.get_exec_path() if folder]
        names = [name]
        if self.is_windows:
            folders = [folder.strip('"') for folder in folders]
            endings = (os.environ.get("PATHEXT") or ".com;.exe;.bat;.cmd").lower().split(";")
            endings = [ending for ending in endings if ending]
            if not name.lower().endswith(tuple(endings)):
                names = [name + ending for ending in endings]
        if os.path.dirname(name):
            folders = [os.curdir]
        for folder, file_name in product(folders, names):
            path = os.path.abspath(os.path.join(folder, file_name))
            if os.path.isfile(path) and (self.is_windows or os.access(path, os.X_OK)):
                return path
        return None

    def system_variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The variables of `environment` that every program needs, and that reveal nothing of the user."""
        names = ("PATH", *_WINDOWS_VARIABLES) if self.is_windows else ("PATH",)
        return {name: environment[name] for name in names if name in environment}

    def folder_variables(self, home: Path, temporary: Path) -> dict[str, Path]:
        """The environment variables that give a program another home and temporary folder."""
        folders = {"HOME": home, "USERPROFILE": home, "TMPDIR": temporary}
        if self.is_windows:
            folders |= {"TEMP": temporary, "TMP": temporary}
            folders |= {"APPDATA": home / "AppData/Roaming", "LOCALAPPDATA": home / "AppData/Local"}
        return folders

    def is_owned(self, *paths: Path) -> bool:
        """Whether the user owns each of `paths` that exists. Never on Windows, where Python cannot tell."""
        return not self.is_windows and all(
            path.stat().st_uid == os.getuid() for path in paths if path.exists()
        )

    def real_path(self, path: str | Path) -> Path:
        """`path` with symlinks resolved and spelt as on disk, so that == and prefixes can be trusted."""
        real = Path(os.path.realpath(path))
        # Windows corrects the letter case by itself, and on Linux there is nothing to correct.
        return spelt_as_on_disk(real) if self.is_macos and real.exists() else real


HOST = Host(sys.platform)
WINDOWS = Host("win32")


def spelt_as_on_disk(path: Path) -> Path:
    """`path` with the letter case and Unicode form that its folders list it under."""
    found = Path(path.anchor)
    for part in path.parts[1:]:
        names = os.listdir(found) if os.access(found, os.R_OK) else []
        folded = normalize("NFC", part).casefold()
        alike = (name for name in names if normalize("NFC", name).casefold() == folded)
        found /= part if part in names else next(alike, part)
    return found


@cache
def can_make_links() -> bool:
    """Whether this user can create symlinks."""
    # Windows allows it only in Developer Mode, or to an administrator.
    if not HOST.is_windows:
        return True
    with tempfile.TemporaryDirectory(prefix="dtm-") as folder:
        try:
            Path(folder, "link").symlink_to("target")
        except OSError:
            return False
        return Path(folder, "link").is_symlink()
