"""The user's Claude Code configuration, read but never written."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from defer_tools_cli.formats import jsontext
from defer_tools_cli.system.files import UnreadableError, read_text

MANAGED_FOLDER = Path(
    {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}.get(
        sys.platform, "/etc/claude-code"
    )
)


@dataclass(frozen=True)
class SettingsFile:
    scope: str
    path: Path
    values: dict[str, Any]
    fault: str = ""

    def table(self, key: str) -> dict[str, Any]:
        value = self.values.get(key)
        return value if isinstance(value, dict) else {}

    @property
    def variables(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.table("env").items()}


def config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def managed_files() -> list[SettingsFile]:
    drop_ins = sorted((MANAGED_FOLDER / "managed-settings.d").glob("*.json"))
    return _read([("managed", path) for path in [MANAGED_FOLDER / "managed-settings.json", *drop_ins]])


def settings_files() -> list[SettingsFile]:
    """The settings that apply in the current folder; later ones override earlier ones."""
    user, project = config_folder() / "settings.json", Path.cwd() / ".claude" / "settings.json"
    places = [("user", user), ("project", project), ("local", project.with_name("settings.local.json"))]
    return _read([place for place in places if place != ("project", user)]) + managed_files()


def global_variables() -> list[SettingsFile]:
    """The `env` block of .claude.json, the only part of it that acts as a setting."""
    path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
    return [SettingsFile("user", path, {"env": file.table("env")}) for file in _read([("user", path)])]


def enabled_plugins() -> dict[str, str]:
    """Each enabled `plugin@marketplace` with the scope that enables it. Of two copies, the first loads."""
    states: dict[str, str] = {}
    for file in settings_files():
        states |= {name: file.scope if on else "" for name, on in file.table("enabledPlugins").items()}
    return {name: scope for name, scope in states.items() if scope}


def registered_source(marketplace: str) -> Path | str | None:
    """The folder or URL that Claude Code has under this marketplace name."""
    source = _registered(marketplace).get("source")
    if not isinstance(source, dict):
        return None
    if source.get("source") in ("directory", "file"):
        return Path(str(source.get("path")))
    return str(source.get("url") or source.get("repo") or source.get("source"))


def stored_at(marketplace: str) -> Path | None:
    """The folder that Claude Code reads a marketplace from: the registered one, or its own clone."""
    location = _registered(marketplace).get("installLocation")
    return Path(location) if isinstance(location, str) else None


def _registered(marketplace: str) -> dict[str, Any]:
    files = _read([("user", config_folder() / "plugins" / "known_marketplaces.json")])
    return files[0].table(marketplace) if files else {}


def _read(places: list[tuple[str, Path]]) -> list[SettingsFile]:
    files = []
    for scope, path in places:
        if not os.path.exists(path):
            continue
        try:
            values = jsontext.parse(read_text(path).strip() or "{}", str(path))
            files.append(SettingsFile(scope, path, values if isinstance(values, dict) else {}))
        except UnreadableError as error:
            files.append(SettingsFile(scope, path, {}, error.reason))
    return files
