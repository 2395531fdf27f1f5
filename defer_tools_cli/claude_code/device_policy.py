"""Managed settings that are not JSON files: macOS preferences and the Windows registry, as device managers set them."""

import getpass
import json
import os
import plistlib
import re
import subprocess
from functools import cache
from importlib import import_module
from pathlib import Path
from xml.parsers.expat import ExpatError

from defer_tools_cli.system.files import UnreadableError, decode
from defer_tools_cli.system.host import Host
from defer_tools_cli.system.processes import run_program

PREFERENCES_FOLDER = Path("/Library/Managed Preferences")
_PREFERENCES = "com.anthropic.claudecode.plist"
MACHINE_KEY = Path(r"HKEY_LOCAL_MACHINE\SOFTWARE\Policies\ClaudeCode")
USER_KEY = Path(r"HKEY_CURRENT_USER\SOFTWARE\Policies\ClaudeCode")
# Claude Code looks here, wherever WSL mounts the drive.
WSL_DRIVE = Path("/mnt/c")
_SHORT_HIVES = {"HKEY_LOCAL_MACHINE": "HKLM", "HKEY_CURRENT_USER": "HKCU"}
_QUERY_SECONDS = 10


def policy_places(host: Host) -> list[Path]:
    """The preference files or registry keys that an administrator sets. Later ones override earlier ones."""
    if host.is_macos:
        return [PREFERENCES_FOLDER / _PREFERENCES, PREFERENCES_FOLDER / getpass.getuser() / _PREFERENCES]
    return [MACHINE_KEY] if host.is_windows else []


def read_policy(place: Path) -> str | None:
    """The settings in a preference file or registry key, as JSON text. None if it does not exist."""
    try:
        return _read_preferences(place) if place.name == _PREFERENCES else _read_registry(place)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UnreadableError(str(place), f"cannot be read ({error.strerror})") from error


def read_registry_from_wsl(place: Path) -> str | None:
    """Like `read_policy`, through Windows' reg.exe. None on a Linux that has no Windows beside it."""
    program = WSL_DRIVE / "Windows/System32/reg.exe"
    if not os.path.exists(program):
        return None
    hive, _, path = str(place).partition("\\")
    key = f"{_SHORT_HIVES[hive]}\\{path}"
    has_value, answer = _query(program, key, "/v", "Settings")
    if has_value and (value := re.search(r"^\s+Settings\s+REG_\w+(.*)", answer, re.I | re.M | re.S)):
        return value[1]
    if "unable to find" in answer:
        return None
    # Every failure has the same exit code. In another language, only the parent can show that the key is absent.
    is_listed, siblings = _query(program, key.rpartition("\\")[0])
    if is_listed and path.lower() not in siblings.lower():
        return None
    raise UnreadableError(str(place), f"cannot be read with {program}")


@cache
def _query(program: Path, *arguments: str) -> tuple[bool, str]:
    """Whether `reg.exe query` succeeded, and what it printed."""
    try:
        done = run_program([str(program), "query", *arguments], _QUERY_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False, ""
    return (False, decode(done.stderr)) if done.returncode else (True, decode(done.stdout))


def _read_preferences(path: Path) -> str:
    try:
        return json.dumps(plistlib.loads(path.read_bytes()), default=str)
    except (ValueError, ExpatError) as error:
        raise UnreadableError(str(path), "is not a valid property list") from error


def _read_registry(place: Path) -> str:
    winreg = import_module("winreg")
    hive, _, key = str(place).partition("\\")
    with winreg.OpenKey(getattr(winreg, hive), key) as opened:
        return str(winreg.QueryValueEx(opened, "Settings")[0])
