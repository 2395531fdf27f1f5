"""Undoing `install`. The lists, and the marketplace's folder, stay."""

import json
import tempfile
import time
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

from defer_tools_cli.claude_code import records, settings
from defer_tools_cli.claude_code.claude import Claude, as_typed
from defer_tools_cli.deferral.mod import MOD_NAME, require_mod_name
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.installed import enabled_plugins_here
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.setup import registration
from defer_tools_cli.system import userdirs
from defer_tools_cli.system.host import HOST
from defer_tools_cli.validation.findings import Finding


def uninstall_commands(marketplace: Marketplace, names: Sequence[str], scope: str) -> list[list[str]]:
    """The arguments of each `claude plugin` call that `uninstall` makes: none if nothing is installed."""
    if (
        registration.name_is_taken_by(marketplace)
        and locate.real(records.stored_at(marketplace.name) or "/") != marketplace.root
    ):
        raise DtmError(
            f"Claude Code's marketplace {marketplace.name} is not this folder. Nothing was changed.",
            "Run `dtm doctor`.",
        )
    installs = [
        (plugin_id, record)
        for plugin_id in records.installed_records()
        if plugin_id.endswith(f"@{marketplace.name}")
        for record in records.installations(plugin_id)
    ]
    installed = {plugin_id.rpartition("@")[0] for plugin_id, _ in installs}
    wanted = {
        name if name in installed else marketplace.plugin(name).name
        for name in names or [require_mod_name(marketplace)]
    }
    leaving = [
        plugin_id
        for plugin_id, record in installs
        if wanted & {(name := plugin_id.rpartition("@")[0]), marketplace.current_name(name)}
        and record.get("scope") == scope
        and (scope == "user" or records.is_for_current_folder(record))
    ]
    commands = [["uninstall", plugin_id, "--scope", scope, "--keep-data"] for plugin_id in leaving]
    enabled = {
        marketplace.current_name(plugin_id.rpartition("@")[0])
        for plugin_id, is_on in _settings_of(scope).table("enabledPlugins").items()
        if is_on and plugin_id.endswith(f"@{marketplace.name}")
    }
    staying = (enabled & marketplace.by_name.keys()) - set(map(marketplace.current_name, wanted))
    # Removing a marketplace uninstalls all its plugins, so it is removed only with the last of them.
    # That may have gone already, in a run that was interrupted.
    if (
        len(leaving) == len(installs)
        and not staying
        and records.registered_source(marketplace.name) == marketplace.root
        and marketplace.name in _settings_of(scope).table("extraKnownMarketplaces")
        and not _in_the_way(marketplace, scope)
    ):
        commands.append(["marketplace", "remove", marketplace.name, "--scope", scope])
    return commands


def uninstall(marketplace: Marketplace, names: Sequence[str], scope: str) -> list[Finding]:
    commands = uninstall_commands(marketplace, names, scope)
    checks = _back_up_options([command[1] for command in commands if command[0] == "uninstall"])
    for command in commands:
        if command[0] == "uninstall":
            Claude.find().plugin(*command)
            checks.append(Finding("plugin", "passed", f"Uninstalled {command[1]}."))
        else:
            checks.append(_unregister(marketplace, command, scope))
    if commands and (paths := _in_the_way(marketplace, scope)):
        message = f"{marketplace.name} stays registered: {paths[0]} names plugins of it."
        checks.append(Finding("marketplace", "passed", message))
    if not commands:
        checks.append(Finding("plugin", "passed", f"There was nothing to uninstall in the {scope} scope."))
    for left in (installed for name in names or [MOD_NAME] for installed in enabled_plugins_here(name)):
        fix = f"Run `{as_typed(['uninstall', left.id, '--scope', left.scope])}`."
        if left.marketplace_name == marketplace.name and left.scope in settings.SCOPES:
            fix = f"Run `{HOST.command_line(['dtm', 'uninstall', left.name, '--scope', left.scope])}`."
        checks.append(
            Finding("plugin", "warning", f"{left.id} is still enabled, in the {left.scope} scope.", fix)
        )
    return checks


def other_settings_naming(marketplace: Marketplace, scope: str) -> list[Path]:
    """The settings files of the other scopes here that name a plugin of the marketplace.

    Whatever its --scope, `claude plugin marketplace remove` takes those plugins out of them.
    """
    return [
        file.path
        for file in settings.settings_files()
        if file.scope not in (scope, "managed")
        and any(
            plugin_id.endswith(f"@{marketplace.name}")
            for plugin_id in [*file.table("enabledPlugins"), *file.table("pluginConfigs")]
        )
    ]


def _in_the_way(marketplace: Marketplace, scope: str) -> list[Path]:
    """The files that unregistering in `scope` would harm. In the user scope it runs outside any project."""
    return [] if scope == "user" else other_settings_naming(marketplace, scope)


def _unregister(marketplace: Marketplace, command: list[str], scope: str) -> Finding:
    claude = Claude.find()
    with tempfile.TemporaryDirectory() as no_project, chdir(no_project if scope == "user" else "."):
        claude.plugin(*command)
    if records.registered_source(marketplace.name):
        return Finding(
            "marketplace", "passed", f"{marketplace.name} stays registered: other settings declare it."
        )
    return Finding("marketplace", "passed", f"{marketplace.name} is no longer registered.")


def _settings_of(scope: str) -> settings.SettingsFile:
    return settings.read_file(scope, settings.scope_path(scope))


def _back_up_options(plugin_ids: list[str]) -> list[Finding]:
    """Save the plugins' `pluginConfigs`, which Claude Code drops with a plugin, and say where they are."""
    options = {}
    for file in settings.settings_files():
        if configs := {
            name: config for name, config in file.table("pluginConfigs").items() if name in plugin_ids
        }:
            options[str(file.path)] = configs
    if not options:
        return []
    folder = userdirs.data_folder() / "backups"
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, path = tempfile.mkstemp(".json", f"pluginConfigs-{time.strftime('%Y%m%d-%H%M%S')}-", folder)
    with open(descriptor, "w", encoding="ascii") as backup:
        json.dump({"format": 1, "pluginConfigs": options}, backup, indent=2)
    message = f"Claude Code drops an uninstalled plugin's options (pluginConfigs). They are saved in {path}"
    fix = "Copy them back if you install it again. Sensitive ones must be typed again."
    return [Finding("options", "warning", message, fix)]
