"""Settings and variables that turn mods or ToolSearch off. Their values are never shown."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.claude_code.setting_effects import PROVIDER_VARIABLE
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.setup.team_settings import MarketplaceSource, address_of, is_same_place
from defer_tools_cli.validation.findings import Finding

_MODS, _SEARCH = "turns mods off", "turns ToolSearch off"
# Whether each rule forbids the marketplaces that it lists, or all others.
_MARKETPLACE_RULES = {
    "strictKnownMarketplaces": False,
    "allowedMarketplaces": False,
    "blockedMarketplaces": True,
}


def _is_on(value: str) -> bool:
    return value in ("1", "true", "yes", "on")


_VARIABLES: dict[str, tuple[Callable[[str], object], str]] = {
    "ENABLE_TOOL_SEARCH": (re.compile(r"false|0|no|off|auto:[1-9][0-9]{2,}").fullmatch, _SEARCH),
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": (_is_on, _SEARCH),
    "CLAUDE_CODE_SAFE_MODE": (_is_on, _MODS),
    "CLAUDE_CODE_SIMPLE": (_is_on, _MODS),
}


def check_settings() -> list[Finding]:
    """A check for each setting or variable that turns mods or ToolSearch off, or one "passed" if none does."""
    files = settings.settings_files()
    found = [*_check_variables(files), *_check_settings_files(files), *check_readable()]
    return found or [Finding("settings", "passed", "No setting or variable turns mods or ToolSearch off.")]


def check_readable() -> Iterator[Finding]:
    for file in settings.settings_files():
        if file.fault:
            yield Finding("settings", "error", f"{file.path} {file.fault}.", "Fix it: none of it applies.")


def check_provider() -> Iterator[Finding]:
    """A warning if Claude Code uses a cloud provider, which no probe may do."""
    for name, value in settings.effective_variables().items():
        if PROVIDER_VARIABLE.fullmatch(name) and _is_on(value.strip().lower()):
            message = f"{name} is set. dtm cannot reproduce a cloud provider, where ToolSearch may be off."
            yield Finding(
                "effect", "warning", message, "Run /defer-tools in Claude Code, which says so if it is."
            )


def mods_are_managed() -> bool:
    """Whether only the plugins that managed settings bring may run hooks."""
    values = [file.values.get("allowManagedHooksOnly") for file in settings.managed_files()]
    return [value for value in values if value is not None][-1:] == [True]


def rule_against(source: MarketplaceSource) -> str | None:
    """The managed rule that plainly forbids a marketplace, with its file. Patterns are left to Claude Code."""
    managed = [*settings.managed_files(), settings.server_managed()]
    for key, forbids_listed in _MARKETPLACE_RULES.items():
        files = [file for file in managed if isinstance(file.values.get(key), list)]
        entries = [entry for file in files for entry in file.values[key] if isinstance(entry, dict)]
        is_listed = any(is_same_place(entry, source) for entry in entries)
        has_pattern = any(
            "Pattern" in str(entry.get("source")) or "*" in address_of(entry) for entry in entries
        )
        if files and source and (is_listed if forbids_listed else not (is_listed or has_pattern)):
            return f"{key} in {files[-1].path}"
    return None


def _is_mod_exempt() -> bool:
    """Whether managed settings both enable the mod and declare its marketplace, which lets it past allowManagedHooksOnly."""
    declared = {name for file in settings.managed_files() for name in file.table("extraKnownMarketplaces")}
    enabled = settings.enabled_plugins()
    return any(enabled.get(f"{MOD_NAME}@{marketplace}") == "managed" for marketplace in declared)


def _check_variables(files: list[settings.SettingsFile]) -> Iterator[Finding]:
    layers = [("the environment", dict(os.environ))]
    layers += [
        (f"the env block of {file.path}", file.variables) for file in settings.global_variables() + files
    ]
    for name, (blocks, effect) in _VARIABLES.items():
        states = [
            (place, bool(blocks(values[name].strip().lower()))) for place, values in layers if name in values
        ]
        yield from _blocker_checks(name, effect, states)
    for place, values in layers:
        if re.fullmatch(r"auto(?::[1-9][0-9]?)?", values.get("ENABLE_TOOL_SEARCH", "")):
            message = f"ENABLE_TOOL_SEARCH in {place} leaves it to Claude Code whether ToolSearch is on."
            yield Finding("settings", "warning", message, "Remove it there.")


def _check_settings_files(files: list[settings.SettingsFile]) -> Iterator[Finding]:
    for key in ("disableAllHooks", "allowManagedHooksOnly"):
        setting = [file for file in files if key in file.values]
        counts = [file for file in setting if key == "disableAllHooks" or file.scope == "managed"]
        if key == "disableAllHooks" or not _is_mod_exempt():
            yield from _blocker_checks(
                key, _MODS, [(str(file.path), file.values[key] is True) for file in counts]
            )
        for file in setting:
            if file not in counts and file.values[key] is True:
                message = f"{key} in {file.path} has no effect there; in managed settings it {_MODS}."
                yield Finding("settings", "warning", message, "Remove it.")
    for file in files:
        denied = file.table("permissions").get("deny")
        rules = [rule for rule in denied if isinstance(rule, str)] if isinstance(denied, list) else []
        if any(fnmatchcase(names.TOOL_SEARCH, rule.removesuffix("(*)").removesuffix("()")) for rule in rules):
            yield from _blocker_checks(
                "A rule of permissions.deny that covers ToolSearch", _SEARCH, [(str(file.path), True)]
            )


def _blocker_checks(name: str, effect: str, states: list[tuple[str, bool]]) -> Iterator[Finding]:
    """A failure for each place where `name` has its blocking `effect`, or a warning if that is overridden.

    `states` says, for each place that sets `name`, whether its value blocks. The last place wins.
    """
    for place, blocks in states:
        if blocks and states[-1][1]:
            yield Finding("settings", "error", f"{name} in {place} {effect}.", "Remove it there.")
        elif blocks:
            message = f"{name} in {place} {effect}, but here {states[-1][0]} overrides it."
            yield Finding("settings", "warning", message, "Remove it there.")
