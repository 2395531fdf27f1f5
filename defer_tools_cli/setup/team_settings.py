"""The settings that give a project, or a whole company, a marketplace and its plugins."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from defer_tools_cli.authoring.respelling import Respelling
from defer_tools_cli.claude_code import settings
from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.components.plugin import TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.addresses import (
    git_url,
    host_of,
    is_git_url,
    is_loopback,
    is_url,
    without_credentials,
)
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError, did_you_mean, near_miss
from defer_tools_cli.system.files import BOM, read_text
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.validation.findings import Finding
from defer_tools_cli.vcs.repository import remote_address, repository_of

_GITHUB = re.compile(r"(?:https://|ssh://git@|git@)github\.com[:/]([^/]+/[^/]+?)(?:\.git)?/?")
FIX_COMMAND = "dtm doctor --fix"
TEAMMATE_STEPS = (
    f"These settings install nothing by themselves. Each teammate runs `{FIX_COMMAND}` in the project, or:"
)
MarketplaceSource = dict[str, str]


def source_at(url: str, ref: str = "") -> MarketplaceSource:
    """The settings' `source` object for a git repository or an exported marketplace.json, less credentials."""
    url, at_ref = without_credentials(url), {"ref": ref} if ref else {}
    if url.endswith(".json") and is_url(url) and not ref:
        return {"source": "url", "url": url}
    if github := _GITHUB.fullmatch(git_url(url)):
        return {"source": "github", "repo": github[1], **at_ref}
    if not is_git_url(url) or url.startswith(("file:", "git:")) or url.endswith(".json"):
        raise DtmError(
            f"Claude Code cannot add a marketplace from {url}{' at a ref' if ref else ''}.",
            "Give --url with an https or ssh git address, or with the address of an exported marketplace.json.",
        )
    return {"source": "git", "url": url, **at_ref}


def address_of(source: MarketplaceSource) -> str:
    """What `claude plugin marketplace add` takes for a `source` object. Empty if it has no address."""
    if source.get("source") in ("directory", "file"):
        return str(locate.real(str(source.get("path"))))
    address = str(source.get("url") or source.get("repo") or "")
    return f"{address}#{source['ref']}" if source.get("ref") else address


def is_same_place(one: MarketplaceSource, other: MarketplaceSource) -> bool:
    """Whether two `source` objects differ at most in credentials, or in how they spell a GitHub repository."""

    def place(source: MarketplaceSource) -> tuple[str, str]:
        address, _, ref = without_credentials(address_of(source)).partition("#")
        github = _GITHUB.fullmatch(address)
        return github[1] if github else address, ref

    return place(one) == place(other)


def remote_url(marketplace: Marketplace) -> str:
    """The address of the marketplace's git remote: `origin`, or else the first."""
    address = remote_address(marketplace.root)
    if not address or repository_of(marketplace.root) != marketplace.root:
        cause = (
            "is not at the top of its repository, where Claude Code looks" if address else "has no git remote"
        )
        raise DtmError(f"The marketplace {cause}.", "Give the address at which users get it with --url.")
    return address


def team_settings(
    marketplace: str,
    source: MarketplaceSource,
    plugins: Iterable[str],
    is_managed: bool = False,
    auto_update: bool = False,
) -> dict[str, Any]:
    """The Claude Code settings that register the marketplace and enable `plugins`."""
    enabled = {f"{plugin}@{marketplace}": True for plugin in plugins}
    registered: dict[str, Any] = (
        {"source": source, "autoUpdate": True} if is_managed or auto_update else {"source": source}
    )
    values = {
        "extraKnownMarketplaces": {marketplace: registered},
        "enabledPlugins": enabled,
        "strictKnownMarketplaces": [source] if is_managed else [],
    }
    return {key: value for key, value in values.items() if value}


def teammate_commands(marketplace: str, source: MarketplaceSource, plugins: Iterable[str]) -> list[str]:
    """What each teammate must run in the project, since its settings alone install nothing."""
    calls = [["marketplace", "add", address_of(source)]]
    calls += [["install", f"{plugin}@{marketplace}", "--scope", "project"] for plugin in plugins]
    return list(map(as_typed, calls))


def warning_about(source: MarketplaceSource) -> str:
    """A warning if `source` is unlikely to work for a team, or "" if it looks right."""
    url = source.get("url", "")
    if is_loopback(host := host_of(url)):
        return f"{host} means each reader's own machine, so these settings will not work in a shared file."
    if source["source"] == "git" and url.startswith("http") and not url.rstrip("/").endswith(".git"):
        return f"{url} is treated as a git repository. For an export, give {url.rstrip('/')}/{TOP_LEVEL_CATALOG}."
    return ""


