"""What the settings ask for, compared with what Claude Code has. Reads files, and runs no `claude`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code import records, settings
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import with_dependencies
from defer_tools_cli.marketplace.installed import stored_catalog
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.setup import blockers
from defer_tools_cli.setup.team_settings import FIX_COMMAND, address_of, is_same_place
from defer_tools_cli.validation.findings import Finding
from defer_tools_cli.vcs import git

_NOT_MARKETPLACES = ("builtin", "inline", "skills-dir", "synced")
_PROJECT_SCOPES = ("project", "local")


@dataclass(frozen=True)
class Wanted:
    """A marketplace that the settings ask for, with the scope that enables each of its `plugins`.

    `declared` is its source object in the settings, and `registered` is Claude Code's. Either may be empty.
    """

    name: str
    declared: dict[str, Any]
    registered: dict[str, Any]
    plugins: dict[str, str]

    @property
    def catalog(self) -> Marketplace | None:
        """As Claude Code last fetched it."""
        return stored_catalog(records.stored_at(self.name))

    @property
    def source(self) -> dict[str, Any]:
        # Claude Code keeps one source for a name, and lets only a folder replace a folder.
        has_moved = "path" in self.registered and "path" in self.declared and not self.catalog
        return self.declared if has_moved else self.registered or self.declared

    @property
    def is_folder(self) -> bool:
        return self.source.get("source") in ("directory", "file")


def wanted_marketplaces() -> list[Wanted]:
    """Those that the project declares, and those of the plugins that are enabled in the current folder."""
    declared: dict[str, Any] = {}
    plugins: dict[str, dict[str, str]] = {}
    for file in settings.settings_files():
        for name, entry in file.table("extraKnownMarketplaces").items():
            if isinstance(entry, dict) and isinstance(entry.get("source"), dict):
                declared[name] = entry["source"]
            if file.scope == "project":
                plugins.setdefault(name, {})
    for plugin_id, scope in settings.enabled_plugins().items():
        plugin, _, name = plugin_id.rpartition("@")
        if plugin and name not in _NOT_MARKETPLACES:
            plugins.setdefault(name, {})[plugin] = scope
    return [
        Wanted(name, declared.get(name, {}), records.source_object(name), enabled)
        for name, enabled in plugins.items()
    ]


def check_source(wanted: Wanted) -> Finding | None:
    """What is wrong with the marketplace's registration, if anything."""
    name, address = wanted.name, address_of(wanted.source)
    if rule := blockers.rule_against(wanted.source):
        return Finding("marketplace", "error", f"{rule} forbids {name}.", "Ask your administrator.")
    if wanted.catalog:
        if wanted.declared and not is_same_place(wanted.declared, wanted.registered):
            message = f"Claude Code takes {name} from {address}, not from {address_of(wanted.declared)}."
            remove = f"`claude plugin marketplace remove {name}` outside the project"
            fix = f"To switch, run {remove}, which deletes its plugins' data. Then run `{FIX_COMMAND}`."
            return Finding("marketplace", "warning", message, fix)
        return None
    if not address:
        message = (
            f"The settings enable {', '.join(wanted.plugins)} from {name}, and do not say where that is."
        )
        return Finding("marketplace", "error", message, "Run `claude plugin marketplace add ADDRESS`.")
    if wanted.is_folder and not Path(address).exists():
        message = f"{name} is at {address}, which has moved or is gone."
        return Finding("marketplace", "error", message, "Run `dtm install` in its new folder.")
    missing = "".join(f" {plugin}@{name} is not installed." for plugin in wanted.plugins)
    return _fixable("marketplace", f"{name} is not registered with Claude Code.{missing}", *refresh(wanted))


def refresh(wanted: Wanted) -> list[str]:
    """The `claude plugin` command that registers the marketplace, or else fetches its catalog again."""
    if wanted.source == wanted.registered:
        return ["marketplace", "update", wanted.name]
    return ["marketplace", "add", address_of(wanted.source), "--scope", "local"]


def version_in(catalog: Marketplace, plugin: Plugin) -> str:
    """The version that Claude Code would install. Empty if only fetching the plugin would tell."""
    if remote := remote_of(plugin):
        return plugin.version if remote.type == "archive" else ""
    return plugin.version or (git.ask("rev-parse", "HEAD", cwd=catalog.root) or "")[:12]


