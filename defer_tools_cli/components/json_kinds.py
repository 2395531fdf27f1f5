"""The kinds of component that are described in JSON: in a default file, in declared files, or inline."""

import posixpath
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from defer_tools_cli.components.file_kinds import Commands, Skills
from defer_tools_cli.components.kind import PATHS_OR_INLINE, Component, Kind, ManifestKey
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.addresses import is_url
from defer_tools_cli.formats.document import JsonDocument, Node
from defer_tools_cli.formats.shapes import FILLED_TEXT, OBJECT, TEXT, Either, ListOf, Record, keys_with


class JsonKind(Kind):
    manifest_key: ClassVar[ManifestKey]
    # A key that a file may wrap its content in.
    optional_wrapper: ClassVar[str] = ""

    @cached_property
    def documents(self) -> list[JsonDocument]:
        """The default JSON file and the declared ones, as far as they exist."""
        tree = self.plugin.tree
        paths = [self.plugin.path(self.default_place)] if self.plugin.has(self.default_place) else []
        paths += [path for path in self.declared_paths if path.endswith(".json") and tree.kind(path)]
        return [JsonDocument(tree, path) for path in dict.fromkeys(paths)]

    @property
    def inline(self) -> list[Node]:
        """The objects that are written out in the manifest or the entry."""
        return [value for value in self.declared if isinstance(value.value, dict)]

    @property
    def is_present(self) -> bool:
        return bool(self.documents or self.inline)

    @property
    def marks_a_plugin(self) -> bool:
        return self.plugin.has(self.top_level_place())

    def unreadable(self) -> list[Component]:
        """A placeholder component for each JSON file that dtm cannot read."""
        return [unknown_code(self.name, document) for document in self.documents if document.fault]


class ServerKind(JsonKind):
    """A kind whose JSON maps names to servers."""

    @property
    def server_maps(self) -> list[Node]:
        """Each object that maps names to servers, in a file or inline."""
        wrapper = self.optional_wrapper
        roots = [document.root for document in self.documents]
        in_files = [root[wrapper] if wrapper and root.get(wrapper) is not None else root for root in roots]
        return in_files + self.inline

    @property
    def servers(self) -> list[tuple[str, Node]]:
        named = [pair for servers in self.server_maps for pair in servers.fields()]
        # In a list, a server goes by its position.
        listed = [server for servers in self.server_maps for server in servers.elements()]
        return named + [(str(server.path[-1]), server) for server in listed]

    def components(self) -> list[Component]:
        described = [running(self.name, name, server) for name, server in self.servers if server.value]
        return self.unreadable() + described

    def why_not_added(self, json_files: list[dict[str, Any]]) -> str | None:
        added = {name for file in json_files for name in file.get(self.optional_wrapper, file)}
        return next((f"there is a server called {name}" for name, _ in self.servers if name in added), None)


def running(kind: str, name: str, node: Node) -> Component:
    """The component that an object with a `command` or a `url` describes."""
    # env and headers are left out, since they may hold secrets.
    words = [node.text("command") or node.text("url") or node.text("type") or "?", *node["args"].strings()]
    if node.text("headersHelper"):
        words.append(f"(headers from: {node.text('headersHelper')})")
    runs, description = " ".join(words), node.text("description")
    return Component(kind, name, node.document.path, runs, description, node=node)


def unknown_code(kind: str, document: JsonDocument) -> Component:
    """A placeholder component for a file that dtm cannot read, and that Claude Code may still run."""
    runs = f"{posixpath.basename(document.path)} cannot be read"
    return Component(kind, "unknown", document.path, runs, is_unreadable=True)


class Hooks(JsonKind):
    """Commands, prompts and requests that Claude Code runs on an event."""

    name = "hook"
    default_place = "hooks/hooks.json"
    manifest_key = ManifestKey("hooks", PATHS_OR_INLINE, in_entry="added", file_suffixes=(".json",))

    @property
    def event_maps(self) -> list[Node]:
        """Each object that maps events to hooks: in hooks files, inline, and in skills and commands."""
        prompts = Skills.of(self.plugin).documents + Commands.of(self.plugin).documents
        in_files = [file.root["hooks"] for file in self.documents]
        return in_files + self.inline + [file.root["hooks"] for file in prompts]

    def components(self) -> list[Component]:
        found, manifest = self.unreadable(), self.plugin.manifest
        if manifest and manifest.fault:
            found.append(unknown_code(self.name, manifest))
        return found + [
            replace(running(self.name, event, handler), when=_when(event, group, handler))
            for events in self.event_maps
            for event, groups in events.fields()
            for group in groups.elements()
            for handler in group["hooks"].elements()
        ]


def matcher_of(handler: Node) -> str:
    """The matcher of the group that `handler` is in."""
    group = handler.document.data
    for key in handler.path[:-2]:
        group = group[key]
    return Node(handler.document, (), group).text("matcher")


def agent_arguments(plugin: Plugin) -> list[str]:
    """The arguments that undo a plugin's making its own agent the main one, which may lack the tools for a trial."""
    has_agent = any(setting.name == "agent" for setting in Settings.of(plugin).components())
    return ["--agent", "claude"] if has_agent else []


