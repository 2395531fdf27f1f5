"""Whether the managed settings allow a probe. They override all that dtm can pass, so each must be known to be harmless."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from defer_tools_cli.claude_code import settings
from defer_tools_cli.claude_code.names import words
from defer_tools_cli.claude_code.setting_effects import PROVIDER_VARIABLE, effect_of_key, effect_of_variable
from defer_tools_cli.claude_code.settings import SettingsFile

# Where a scratch marketplace claims to come from.
SCRATCH_HOST = "dtm.invalid"
_HARMLESS = ("carried", "none")
# A probe cannot reproduce these, but they do no harm.
_OTHER_HARMLESS_KEYS = words("sandbox pluginConfigs")
# In managed settings, these run or connect even where a probe turns hooks and MCP servers off.
_CODE_KEYS = words("hooks enabledPlugins pluginRedirects mcpServers managedMcpServers otelHeadersHelper")
# These do nothing while they are off. Not so an address: an empty one means Anthropic's own API.
_SWITCH = re.compile(rf"{PROVIDER_VARIABLE.pattern}|OTEL_LOG_\w+|ENABLE_BETA_TRACING_DETAILED")
_OFF = ("", "0", "false", "no", "off")
_SIGN_IN_KEYS = words("forceLoginOrgUUID forceLoginMethod")

# What a probe may need: plugins from a folder, a marketplace of its own, or a plugin's components of one kind.
_RULES: dict[str, tuple[str, str]] = {
    "sideloading": ("disableSideloadFlags", "loading a plugin from a folder"),
    "marketplace": ("strictKnownMarketplaces allowedMarketplaces", "adding a scratch marketplace"),
    "hook": ("allowManagedHooksOnly disableAllHooks", "other plugins' hooks"),
    "mod": ("allowManagedHooksOnly disableAllHooks", "other plugins' mods"),
    "mcp": ("mcpServers", "plugins' MCP servers"),
    "any server": ("allowedMcpServers deniedMcpServers", "some MCP servers"),
}


class Refusal(NamedTuple):
    cause: str
    next_step: str = "Use another machine. In Claude Code, `/context` shows what is loaded."


def why_no_probe(run_code: bool, needs: Iterable[str] = ()) -> Refusal | None:
    """None if every managed source can be read and is harmless. `run_code` admits hooks, plugins and servers.

    A source counts even if another wins, since that differs between releases of Claude Code.
    """
    files = settings.every_managed_file()
    if faults := [f"{file.path} {file.fault}" for file in files if file.fault]:
        return Refusal(
            f"dtm cannot tell whether the managed settings allow a probe: {'; '.join(faults)}.",
            "Ask your administrator.",
        )
    if unsafe := _in_words({str(file.path): _unsafe_names(file) for file in files}):
        return Refusal(
            f"The managed settings {unsafe}. dtm starts no probe with a setting that it does not know to be "
            "harmless, since one could send your files to a billed endpoint or a collector."
        )
    if sign_in := _set_in_force(_SIGN_IN_KEYS):
        return Refusal(f"The managed settings {sign_in}, which requires a sign-in. A probe has no account.")
    if refusal := why_forbidden(needs):
        return refusal
    if not run_code and (code := _in_words({str(file.path): _code_keys(file) for file in files})):
        return Refusal(
            f"The managed settings {code}, which a probe cannot turn off.",
            "Add --run-code to let your organisation's hooks, plugins and servers run too.",
        )
    return None


def why_forbidden(needs: Iterable[str]) -> Refusal | None:
    """The administrator's rule against one of `needs`, which are keys of `_RULES`, if there is one."""
    for need in sorted(_RULES.keys() & needs):
        keys, forbidden = _RULES[need]
        if rule := _set_in_force(words(keys)):
            return Refusal(f"The managed settings {rule}, which forbids {forbidden}.")
    return None


def _set_in_force(keys: Iterable[str]) -> str:
    """Where any of `keys` is in force, in words. The account's rules count, although a probe would escape them."""
    machine = settings.managed_files()
    names_by_place: defaultdict[str, list[str]] = defaultdict(list)
    for key in sorted(keys):
        deciding = [file for file in machine if key in file.values][-1:]
        for file in (*deciding, settings.managed_servers(), settings.server_managed()):
            if _restricts(file.values.get(key)):
                names_by_place[str(file.path)].append(key)
    return _in_words(names_by_place)


def _restricts(value: Any) -> bool:
    """Even an empty list or table is a restriction. Only a pattern for hosts can admit a scratch marketplace."""
    if isinstance(value, list):
        patterns = [item.get("hostPattern") for item in value if isinstance(item, dict)]
        with suppress(re.error):
            return not any(re.search(str(pattern), SCRATCH_HOST) for pattern in patterns if pattern)
    return value not in (None, False, "")


def _unsafe_names(file: SettingsFile) -> list[str]:
    keys = [key for key, value in file.values.items() if not _is_harmless_key(key, value)]
    variables = [name for name, value in file.variables.items() if not _is_harmless_variable(name, value)]
    return keys + [f"env.{name}" for name in variables]


def _is_harmless_key(key: str, value: Any) -> bool:
    if key == "env":
        return isinstance(value, dict)
    if effect_of_key(key) == "dangerous" and not value:
        return True
    return effect_of_key(key) in _HARMLESS or key in _OTHER_HARMLESS_KEYS | _CODE_KEYS | _SIGN_IN_KEYS


def _is_harmless_variable(name: str, value: str) -> bool:
    is_switched_off = _SWITCH.fullmatch(name) is not None and value.lower() in _OFF
    return is_switched_off or effect_of_variable(name) in _HARMLESS


def _code_keys(file: SettingsFile) -> list[str]:
    """The keys that bring code. One that only disables plugins, or lists no hook, brings none."""
    return [
        key
        for key, value in file.values.items()
        if key in _CODE_KEYS and (any(value.values()) if isinstance(value, dict) else value)
    ]


def _in_words(names_by_place: dict[str, list[str]]) -> str:
    clauses = [f"in {place} set {', '.join(names)}" for place, names in names_by_place.items() if names]
    return ", and those ".join(clauses)