def compare(
    wanted: Wanted, catalog: Marketplace, version_of: Callable[[Marketplace, Plugin], str] = version_in
) -> list[Finding]:
    """A finding for each enabled plugin that is not simply installed at the version that `catalog` offers."""
    found, seen = [], set()
    for name, scope in wanted.plugins.items():
        plugin_id, current = f"{name}@{wanted.name}", catalog.current_name(name)
        remove = f"Remove it from enabledPlugins in the {scope} settings."
        if current is None:
            about = [Finding("plugin", "warning", f"{plugin_id} was removed from the marketplace.", remove)]
        elif current not in catalog.by_name:
            message = f"{plugin_id} is not in the catalog, as last fetched."
            about = [Finding("plugin", "error", message, f"Run `{FIX_COMMAND}`. If that stays: {remove}")]
        elif scope != "managed" and (declined := _declined(wanted, catalog, current)):
            about = [Finding("plugin", "passed", f"{plugin_id} is left alone: you turned {declined} off.")]
        else:
            about = []
            if current != name:
                message = f"{plugin_id} was renamed to {current}. Claude Code will write that in the {scope} settings."
                about.append(Finding("plugin", "passed", message))
            if current not in seen:
                about += _check_installed(wanted, catalog, current, scope, version_of)
                about += _check_shadowed(f"{current}@{wanted.name}", scope)
            seen.add(current)
        found += [replace(finding, plugin=current or name) for finding in about]
    return found


def _check_installed(
    wanted: Wanted,
    catalog: Marketplace,
    name: str,
    scope: str,
    version_of: Callable[[Marketplace, Plugin], str],
) -> list[Finding]:
    plugin_id = f"{name}@{wanted.name}"
    # A plugin in a folder is read in place, and so is never behind.
    is_in_place = wanted.is_folder and catalog.by_name[name].folder is not None
    installs = [
        record
        for record in records.installations(plugin_id)
        if records.applies_here(record) and (is_in_place or Path(str(record.get("installPath"))).is_dir())
    ]
    if not installs:
        target = "local" if scope in _PROJECT_SCOPES else "user"
        message = f"{plugin_id} is enabled by the {scope} settings, and is not installed."
        missing = _fixable("plugin", message, "install", plugin_id, "--scope", target)
        # Claude Code loads it all the same, as after a rename, which drops the record.
        loads = is_in_place and scope != "project"
        return [replace(missing, severity="warning") if loads else missing]
    offered = "" if is_in_place else version_of(catalog, catalog.by_name[name])
    behind = []
    for record in installs:
        if offered and record.get("version") != offered:
            message = f"{plugin_id} is at {record.get('version')}, and the marketplace has {offered}."
            behind.append(_fixable("plugin", message, "update", plugin_id, "--scope", record["scope"]))
    return behind


def _check_shadowed(plugin_id: str, scope: str) -> list[Finding]:
    """A failure for each copy of the mod that the user has everywhere, and that displaces the project's."""
    if plugin_id.partition("@")[0] != MOD_NAME or scope not in _PROJECT_SCOPES:
        return []
    return [
        _fixable(
            "copy", f"{other} takes the place of {plugin_id} here.", "disable", other, "--scope", "local"
        )
        for other, other_scope in settings.enabled_plugins().items()
        if other.partition("@")[0] == MOD_NAME and other_scope == "user"
    ]


def _declined(wanted: Wanted, catalog: Marketplace, name: str) -> str | None:
    """The plugin, or a dependency that installing it would enable, to which the user has said `false`."""
    for member in with_dependencies(catalog, catalog.by_name[name]):
        ids = _ids_of(wanted, catalog, member.name)
        choices = [
            is_on
            for file in settings.settings_files()
            for plugin_id, is_on in file.table("enabledPlugins").items()
            if plugin_id in ids and (file.scope != "project" or not is_on)
        ]
        if choices and not choices[-1]:
            return member.name
    return None


def _ids_of(wanted: Wanted, catalog: Marketplace, name: str) -> list[str]:
    """A plugin's id, and those of the plugins that it succeeds."""
    former = [old for old in catalog.renames if catalog.current_name(old) == name]
    return [f"{each}@{wanted.name}" for each in (name, *former)]


def _fixable(rule: str, message: str, *command: str) -> Finding:
    return Finding(rule, "error", message, f"Run `{FIX_COMMAND}`.", command=command)
