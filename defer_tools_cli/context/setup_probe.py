"""The user's set-up, rebuilt in a scratch Claude Code that runs in the real project folder.

Claude Code finds the project's memory, imports and rules there by itself. It reads none of the real settings: the
user's come from a scratch config folder, and the project's from the one that --project-config-root names.
"""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.probe import Probe, no_servers_arguments
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.claude_code.scratch import scratch_claude
from defer_tools_cli.components.json_kinds import Mods
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import MANIFEST_KEYS
from defer_tools_cli.context.copying import SetupCopier, home_imports_in
from defer_tools_cli.context.hook_owners import OWN_HOOKS, HookOwners
from defer_tools_cli.context.measure import loadable_files
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.context.parts import OTHER_HOOKS, Basis, Part, divide, total_of, with_hooks_divided
from defer_tools_cli.context.transcripts import (
    WRONG_SHAPE,
    Opening,
    Row,
    TranscriptReader,
    find_transcripts,
    recent_opening,
)
from defer_tools_cli.deferral.arrays import MODULE
from defer_tools_cli.deferral.entries import is_mcp_tool
from defer_tools_cli.deferral.known import remember_tools
from defer_tools_cli.deferral.mod import MOD_NAME, ToolLists, bundled_files, bundled_mod
from defer_tools_cli.deferral.releases import runs_only_bundled_code
from defer_tools_cli.deferral.scopes import Combined, Layer, own_layer
from defer_tools_cli.marketplace.installed import InstalledPlugin
from defer_tools_cli.reporting import Progress, unreported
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


