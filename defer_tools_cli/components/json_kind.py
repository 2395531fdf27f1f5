"""Kinds whose components are described in JSON: in a default file, in declared files, or inline."""

import posixpath
from functools import cached_property
from typing import Any, ClassVar

from defer_tools_cli.components.kind import Component, Kind
from defer_tools_cli.components.manifest_key import ManifestKey
from defer_tools_cli.formats.addresses import without_credentials
from defer_tools_cli.formats.document import JsonDocument, Node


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
        return [
            root[wrapper] if wrapper and root.get(wrapper) is not None else root for root in roots
        ] + self.inline

    @property
    def servers(self) -> list[tuple[str, Node]]:
        named = [pair for servers in self.server_maps for pair in servers.fields()]
        # In a list, a server goes by its position.
        return named + [
            (str(server.path[-1]), server) for servers in self.server_maps for server in servers.elements()
        ]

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
    return Component(
        kind,
        name,
        node.document.path,
        without_credentials(" ".join(words)),
        node.text("description"),
        node=node,
    )


def unknown_code(kind: str, document: JsonDocument) -> Component:
    """A placeholder component for a file that dtm cannot read, and that Claude Code may still run."""
    runs = f"{posixpath.basename(document.path)} cannot be read"
    return Component(kind, "unknown", document.path, runs, is_unreadable=True)