def plan_write(path: Path, values: dict[str, Any], commands: list[str]) -> Plan:
    """Plan merging `values` into a settings file, keeping its other keys and its formatting."""
    change = Change(path.parent)
    was = read_text(path) if path.exists() else None
    is_blank = not (was or "").removeprefix(BOM).strip()
    merged = {} if is_blank else JsonDocument(Tree(str(path.parent)), path.name).editable()
    for key, table in values.items():
        present = merged.setdefault(key, {})
        if not isinstance(present, dict):
            raise DtmError(f"In {path}, {key} is not an object. Nothing was changed.")
        for name, value in table.items():
            present[name] = (
                present[name] | value
                if isinstance(present.get(name), dict) and isinstance(value, dict)
                else value
            )
    change.write(path.name, jsonedit.dump(merged) if is_blank else jsonedit.rewrite(was or "", merged), was)
    done = f"Wrote {path}." if change.steps else f"{path} has these settings already."
    notes = [done, TEAMMATE_STEPS, *(f"  {command}" for command in commands)]
    return Plan(change, notes, data={"settings": values, "teammate_commands": commands})


def check_settings_file(marketplace: Marketplace, path: Path) -> list[Finding]:
    """Check the plugins that a settings file enables, and its permission rules for their components."""
    file = settings.read_file("project", path)
    if file.fault or not path.exists():
        raise DtmError(f"{path} {file.fault or 'does not exist'}.")
    checks = _check_plugins(marketplace, file) + _check_rules(marketplace, file)
    if_none = f"{path} enables no plugin of {marketplace.name}."
    return checks or [Finding("plugin", "warning", if_none, "Is it the right file?")]


def _check_plugins(marketplace: Marketplace, file: settings.SettingsFile) -> list[Finding]:
    """Check each of this marketplace's plugins that `file` names, even with a misspelt marketplace."""
    checks, others = [], file.table("extraKnownMarketplaces").keys() - {marketplace.name}
    for plugin_id in file.table("enabledPlugins"):
        name, _, source = plugin_id.partition("@")
        current = marketplace.current_name(name)
        may_be_misspelt = source not in others and (not source or near_miss(source, [marketplace.name]))
        if source == marketplace.name:
            checks.append(_check_listed(marketplace, name))
        elif may_be_misspelt and current in marketplace.by_name:
            message = f"{plugin_id} names no known marketplace."
            checks.append(Finding("plugin", "error", message, f"Write {current}@{marketplace.name}."))
    return checks


def _check_listed(marketplace: Marketplace, name: str) -> Finding:
    plugin_id, current = f"{name}@{marketplace.name}", marketplace.current_name(name)
    if current is None:
        return Finding("plugin", "error", f"{plugin_id} was removed.", "Remove it.")
    if current not in marketplace.by_name:
        fix = did_you_mean(name, marketplace.by_name, "Remove it.")
        return Finding("plugin", "error", f"{plugin_id} is not in the marketplace.", fix)
    if current != name:
        message = f"{plugin_id} was renamed to, or replaced by, {current}."
        return Finding("plugin", "error", message, f"Write {current}@{marketplace.name}.")
    return Finding("plugin", "passed", f"{plugin_id} is in the marketplace.")


def _check_rules(marketplace: Marketplace, file: settings.SettingsFile) -> list[Finding]:
    """One check for each rule of `file` that has only an old spelling. It fails if a restriction is lost."""
    enabled = _enabled_with(marketplace, file)
    former_names: dict[str | None, list[str]] = {}
    for name in marketplace.renames:
        former_names.setdefault(marketplace.current_name(name), []).append(name)
    checks = []
    for plugin in marketplace.plugins:
        for old in ["", *former_names.get(plugin.name, [])]:
            checks += _check_spelling(file, plugin, old, is_enabled=plugin.name in enabled)
    return checks


def _check_spelling(file: settings.SettingsFile, plugin: Plugin, old: str, is_enabled: bool) -> list[Finding]:
    respelling, checks = Respelling(plugin, old, new=plugin.declared("name")), []
    for rule in respelling.stale_rules([file]):
        still_applies = respelling.still_applies(rule)
        if still_applies:
            effect = f"applies to {plugin.name}'s skill only while its frontmatter has that name"
        else:
            effect = f"does not apply to the plugin {plugin.name}"
        # Without the plugin, a name with no prefix may well be meant for something else.
        is_meant = is_enabled or bool(old)
        is_lost = is_meant and rule.listed_in != "allow" and not still_applies
        condition = "Add" if is_meant else f"If {plugin.name} is used here, add"
        checks.append(
            Finding(
                rule="permission",
                severity="error" if is_lost else "warning",
                message=f"The {rule.listed_in} rule {rule.old} {effect}.",
                fix=f'{condition} "{rule.new}" to permissions.{rule.listed_in}.',
            )
        )
    return checks


def _enabled_with(marketplace: Marketplace, file: settings.SettingsFile) -> set[str | None]:
    """The marketplace's plugins that are enabled by `file`, by the settings beside it or by the user's."""
    beside = [file.path.with_name(name) for name in ("settings.json", "settings.local.json")]
    others = [settings.read_file("project", path) for path in [settings.scope_path("user"), *beside]]
    return {
        marketplace.current_name(plugin_id.partition("@")[0])
        for source in [file, *others]
        for plugin_id, is_on in source.table("enabledPlugins").items()
        if is_on and plugin_id.partition("@")[2] == marketplace.name
    }
