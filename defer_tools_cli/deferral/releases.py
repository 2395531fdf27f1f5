"""Which copy of the mod Claude Code loads, and which release a copy is.

A copy's version cannot tell its release, since its owner may raise that.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.claude_code.names import words
from defer_tools_cli.components.json_kinds import Hooks
from defer_tools_cli.components.registry import RUNNING_PLACES
from defer_tools_cli.deferral.arrays import MODULE, code_outside_arrays
from defer_tools_cli.deferral.mod import MOD_NAME, Mod, bundled_folder, bundled_mod, read_copy
from defer_tools_cli.formats.document import Document, JsonDocument
from defer_tools_cli.marketplace.installed import InstalledPlugin, enabled_plugins_here
from defer_tools_cli.marketplace.locate import update_command
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.system.paths import relative_path

# Any other key, known to dtm or not, might make Claude Code run something.
_DESCRIPTIVE_KEYS = words("""
    $schema name displayName version description author homepage repository license keywords metadata
    source category tags strict relevance defaultEnabled dependencies
""")

# The `code_digest` of each earlier release. Add the present one, if it was released, when the code changes.
_EARLIER_RELEASES = {
    "944094e18901e543a8065ed585ecd8c96b2316877717c301bd5e18ff8cbbde15": "1.0.0",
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
    """Whether this copy has the code of an earlier release."""
    # Every list command asks this, and parsing the modules would make it a fifth slower. Each earlier
    # release differs from the bundled one in a module other than the one with the lists.
    bundled = bundled_folder()
    modules = set(bundled.glob("hooks/*.ts")) - {bundled / MODULE}
    folder = Path(mod.plugin.tree.absolute(mod.plugin.path("hooks")))
    with suppress(OSError):
        if all((folder / path.name).read_bytes() == path.read_bytes() for path in modules):
            return False
    return code_digest(mod) in _EARLIER_RELEASES


def old_copy_warning(mod: Mod, how_to_update: str) -> str | None:
    return f"This copy of {mod.plugin.name} is old: {how_to_update}." if is_out_of_date(mod) else None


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


class CopyInUse(NamedTuple):
    installed: InstalledPlugin
    mod: Mod

    @property
    def how_to_update(self) -> str:
        """The instructions for updating this copy, as part of a sentence."""
        plugin_id, scope, _, folder = self.installed
        if folder:
            return f"run `{update_command(folder, self.mod.plugin.name)}`"
        calls = (
            ["marketplace", "update", self.installed.marketplace_name],
            ["update", plugin_id, "--scope", scope],
        )
        refresh, update = map(as_typed, calls)
        return f"once its marketplace's owner has run `dtm update {MOD_NAME}`, run `{refresh}` and `{update}`"


def copy_in_use() -> CopyInUse | None:
    return first_copy(enabled_plugins_here(MOD_NAME))


def first_copy(enabled: Iterable[InstalledPlugin]) -> CopyInUse | None:
    """The copy of the mod that loads, among the `enabled` plugins."""
    for installed in enabled:
        if installed.name == MOD_NAME and installed.plugin:
            with suppress(DtmError):
                return CopyInUse(installed, read_copy(installed.plugin))
    return None
