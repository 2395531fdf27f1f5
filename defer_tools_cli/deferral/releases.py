"""Which release of the mod a copy is. Its version cannot tell, since its owner may raise that."""

import json
from hashlib import sha256

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.names import words
from defer_tools_cli.components.json_kinds import Hooks
from defer_tools_cli.components.registry import RUNNING_PLACES
from defer_tools_cli.deferral.arrays import code_outside_arrays
from defer_tools_cli.deferral.mod import Mod, bundled_mod
from defer_tools_cli.formats.document import Document, JsonDocument
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.system.paths import relative_path

# Any other key, known to dtm or not, might make Claude Code run something.
_DESCRIPTIVE_KEYS = words("""
    $schema name displayName version description author homepage repository license keywords metadata
    source category tags strict relevance defaultEnabled dependencies
""")

# The `code_digest` of each earlier release. Add the present one when the mod's code changes.
_EARLIER_RELEASES = {
    "944094e18901e543a8065ed585ecd8c96b2316877717c301bd5e18ff8cbbde15": "1.0.0",
    "5ad03ae48554c4b0ef55c0922156beb8d2b630d749d9cbfc69564f026327083c": "1.1.0",
    "3a6e60ce10c55e5a9335409739259737c7365d133effebb962a1bde6ff9d0b2c": "1.1.1",
    "1dc842b128eeaddd26947cd72413acd8a52124bda25968316e8e66cd1e2939b2": "1.2.0",
}


def runs_only_bundled_code(mod: Mod) -> bool:
    """Whether this copy runs nothing but a release of dtm's own code, whatever its lists hold."""
    plugin, bundled = mod.plugin, bundled_mod()
    # What dtm cannot read, Claude Code may still run.
    if plugin.manifest and plugin.manifest.fault:
        return False
    return (
        all(key in _DESCRIPTIVE_KEYS for node in plugin.declarations for key, _ in node.fields())
        and RUNNING_PLACES.intersection(map(str.lower, plugin.tree.entries(plugin.path("")))) == {"hooks"}
        and JsonDocument(plugin.tree, plugin.path(Hooks.default_place)).data
        == JsonDocument(bundled.plugin.tree, Hooks.default_place).data
        and code_digest(mod) in (*_EARLIER_RELEASES, code_digest(bundled))
    )


def is_out_of_date(mod: Mod) -> bool:
    return code_digest(mod) in _EARLIER_RELEASES


def reads_scopes(mod: Mod) -> bool:
    """Whether this copy supports scoped lists, patterns, skills and agents, which came in one release."""
    return mod.plugin.has("hooks/scopes.ts")


def too_old_message(mod: Mod, update: str) -> str:
    return f"This {mod.plugin.name} is out of date: it ignores patterns, skills, agents and scoped lists. Update it: {update}"


def code_digest(mod: Mod) -> str:
    """A hash of the mod's code that ignores its formatting and its lists. Empty if it does not parse."""
    plugin = mod.plugin
    modules = {
        relative_path(plugin.path(""), path): Document(plugin.tree, path).text
        for path, _ in plugin.tree.walk(plugin.path("hooks"), follow_links=True)
        if path.endswith((*names.MOD_SUFFIXES, "package.json"))
    }
    try:
        tokens = {name: code_outside_arrays(text) for name, text in modules.items()}
    except UnreadableError:
        return ""
    return sha256(json.dumps(tokens, sort_keys=True).encode()).hexdigest()
