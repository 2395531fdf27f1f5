"""The user's set-up, rebuilt in a scratch Claude Code that runs in the real project folder.

Claude Code reads none of the user's or the project's settings. Only the keys named here are carried over.
"""

import json
import os
import shlex
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.claude_code import settings
from defer_tools_cli.claude_code.names import words
from defer_tools_cli.claude_code.probe import Probe
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.claude_code.scratch import ScratchClaude, scratch_claude, steers_claude
from defer_tools_cli.components.kinds.mod import Mods
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import KINDS, MANIFEST_KEYS
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.context.plugin_cost import loadable_files
from defer_tools_cli.deferral.arrays import MODULE
from defer_tools_cli.deferral.in_use import copy_in_use
from defer_tools_cli.deferral.mod import MOD_NAME, ToolLists, bundled_files, bundled_mod
from defer_tools_cli.deferral.releases import reads_scopes, runs_only_bundled_code
from defer_tools_cli.deferral.scopes import Combined, Layer, own_layer, read_layers, scope_file
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.installed import InstalledPlugin
from defer_tools_cli.system.blobs import Blob, DiskFile, Files, save_files
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.folders import make_alias
from defer_tools_cli.vcs.repository import repository_of

_SHAPING_KEYS = words("""
    model outputStyle language permissions skillOverrides attribution includeCoAuthoredBy includeGitInstructions
    claudeMdExcludes autoMemoryEnabled effortLevel alwaysThinkingEnabled disableAllHooks disableWorkflows
    disableBundledSkills skillListingBudgetFraction skillListingMaxDescChars
""")
_SHAPING_VARIABLES = words("""
    ENABLE_TOOL_SEARCH SLASH_COMMAND_TOOL_CHAR_BUDGET ANTHROPIC_MODEL CLAUDE_CODE_SIMPLE CLAUDE_CODE_SAFE_MODE
    CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS CLAUDE_CODE_DISABLE_AUTO_MEMORY CLAUDE_CODE_DISABLE_CLAUDE_MDS
""")
_SECONDS = 90


class Variant(NamedTuple):
    """A change to try: entries to defer and to keep, with an up-to-date mod, or a plugin to leave out."""

    defer: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    without: str = ""

    @property
    def edits_lists(self) -> bool:
        return bool(self.defer or self.keep or self.remove)


