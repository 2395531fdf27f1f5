"""The user's Claude Code configuration, read but never written."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code import device_policy
from defer_tools_cli.formats import jsontext
from defer_tools_cli.system.files import BOM, UnreadableError, read_text
from defer_tools_cli.system.host import HOST
from defer_tools_cli.vcs.repository import main_checkout_of

SCOPES = ("user", "project", "local")
_LOCAL_NAME = "settings.local.json"
# These say how managed sources combine. A source that has nothing else sets no policy.
_COMBINING_KEYS = {"managedSourcesBehavior", "wslInheritsWindowsSettings"}
MANAGED_FOLDER = Path(
    {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}.get(
        HOST.platform, "/etc/claude-code"
    )
)


@dataclass(frozen=True)
class SettingsFile:
    """One source of settings. If it is unreadable, `fault` says why and `values` is empty.

    `text` is None unless it exists and was read.
    """

    scope: str
    path: Path
    values: dict[str, Any]
    fault: str = ""
    text: str | None = None

    def table(self, key: str) -> dict[str, Any]:
        value = self.values.get(key)
        return value if isinstance(value, dict) else {}

    def strings(self, key: str) -> list[str]:
        value = self.values.get(key)
        return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []

    @property
    def variables(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.table("env").items()}


def config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def managed_files() -> list[SettingsFile]:
    """The managed settings of this machine that apply. Later ones override earlier ones.

    The highest source that sets a policy wins. Unless it asks for a merge, the others add only their `env`.
    """
    sources = windows = _inherited_from_windows()
    if not any(map(_sets_policy, windows)):
        policies = _policies(device_policy.policy_places(HOST))
        sources = [_managed_in(MANAGED_FOLDER), *([policy] for policy in policies)]
    # The user can set their own registry key, so it counts only where no administrator has set anything.
    *lower, highest = list(filter(_sets_policy, sources)) or [_users_policy(is_inherited=bool(windows))]
    below = [file for source in lower for file in source]
    if not any(file.values.get("managedSourcesBehavior") == "merge" for file in highest):
        below = [replace(file, values={"env": file.table("env")}) for file in below]
    return below + highest


def every_managed_file() -> list[SettingsFile]:
    """All that an administrator may have set, whether it applies or not."""
    windows = _inherited_from_windows()
    files = _users_policy(is_inherited=bool(windows)) + _managed_in(MANAGED_FOLDER)
    files += _policies(device_policy.policy_places(HOST))
    return [*files, *(file for source in windows for file in source), managed_servers(), server_managed()]


def server_managed() -> SettingsFile:
    """Claude Code's cached copy of the settings that come with the user's account."""
    return read_file("managed", config_folder() / "remote-settings.json")


def managed_servers() -> SettingsFile:
    return read_file("managed", MANAGED_FOLDER / "managed-mcp.json")


def settings_files() -> list[SettingsFile]:
    """The settings that apply in the current folder. Later ones override earlier ones."""
    user, project = scope_path("user"), scope_path("project")
    places = [("user", user)]
    if HOST.real_path(project) != HOST.real_path(user):
        places.append(("project", project))
    # Claude Code still reads the current folder's file, under the repository's.
    places += [
        ("local", path) for path in dict.fromkeys([project.with_name(_LOCAL_NAME), scope_path("local")])
    ]
    return _read(places) + managed_files()


def scope_path(scope: str) -> Path:
    """The settings file that Claude Code writes for `scope`, in the current folder."""
    if scope == "user":
        return config_folder() / "settings.json"
    if scope == "project":
        return Path.cwd() / ".claude" / "settings.json"
    top = main_checkout_of(Path.cwd())
    is_shared = (
        top and top != HOST.real_path(Path.home()) and HOST.is_owned(top, top / ".git", top / ".claude")
    )
    return (top if top and is_shared else Path.cwd()) / ".claude" / _LOCAL_NAME


def merged(wider: Any, narrower: Any) -> Any:
    """Two settings merged as Claude Code does it: objects key by key, lists joined, and else the narrower."""
    if isinstance(wider, dict) and isinstance(narrower, dict):
        return wider | {key: merged(wider.get(key), value) for key, value in narrower.items()}
    return wider + narrower if isinstance(wider, list) and isinstance(narrower, list) else narrower


def project_servers(folder: Path) -> SettingsFile:
    return read_file("project", folder / ".mcp.json")


def global_state() -> SettingsFile:
    """.claude.json, which has the user's MCP servers among much else."""
    path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
    return read_file("user", path)


