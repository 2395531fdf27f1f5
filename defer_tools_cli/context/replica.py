"""The user's set-up, rebuilt in a scratch Claude Code that runs in the real project folder.

Claude Code finds the project's memory, imports and rules there by itself. It reads none of the real settings: the
user's come from a scratch config folder, and the project's from the one that --project-config-root names.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.claude_code import settings
from defer_tools_cli.claude_code.probe import Probe, no_servers_arguments
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.claude_code.scratch import ScratchClaude, scratch_claude
from defer_tools_cli.components.json_kinds import Mods
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import MANIFEST_KEYS
from defer_tools_cli.context import replica_files
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.context.plugin_cost import loadable_files
from defer_tools_cli.context.replica_settings import (
    carried_settings,
    carried_state,
    carried_variables,
    merged,
    settings_not_reproduced,
)
from defer_tools_cli.deferral.arrays import MODULE
from defer_tools_cli.deferral.in_use import copy_in_use
from defer_tools_cli.deferral.mod import MOD_NAME, ToolLists, bundled_files, bundled_mod
from defer_tools_cli.deferral.releases import reads_scopes, runs_only_bundled_code
from defer_tools_cli.deferral.scopes import Combined, Layer, own_layer, read_layers, scope_file
from defer_tools_cli.marketplace.installed import InstalledPlugin
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import encode

_SECONDS = 90


class Variant(NamedTuple):
    """A change to try.

    `defer`, `keep` and `remove` edit the lists. With any of them, or `has_mod`, a mod that reads them is
    installed. `without` is the id of a plugin to leave out, and `without_memory` the path of a memory file.
    """

    defer: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    without: str = ""
    without_memory: str = ""
    has_mod: bool = False

    @property
    def edits_lists(self) -> bool:
        return bool(self.has_mod or self.defer or self.keep or self.remove)


class Replica:
    def __init__(self, probe: Probe, setup: OwnSetup, run_code: bool) -> None:
        self.probe, self.setup, self.run_code = probe, setup, run_code
        self.in_use = copy_in_use()
        self._may_run_mod = bool(self.in_use and (run_code or runs_only_bundled_code(self.in_use.mod)))
        self._plugins = {
            installed.id: self._loadable(installed, plugin) for installed, plugin in setup.plugins.items()
        }
        self._home_imports: set[str] = set()

    @cached_property
    def lists(self) -> Combined:
        """The lists as the mod in use has them."""
        if not self.in_use:
            return Combined()
        return Combined.of(
            [own_layer(self.in_use.mod), *(read_layers() if reads_scopes(self.in_use.mod) else ())]
        )

    def lists_with(self, variant: Variant) -> Combined:
        if not variant.edits_lists:
            return self.lists
        own = own_layer(self.in_use.mod if self.in_use else bundled_mod())
        trial = Layer("trial", own.path, list(variant.defer), list(variant.keep), list(variant.remove))
        return Combined.of([own, *read_layers(), trial])

    def first_request(self, variant: Variant) -> Request:
        request = self._probe(variant)
        # The replica has another home. It gets each file of the user's that memory turns out to import.
        while new := replica_files.home_imports(request) - self._home_imports:
            self._home_imports = self._home_imports | new
            request = self._probe(variant)
        return request

    def not_reproduced(self) -> list[str]:
        """What the user has that may shape a request, and that the requests so far lacked."""
        left_out = settings_not_reproduced()
        left_out += [] if self.run_code else replica_files.components_not_reproduced(self.setup.folders)
        left_out += [
            f"the import ~/{path}" for path in sorted(self._home_imports) if not replica_files.is_prose(path)
        ]
        if self.in_use and not self._may_run_mod:
            left_out.append(f"your edits to the code of {self.in_use.installed.id} (needs --run-code)")
        return left_out

    def _probe(self, variant: Variant) -> Request:
        plugins = {name: source for name, source in self._plugins.items() if name != variant.without}
        if variant.edits_lists:
            plugins[self.in_use.installed.id if self.in_use else MOD_NAME] = self._mod_with(
                self.lists_with(variant)
            )
        with scratch_claude(self.probe.claude) as scratch:
            scratch.runs_code, scratch.variables = self.run_code, carried_variables(self.run_code)
            project_config = scratch.stand_in_for_project_config()
            memory = scratch.new_path("memory")
            self._give_files(scratch, project_config, memory, variant)
            self._give_settings(scratch, project_config, memory, variant)
            arguments = [] if self.run_code else no_servers_arguments()
            for source in plugins.values():
                arguments += (
                    ["--plugin-dir", source]
                    if isinstance(source, str)
                    else scratch.plugin_arguments([source])
                )
            request = self.probe.request_from(scratch, arguments, self.setup.project, _SECONDS)
        real_paths = {
            memory: replica_files.auto_memory_file().parent,
            project_config.parent: self.setup.project,
            scratch.config: self.setup.config,
            scratch.home: Path.home(),
        }
        return request.with_paths(real_paths)

    def _loadable(self, installed: InstalledPlugin, plugin: Plugin) -> Files | str:
        """The plugin's files, or the folder to load it from."""
        if self.in_use and installed.id == self.in_use.installed.id:
            # An edited copy may not run, so the bundled one stands in with the same lists.
            return loadable_files(plugin, runs=True) if self._may_run_mod else self._mod_with(self.lists)
        is_in_entry = plugin.entry and any(plugin.entry.has(key.name) for key in MANIFEST_KEYS)
        if self.run_code and plugin.manifest and not is_in_entry and not Mods.of(plugin).modules:
            # Its servers may need ignored files, such as node_modules.
            return plugin.tree.absolute(plugin.local_folder())
        return loadable_files(plugin, self.run_code)

    def _mod_with(self, lists: Combined) -> Files:
        """The mod in use, or else the bundled one, with `lists` and no others."""
        mod = self.in_use.mod if self.in_use and self._may_run_mod else None
        files = loadable_files(mod.plugin, runs=True) if mod and reads_scopes(mod) else bundled_files()
        entries = {place: lists.entries_in(place) for place in ("deferred", "kept")}
        layer = json.dumps(entries | {"listing_bytes": lists.listing_bytes})
        no_files = f"export async function readLayers(_$: unknown) {{ return [{layer}] }}\n"
        empty = ToolLists([], []).written_into(files[MODULE].text(MODULE))
        return files | {MODULE: Blob(encode(empty)), "hooks/scopes.ts": Blob(encode(no_files))}

    def _give_files(
        self, scratch: ScratchClaude, project_config: Path, memory: Path, variant: Variant
    ) -> None:
        for folder, owner in self.setup.folders.items():
            replica_files.link_components(
                folder, scratch.config if owner == "personal" else project_config, self.run_code
            )
        for name in ("CLAUDE.md", "rules"):
            replica_files.link(scratch.config / name, self.setup.config / name)
        for path in filter(replica_files.is_prose, self._home_imports):
            if str(Path.home() / path) != variant.without_memory:
                replica_files.link(scratch.home / path, Path.home() / path)
        if str(index := replica_files.auto_memory_file()) != variant.without_memory:
            replica_files.copy(memory / index.name, index)
        for scope in settings.SCOPES:
            lists = scope_file(scope)
            replica_files.copy((scratch.config if scope == "user" else project_config) / lists.name, lists)

    def _give_settings(
        self, scratch: ScratchClaude, project_config: Path, memory: Path, variant: Variant
    ) -> None:
        # Claude Code still looks for .mcp.json above the scratch folder, where others may have put one.
        strays = [
            name
            for folder in project_config.parents
            for name in settings.project_servers(folder).table("mcpServers")
        ]
        own: dict[str, Any] = {"autoMemoryDirectory": str(memory), "disabledMcpjsonServers": strays}
        if variant.without_memory:
            own["claudeMdExcludes"] = [variant.without_memory]
        if not self.run_code:
            own["disableSkillShellExecution"] = True
        files = {
            scratch.config / ".claude.json": carried_state(self.run_code),
            scratch.config / "settings.json": carried_settings("user", self.run_code),
            project_config / "settings.json": carried_settings("project", self.run_code),
            project_config / "settings.local.json": merged(carried_settings("local", self.run_code), own),
        }
        for path, values in files.items():
            Blob(json.dumps(values).encode()).save(path)