def _when(event: str, group: Node, handler: Node) -> str:
    """Describe when a hook fires, as in "PreToolUse, matcher Bash, if Bash(git *)"."""
    parts = {"": event, "matcher ": group.text("matcher"), "if ": handler.text("if")}
    return ", ".join(label + value for label, value in parts.items() if value)


class Mods(Kind):
    """A TypeScript module that runs inside Claude Code, named in a hooks file."""

    name = "mod"

    @property
    def modules(self) -> list[Node]:
        files = Hooks.of(self.plugin).documents
        return [module for file in files for module in file.root["modules"].elements()]

    def components(self) -> list[Component]:
        return [
            Component(self.name, str(module.value), module.document.path, str(module.value), node=module)
            for module in self.modules
        ]

    def why_not_added(self, json_files: list[dict[str, Any]]) -> str | None:
        return "a plugin can have only one" if self.modules else None


_BUNDLE_SUFFIXES = (".mcpb", ".dxt")


class McpServers(ServerKind):
    """MCP servers, which give Claude further tools."""

    name = "mcp"
    default_place = ".mcp.json"
    manifest_key = ManifestKey(
        "mcpServers", PATHS_OR_INLINE, in_entry="without-manifest", file_suffixes=(".json", *_BUNDLE_SUFFIXES)
    )
    is_common_in_projects = True
    optional_wrapper = "mcpServers"

    @classmethod
    def paths_among(cls, values: list[Node]) -> list[Node]:
        # A bundle may be on the web.
        paths = super().paths_among(values)
        return [path for path in paths if not (path.value.endswith(_BUNDLE_SUFFIXES) and is_url(path.value))]

    def components(self) -> list[Component]:
        return super().components() + [
            Component(self.name, "bundle", bundle.document.path, bundle.value)
            for bundle in self.declared
            if isinstance(bundle.value, str) and not bundle.value.endswith(".json")
        ]


_CHANNEL = Record({"server": FILLED_TEXT}, {"displayName": TEXT, "userConfig": OBJECT}, others="fatal")


class Channels(Kind):
    """An MCP server of the plugin that can push messages into a conversation."""

    name = "channel"
    manifest_key = ManifestKey("channels", ListOf(_CHANNEL))

    def components(self) -> list[Component]:
        return [
            Component(
                self.name,
                channel.text("server"),
                channel.document.path,
                description=channel.text("displayName"),
            )
            for channel in self.declared
        ]


class LspServers(ServerKind):
    """Language servers, which Claude asks about code."""

    name = "lsp"
    runs_when = "when a file of its language is opened"
    default_place = ".lsp.json"
    manifest_key = ManifestKey(
        "lspServers", PATHS_OR_INLINE, in_entry="without-manifest", file_suffixes=(".json",)
    )


MONITORS = ListOf(
    Record(
        keys_with(FILLED_TEXT, "name command description"),
        {"when": shapes.matching('"always" or "on-skill-invoke:NAME"', "always|on-skill-invoke:.+")},
        others="fatal",
    )
)


class Monitors(JsonKind):
    """Background commands whose output Claude is told of."""

    name = "monitor"
    default_place = "monitors/monitors.json"
    manifest_key = ManifestKey(
        "monitors",
        Either("a path or a list of monitors", TEXT, MONITORS),
        in_entry="without-manifest",
        file_suffixes=(".json",),
        level="experimental",
    )

    def components(self) -> list[Component]:
        monitors = [monitor for file in self.documents for monitor in file.root.elements()] + self.inline
        return self.unreadable() + [running(self.name, monitor.text("name"), monitor) for monitor in monitors]


class Settings(Kind):
    """Settings that a plugin brings. Claude Code takes two from it: the main agent, and a status line's command."""

    name = "setting"
    default_place = "settings.json"
    manifest_key = ManifestKey("settings", OBJECT)

    @cached_property
    def document(self) -> JsonDocument | None:
        if not self.plugin.has(self.default_place):
            return None
        return JsonDocument(self.plugin.tree, self.plugin.path(self.default_place))

    def components(self) -> list[Component]:
        found = [unknown_code(self.name, self.document)] if self.document and self.document.fault else []
        # The file wins over the manifest only if Claude Code can read it, so both are listed.
        in_file = [self.document.root] if self.document else []
        for settings in in_file + self.declared:
            if agent := settings.text("agent"):
                description = f"Makes {agent} the main agent of every conversation."
                found.append(Component(self.name, "agent", settings.document.path, description=description))
            if settings.get("subagentStatusLine"):
                found.append(running(self.name, "subagentStatusLine", settings["subagentStatusLine"]))
        return found

    @property
    def marks_a_plugin(self) -> bool:
        # Editors and other tools have a settings.json too, often with comments.
        return self.document is not None and not self.document.fault and self.is_present


class Installer(Kind):
    """The command of a `command` source, which makes the plugin on the user's machine."""

    name = "installer"
    runs_when = "when the plugin is installed"

    def components(self) -> list[Component]:
        entry = self.plugin.entry
        if entry is None or entry["source"].get("source") != "command":
            return []
        return [running(self.name, "source", entry["source"])]
