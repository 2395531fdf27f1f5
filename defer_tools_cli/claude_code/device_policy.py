"""Managed settings that are not JSON files: macOS preferences and the Windows registry, as device managers set them."""

import getpass
import json
import plistlib
from importlib import import_module
from pathlib import Path
from xml.parsers.expat import ExpatError

from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.system.host import Host

PREFERENCES_FOLDER = Path("/Library/Managed Preferences")
_PREFERENCES = "com.anthropic.claudecode.plist"
_REGISTRY_KEY = r"SOFTWARE\Policies\ClaudeCode"


def policy_places(host: Host) -> list[Path]:
    """The preference files or registry keys that an administrator sets. Later ones override earlier ones."""
    if host.is_macos:
        return [PREFERENCES_FOLDER / _PREFERENCES, PREFERENCES_FOLDER / getpass.getuser() / _PREFERENCES]
    return [Path(f"HKEY_LOCAL_MACHINE\\{_REGISTRY_KEY}")] if host.is_windows else []


def own_policy_places(host: Host) -> list[Path]:
    """The registry keys that the user can set, which every other managed source overrides."""
    return [Path(f"HKEY_CURRENT_USER\\{_REGISTRY_KEY}")] if host.is_windows else []


def read_policy(place: Path) -> str | None:
    """The settings in a preference file or registry key, as JSON text. None if it does not exist."""
    try:
        return _read_preferences(place) if place.name == _PREFERENCES else _read_registry(place)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UnreadableError(str(place), f"cannot be read ({error.strerror})") from error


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
