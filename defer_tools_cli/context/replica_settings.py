"""Which of the user's settings and variables a replica gets, and which it cannot reproduce."""

import os
import shlex
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code import settings
from defer_tools_cli.claude_code.scratch import steers_claude
from defer_tools_cli.claude_code.setting_effects import effect_of_key, effect_of_variable

_PROJECT_STATE = ("hasTrustDialogAccepted", "hasClaudeMdExternalIncludesApproved")


def carried_settings(scope: str, run_code: bool) -> dict[str, Any]:
    """The safe part of one scope's settings. Each scope stays apart, since Claude Code heeds some keys only in some."""
    values: dict[str, Any] = {}
    for file in settings.settings_files():
        if file.scope == scope:
            values = merged(values, _safe_part(file, run_code))
    if isinstance(values.get("pluginConfigs"), dict):
        # The replica loads every plugin from a folder, which gives it this id.
        configs = values["pluginConfigs"].items()
        values["pluginConfigs"] = {f"{name.partition('@')[0]}@inline": config for name, config in configs}
    _give_real_home(values.get("hooks"))
    return values


def carried_state(run_code: bool) -> dict[str, Any]:
    """The safe part of .claude.json: its variables, what the user approved for each project, and MCP servers."""
    state = settings.global_state()
    projects = {
        folder: {key: values[key] for key in _PROJECT_STATE if key in values}
        for folder, values in state.table("projects").items()
        if isinstance(values, dict)
    }
    servers = {name: _with_real_home(server) for name, server in settings.mcp_servers().items() if run_code}
    return {"env": _carried(state.variables), "projects": projects, "mcpServers": servers}


def carried_variables(run_code: bool) -> dict[str, str]:
    """The replica's environment. With `run_code`, it also has what the user's servers and hooks may need."""
    variables = _carried(dict(os.environ))
    if run_code:
        variables |= {
            name: value
            for name, value in settings.effective_variables().items()
            if not steers_claude(name) and effect_of_variable(name) != "carried"
        }
    if (Path.home() / ".gitconfig").is_file():
        variables["GIT_CONFIG_GLOBAL"] = str(Path.home() / ".gitconfig")
    return variables


def settings_not_reproduced() -> list[str]:
    """Each key and variable that is set, may shape a request, and is left out. Values are never shown."""
    files = [
        file for file in settings.global_variables() + settings.settings_files() if file.scope != "managed"
    ]
    left_out = [
        f"{key} in {file.path}" for file in files for key in file.values if effect_of_key(key) == "unknown"
    ]
    places = {str(file.path): list(file.variables) for file in files}
    # Most of a shell's variables are for other programs.
    places["the environment"] = [name for name in os.environ if name.startswith(("CLAUDE_", "ANTHROPIC_"))]
    left_out += [
        f"{name} in {place}"
        for place, names in places.items()
        for name in names
        if effect_of_variable(name) == "unknown"
    ]
    # They come with the account, which a probe lacks.
    if (from_server := settings.server_managed()).values:
        left_out.append(f"your organisation's settings in {from_server.path}")
    # The replica loads plugins from folders, which this shuts out although it may admit the user's own.
    return left_out + [
        f"allowManagedHooksOnly in {file.path}"
        for file in settings.managed_files()
        if file.values.get("allowManagedHooksOnly")
    ]


def merged(wider: Any, narrower: Any) -> Any:
    """Two settings merged as Claude Code does it: objects key by key, lists joined, and else the narrower."""
    if isinstance(wider, dict) and isinstance(narrower, dict):
        return wider | {key: merged(wider.get(key), value) for key, value in narrower.items()}
    return wider + narrower if isinstance(wider, list) and isinstance(narrower, list) else narrower


def _safe_part(file: settings.SettingsFile, run_code: bool) -> dict[str, Any]:
    allowed = ("carried", "code") if run_code else ("carried",)
    values = {key: value for key, value in file.values.items() if effect_of_key(key) in allowed}
    return values | {"env": _carried(file.variables)}


def _carried(variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if effect_of_variable(name) == "carried"}


def _with_real_home(server: dict[str, Any]) -> dict[str, Any]:
    """`server`, with the user's own home in its environment if it is a local program."""
    home = {"env": dict.fromkeys(("HOME", "USERPROFILE"), str(Path.home()))}
    return dict(merged(home, server)) if "command" in server else server


def _give_real_home(hooks: Any) -> None:
    """Make each shell hook export the user's own home, since such hooks name their scripts from ~."""
    if isinstance(hooks, dict) and isinstance(hooks.get("command"), str) and "args" not in hooks:
        # PowerShell fixes its ~ when it starts.
        if hooks.get("shell") != "powershell":
            home = shlex.quote(str(Path.home()))
            hooks["command"] = f"export HOME={home} USERPROFILE={home}\n{hooks['command']}"
    elif isinstance(hooks, dict | list):
        for inner in hooks.values() if isinstance(hooks, dict) else hooks:
            _give_real_home(inner)