class Replica:
    """Probes the user's own set-up, as it is or with a `Variant` applied."""

    def __init__(self, probe: Probe, setup: OwnSetup, run_code: bool) -> None:
        self.probe, self.setup, self.run_code = probe, setup, run_code
        self.in_use = copy_in_use()
        self._plugins = {
            installed.id: self._loadable(installed, plugin) for installed, plugin in setup.plugins.items()
        }

    @cached_property
    def lists(self) -> Combined:
        """The lists that the mod in use applies. Empty if there is no such mod."""
        if not self.in_use:
            return Combined()
        return Combined.of(
            [own_layer(self.in_use.mod), *(read_layers() if reads_scopes(self.in_use.mod) else ())]
        )

    def lists_with(self, variant: Variant) -> Combined:
        if not variant.edits_lists:
            return self.lists
        own = own_layer(self.in_use.mod if self.in_use else bundled_mod())
        return Combined.of(
            [
                own,
                *read_layers(),
                Layer("trial", own.path, list(variant.defer), list(variant.keep), list(variant.remove)),
            ]
        )

    def first_request(self, variant: Variant) -> Request:
        plugins = {name: source for name, source in self._plugins.items() if name != variant.without}
        with scratch_claude(self.probe.claude) as scratch:
            scratch.runs_code = self.run_code
            self._link_files(scratch.config)
            self._write_settings(scratch)
            if variant.edits_lists:
                plugins[self.in_use.installed.id if self.in_use else MOD_NAME] = _mod_with(
                    self.lists_with(variant)
                )
            arguments = ["--strict-mcp-config"] if not self.run_code else []
            for source in plugins.values():
                arguments += (
                    ["--plugin-dir", source]
                    if isinstance(source, str)
                    else scratch.plugin_arguments([source])
                )
            return self.probe.request_from(scratch, arguments, self.setup.project, _SECONDS)

    def _loadable(self, installed: InstalledPlugin, plugin: Plugin) -> Files | str:
        """What to give Claude Code for a plugin: its files, or the folder to load it from."""
        if self.in_use and installed.id == self.in_use.installed.id:
            # An edited copy may not run, so the bundled one stands in with the same lists.
            may_run = self.run_code or runs_only_bundled_code(self.in_use.mod)
            return loadable_files(plugin, runs=True) if may_run else _mod_with(self.lists)
        is_in_entry = plugin.entry and any(plugin.entry.has(key.name) for key in MANIFEST_KEYS)
        if self.run_code and plugin.manifest and not is_in_entry and not Mods.of(plugin).modules:
            # Its servers may need ignored files, such as node_modules.
            return plugin.tree.absolute(plugin.local_folder())
        return loadable_files(plugin, self.run_code)

    def _link_files(self, config: Path) -> None:
        """Link the user's and the project's components and memory files into the scratch `config` folder."""
        # The project's files stand in as the user's, which are listed in the same way.
        setup = self.setup
        places = [kind.default_place for kind in KINDS if kind.loads_without_plugin]
        for folder in setup.folders:
            for path in (path for place in places for path in (folder / place).glob("*")):
                # A folder with a manifest is a plugin, and may bring code.
                if self.run_code or not locate.has_manifest(path):
                    _link(config / path.parent.name / path.name, path)
        own = [setup.config / "CLAUDE.md", setup.config / "rules"]
        for number, path in enumerate(filter(os.path.exists, [*own, *setup.memory_files])):
            _link(config / "rules" / f"{number:03}{path.suffix}", path)
        memory = (
            settings.transcripts_folder(repository_of(setup.project) or setup.project)
            / "memory"
            / "MEMORY.md"
        )
        if memory.is_file():
            DiskFile(memory).save(config / memory.relative_to(setup.config))

    def _write_settings(self, scratch: ScratchClaude) -> None:
        """Give `scratch` the user's lists, and the settings and variables that shape a request."""
        values: dict[str, Any] = {}
        keys = _SHAPING_KEYS | ({"hooks", "agent", "pluginConfigs"} if self.run_code else set())
        for file in settings.settings_files():
            values = _merged(
                values,
                {key: value for key, value in file.values.items() if key in keys and file.scope != "managed"},
            )
        if isinstance(values.get("pluginConfigs"), dict):
            values["pluginConfigs"] = {
                f"{name.partition('@')[0]}@inline": config for name, config in values["pluginConfigs"].items()
            }
        scratch.variables = {
            name: value
            for name, value in settings.effective_variables().items()
            if name in _SHAPING_VARIABLES or (self.run_code and not steers_claude(name))
        }
        if (Path.home() / ".gitconfig").is_file():
            scratch.variables["GIT_CONFIG_GLOBAL"] = str(Path.home() / ".gitconfig")
        files = {"settings.json": values}
        if self.run_code:
            _give_real_home(values.get("hooks"))
            files[".claude.json"] = {
                "mcpServers": {
                    name: _with_real_home(server) for name, server in settings.mcp_servers().items()
                }
            }
        save_files(
            {name: Blob(json.dumps(content).encode()) for name, content in files.items()}, scratch.config
        )
        if os.path.isfile(user_lists := scope_file("user")):
            DiskFile(user_lists).save(scratch.config / user_lists.name)


def _mod_with(lists: Combined) -> Files:
    """The bundled mod, with `lists` as the narrowest scope."""
    files = bundled_files()
    entries = {place: lists.entries_in(place) for place in ("deferred", "kept")}
    layer = json.dumps(entries | {"listing_bytes": lists.listing_bytes})
    no_files = f"export async function readLayers(_$: unknown) {{ return [{layer}] }}\n"
    empty = ToolLists([], []).written_into(files[MODULE].text(MODULE))
    return files | {MODULE: Blob(encode(empty)), "hooks/scopes.ts": Blob(encode(no_files))}


def _link(link: Path, target: Path) -> None:
    """Make `target` appear at `link`, unless something is already there."""
    with suppress(FileExistsError):
        make_alias(link, target)


def _merged(wider: Any, narrower: Any) -> Any:
    """Merge two settings values as Claude Code does: objects by key, lists end to end, else the narrower."""
    if isinstance(wider, dict) and isinstance(narrower, dict):
        return wider | {key: _merged(wider.get(key), value) for key, value in narrower.items()}
    return wider + narrower if isinstance(wider, list) and isinstance(narrower, list) else narrower


def _with_real_home(server: dict[str, Any]) -> dict[str, Any]:
    """An MCP server's settings, with the user's real home in its environment if it is a command."""
    return (
        dict(_merged({"env": dict.fromkeys(("HOME", "USERPROFILE"), str(Path.home()))}, server))
        if "command" in server
        else server
    )


def _give_real_home(hooks: Any) -> None:
    """Edit each shell command in `hooks`, in place, to run with the user's real HOME."""
    # The user's own hooks name their scripts from ~, which in the probe is a scratch folder.
    if isinstance(hooks, dict) and isinstance(hooks.get("command"), str) and "args" not in hooks:
        # PowerShell fixes its ~ when it starts.
        if hooks.get("shell") != "powershell":
            hooks["command"] = f"export HOME={shlex.quote(str(Path.home()))}\n{hooks['command']}"
    elif isinstance(hooks, dict | list):
        for inner in hooks.values() if isinstance(hooks, dict) else hooks:
            _give_real_home(inner)