class SetupProbe:
    """Measures the user's first request, as it is or with a change. Transcripts fill in for code that may not run."""

    def __init__(self, probe: Probe, setup: OwnSetup, run_code: bool) -> None:
        self.probe, self.setup, self.run_code = probe, setup, run_code
        self._copier = SetupCopier(setup, run_code)
        in_use = setup.in_use
        self._own_layer = own_layer(in_use.mod if in_use else bundled_mod())
        self._edited_mod = in_use if in_use and not runs_only_bundled_code(in_use.mod) else None
        # What the hooks said in each variant that ran them.
        self._said: dict[Variant, Counter[str | None]] = {}
        # As the mod in use has them.
        self.lists = Combined.of([self._own_layer, *setup.layers]) if in_use else Combined()
        self._plugins = {
            installed.id: self._loadable(installed, plugin) for installed, plugin in setup.plugins.items()
        }

    def lists_with(self, variant: Variant) -> Combined:
        if not variant.edits_lists:
            return self.lists
        trial = Layer("trial", Path(), list(variant.defer), list(variant.keep), list(variant.remove))
        return Combined.of([self._own_layer, *self.setup.layers, trial])

    def first_request(self, variant: Variant) -> Request:
        # A probe has another home. It gets each file of the user's that memory turns out to import.
        while True:
            given = self._copier.home_imports
            request = self._run(variant)
            needed = home_imports_in(request)
            if needed <= given:
                return request
            self._copier.home_imports |= needed

    def measure(self, variant: Variant) -> tuple[Request, list[Part]]:
        """The first request, with its parts."""
        request = self.first_request(variant)
        remember_tools(filter(is_mcp_tool, [*request.loaded, *request.announced]))
        return request, self._parts(request, variant)

    def sizes(self, variants: Sequence[Variant], progress: Progress = unreported) -> list[int]:
        """The bytes of the first request of each variant."""
        runs = [partial(self.first_request, variant) for variant in variants]
        requests = self.probe.side_by_side(runs, progress)
        return [total_of(parts) for parts in map(self._parts, requests, variants)]

    def not_reproduced(self) -> list[str]:
        """What the user has that may shape a request, and that the requests so far lacked."""
        left_out = self._copier.not_reproduced()
        if self._edited_mod and not self.run_code:
            left_out.append(f"your edits to the code of {self._edited_mod.installed.id} (needs --run-code)")
        return left_out

    def loaded_servers(self, request: Request) -> Counter[str]:
        """The bytes of each server's loaded tools, by their prefix."""
        sizes: Counter[str] = Counter()
        schemas = request.loaded if self.run_code else self._recent.schemas
        for tool, size in schemas.items():
            prefix = next((prefix for prefix in self.setup.servers if tool.startswith(prefix)), None)
            if prefix and self.lists.place_of(tool) != "deferred":
                sizes[prefix] += size
        return sizes

    def _run(self, variant: Variant) -> Request:
        plugins = {name: source for name, source in self._plugins.items() if name != variant.without}
        if variant.edits_lists:
            mod_id = self.setup.in_use.installed.id if self.setup.in_use else MOD_NAME
            plugins[mod_id] = self._mod_with(self.lists_with(variant))
        with scratch_claude(self.probe.claude) as scratch:
            real_paths = self._copier.copy_into(scratch, variant.without_memory)
            arguments = [] if self.run_code else no_servers_arguments()
            for source in plugins.values():
                if isinstance(source, str):
                    arguments += ["--plugin-dir", source]
                else:
                    arguments += scratch.plugin_arguments([source])
            request = self.probe.request_from(scratch, arguments, self.setup.project, _SECONDS)
            if self.run_code:
                self._said[variant] = self._said_in(scratch.config / "projects", "*/*.jsonl")
        return request.with_paths(real_paths)

    def _loadable(self, installed: InstalledPlugin, plugin: Plugin) -> Files | str:
        """The plugin's files, or the folder to load it from."""
        if self.setup.in_use and installed.id == self.setup.in_use.installed.id:
            if self._edited_mod and not self.run_code:
                return self._mod_with(self.lists)
            return loadable_files(plugin, runs=True)
        is_in_entry = plugin.entry and any(plugin.entry.has(key.name) for key in MANIFEST_KEYS)
        if self.run_code and plugin.manifest and not is_in_entry and not Mods.of(plugin).modules:
            # Its servers may need ignored files, such as node_modules.
            return plugin.tree.absolute(plugin.local_folder())
        return loadable_files(plugin, self.run_code)

    def _mod_with(self, lists: Combined) -> Files:
        """The mod with `lists` and no others. It is the bundled one, unless the user's is edited and may run."""
        edited = self._edited_mod if self.run_code else None
        files = loadable_files(edited.mod.plugin, runs=True) if edited else bundled_files()
        entries = {place: lists.entries_in(place) for place in ("deferred", "kept")}
        layer = json.dumps(entries | {"listing_bytes": lists.listing_bytes})
        no_files = f"export async function readLayers(_$: unknown) {{ return [{layer}] }}\n"
        empty = ToolLists([], []).written_into(files[MODULE].text(MODULE))
        return files | {MODULE: Blob(encode(empty)), "hooks/scopes.ts": Blob(encode(no_files))}

    @cached_property
    def _recent(self) -> Opening:
        return recent_opening(self.setup.transcripts)

    def _parts(self, request: Request, variant: Variant) -> list[Part]:
        parts = divide(request, self.setup)
        if self.run_code:
            return with_hooks_divided(parts, self._said[variant]) + self._silent_servers(request)
        return parts + self._estimates(request, variant)

    @cached_property
    def _hook_owners(self) -> HookOwners:
        plugins = {plugin.declared("name"): plugin for plugin in self.setup.plugins.values()}
        return HookOwners(plugins, self.setup.settings_files)

    @cached_property
    def _said_recently(self) -> Counter[str | None]:
        return self._said_in(self.setup.transcripts, "*.jsonl")

    def _said_in(self, folder: Path, pattern: str) -> Counter[str | None]:
        """The bytes that each plugin's hooks began the latest conversation with. All others' are under None."""
        said: Counter[str | None] = Counter()
        with suppress(*WRONG_SHAPE):
            for text in self._hook_owners.texts_in(_attachments_before_answer(folder, pattern)):
                said[None if text.owner == OWN_HOOKS else text.owner] += text.bytes
        return said

    def _silent_servers(self, request: Request) -> list[Part]:
        """A part of unknown size for each MCP server that was started and gave no tools."""
        present = [*request.loaded, *request.announced]
        return [
            Part("mcp", name, 0, "unknown")
            for prefix, name in self.setup.servers.items()
            if not any(tool.startswith(prefix) for tool in present)
        ]

    def _estimates(self, request: Request, variant: Variant) -> list[Part]:
        """The parts of the MCP servers and hooks that did not run. Their sizes come from transcripts, or are unknown."""
        lists, recent, parts = self.lists_with(variant), self._recent, []
        can_defer = names.TOOL_SEARCH in request.loaded

        def tool_bytes(tool: str) -> int:
            is_loaded = tool in recent.schemas and not (can_defer and lists.place_of(tool) == "deferred")
            # Two more for a comma and a space, or for an escaped line end.
            return (recent.schemas[tool] if is_loaded else len(tool)) + 2

        for prefix, name in self.setup.servers.items():
            if variant.without and name.startswith(f"plugin:{variant.without.partition('@')[0]}:"):
                continue
            tools = [tool for tool in recent.tools if tool.startswith(prefix)]
            parts.append(
                Part("mcp", name, sum(map(tool_bytes, tools)), "transcripts" if tools else "unknown")
            )
        if self.setup.has_hooks:
            basis: Basis = "unknown" if recent.hook_bytes is None else "transcripts"
            # An older transcript lacks the text as it was sent.
            whole = Part(*OTHER_HOOKS, self._said_recently.total() or recent.hook_bytes or 0, basis)
            left_out = [
                plugin.declared("name")
                for installed, plugin in self.setup.plugins.items()
                if installed.id == variant.without
            ]
            shares = with_hooks_divided([whole], self._said_recently)
            parts += [share for share in shares if share.name not in left_out]
        return parts


def _attachments_before_answer(folder: Path, pattern: str) -> list[Row]:
    """The attachments that came before Claude's first answer, in the latest transcript that has one."""
    for transcript in reversed(find_transcripts(folder, pattern)):
        attachments: list[Row] = []
        for row in TranscriptReader().rows(transcript):
            if row["type"] == "assistant":
                return attachments
            if row["type"] == "attachment":
                attachments.append(row)
    return []
