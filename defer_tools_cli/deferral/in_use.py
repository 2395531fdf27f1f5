"""The copy of the mod that the user's Claude Code loads in the current folder."""

from contextlib import suppress
from typing import NamedTuple

from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.deferral.mod import MOD_NAME, Mod, read_copy
from defer_tools_cli.marketplace.installed import InstalledPlugin, enabled_plugins_here
from defer_tools_cli.marketplace.locate import update_command
from defer_tools_cli.reporting import DtmError


class CopyInUse(NamedTuple):
    installed: InstalledPlugin
    mod: Mod

    @property
    def how_to_update(self) -> str:
        """The instructions for updating this copy, as part of a sentence."""
        plugin_id, scope, _, folder = self.installed
        if folder:
            return f"`{update_command(folder, self.mod.plugin.name)}`"
        calls = (
            ["marketplace", "update", self.installed.marketplace_name],
            ["update", plugin_id, "--scope", scope],
        )
        refresh, update = map(as_typed, calls)
        return f"once its marketplace's owner has run `dtm update {MOD_NAME}`, run `{refresh}` and `{update}`"


def copy_in_use() -> CopyInUse | None:
    for installed in enabled_plugins_here(MOD_NAME):
        if installed.plugin:
            with suppress(DtmError):
                return CopyInUse(installed, read_copy(installed.plugin))
    return None