def global_variables() -> list[SettingsFile]:
    """The `env` block of .claude.json, the only part of it that acts as a setting."""
    state = global_state()
    return [SettingsFile("user", state.path, {"env": state.table("env")})]


def effective_variables(files: list[SettingsFile] | None = None) -> dict[str, str]:
    """As Claude Code has them in the current folder. `files` are its settings, if they are already read."""
    files = files or global_variables() + settings_files()
    return dict(os.environ) | {name: value for file in files for name, value in file.variables.items()}


def transcripts_folder(project: Path) -> Path:
    return config_folder() / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(project))


def disabling_scope(plugin_id: str) -> str | None:
    """The scope whose settings disable a plugin, or None if it is enabled or not mentioned."""
    deciding = [file for file in settings_files() if plugin_id in file.table("enabledPlugins")]
    return deciding[-1].scope if deciding and not deciding[-1].table("enabledPlugins")[plugin_id] else None


def read_file(scope: str, path: Path) -> SettingsFile:
    """Read one JSON object from a file, without raising. Its values are empty if it does not exist."""
    return next(iter(_read([(scope, path)])), SettingsFile(scope, path, {}))


def enabled_plugins() -> dict[str, str]:
    """Each enabled `plugin@marketplace` with the scope that enables it. Of two copies, the first loads."""
    states: dict[str, str] = {}
    for file in settings_files():
        states |= {name: file.scope if on else "" for name, on in file.table("enabledPlugins").items()}
    return {name: scope for name, scope in states.items() if scope}


def _managed_in(folder: Path) -> list[SettingsFile]:
    """The managed settings file in `folder`, and then its drop-ins."""
    files, drop_ins = _read([("managed", folder / "managed-settings.json")]), folder / "managed-settings.d"
    try:
        names = sorted(os.listdir(drop_ins))
    except (FileNotFoundError, NotADirectoryError):
        return files
    except OSError as error:
        return [*files, SettingsFile("managed", drop_ins, {}, f"cannot be read ({error.strerror})")]
    return files + _read([("managed", drop_ins / name) for name in names if name.endswith(".json")])


def _policies(places: list[Path]) -> list[SettingsFile]:
    return _read([("managed", place) for place in places], device_policy.read_policy)


def _sets_policy(source: list[SettingsFile]) -> bool:
    return any(file.fault or file.values.keys() - _COMBINING_KEYS for file in source)


def _users_policy(is_inherited: bool) -> list[SettingsFile]:
    if is_inherited:
        return _read([("managed", device_policy.USER_KEY)], device_policy.read_registry_from_wsl)
    return _policies([device_policy.USER_KEY] if HOST.is_windows else [])


def _inherited_from_windows() -> list[list[SettingsFile]]:
    """On WSL, Windows' files and then its registry, if they say that they apply or cannot be read."""
    if HOST.platform != "linux":
        return []
    files = _managed_in(device_policy.WSL_DRIVE / "Program Files/ClaudeCode")
    registry = _read([("managed", device_policy.MACHINE_KEY)], device_policy.read_registry_from_wsl)
    may_apply = any(file.fault or file.values.get("wslInheritsWindowsSettings") for file in files + registry)
    return [files, registry] if may_apply else []


def _text_if_any(path: Path) -> str | None:
    try:
        return read_text(path)
    except UnreadableError as error:
        # A file in a folder that may not be entered is not known to be absent.
        if isinstance(error.__cause__, FileNotFoundError | NotADirectoryError):
            return None
        raise


def _read(
    places: list[tuple[str, Path]], read: Callable[[Path], str | None] = _text_if_any
) -> list[SettingsFile]:
    """Read the settings at each (scope, path) that exists."""
    files = []
    for scope, path in places:
        try:
            if (text := read(path)) is not None:
                values = jsontext.parse(text.removeprefix(BOM).strip() or "{}", str(path))
                if not isinstance(values, dict):
                    raise UnreadableError(str(path), "is not a JSON object")
                files.append(SettingsFile(scope, path, values, text=text))
        except UnreadableError as error:
            files.append(SettingsFile(scope, path, {}, error.reason))
    return files
