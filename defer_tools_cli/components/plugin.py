"""A plugin: its folder, its manifest, and its entry in a catalog."""

import os
from functools import cached_property
from typing import Any

from defer_tools_cli.formats.document import JsonDocument, Node
from defer_tools_cli.formats.secrets import without_tokens
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.paths import join, normalized
from defer_tools_cli.system.tree import Tree

CATALOG = ".claude-plugin/marketplace.json"
TOP_LEVEL_CATALOG = "marketplace.json"
MANIFEST = ".claude-plugin/plugin.json"


class Plugin:
    """An entry of the catalog, or a lone plugin. `folder` is None unless its source is a relative path."""

    def __init__(self, tree: Tree, folder: str | None, entry: Node | None = None) -> None:
        self.tree, self.folder, self.entry = tree, folder, entry
        # What `Kind.of` has read.
        self.kinds_read: dict[type, Any] = {}

    def forget_components(self) -> None:
        """Drop the cached components, so that thousands of plugins' files need not stay in memory."""
        self.kinds_read.clear()

    @property
    def is_present(self) -> bool:
        """Whether the plugin's folder exists in the tree."""
        return self.folder is not None and self.tree.kind(self.folder) == "folder"

    def path(self, name: str) -> str:
        """The path in the tree of the plugin's file `name`."""
        return join(self.folder or "", name)

    @cached_property
    def manifest(self) -> JsonDocument | None:
        return JsonDocument(self.tree, self.path(MANIFEST)) if self.has(MANIFEST) else None

    @cached_property
    def declarations(self) -> list[Node]:
        """The manifest and the entry, whichever exist. The first takes precedence."""
        return [node for node in (self.manifest.root if self.manifest else None, self.entry) if node]

    @property
    def main_declaration(self) -> Node | None:
        """The manifest or, if there is none, the entry."""
        return next(iter(self.declarations), None)

    def resolve(self, node: Node) -> str | None:
        """The path in the tree that `node` names, unless it leaves the plugin."""
        path = normalized(node.value) if isinstance(node.value, str) and self.folder is not None else None
        return None if path is None else self.path(path)

    def has(self, name: str) -> bool:
        """Whether the plugin has a file or folder at `name`."""
        return self.folder is not None and self.tree.kind(join(self.folder, name)) is not None

    def declared(self, key: str) -> str:
        """The string at `key` in the manifest, else in the entry, else ""."""
        return next(filter(None, (node.text(key) for node in self.declarations)), "")

    @cached_property
    def name(self) -> str:
        listed = self.entry.text("name") if self.entry else ""
        return listed or self.declared("name") or os.path.basename(self.tree.absolute(self.folder or ""))

    @property
    def version(self) -> str:
        return self.declared("version")

    @property
    def description(self) -> str:
        listed = self.entry.text("description") if self.entry else ""
        return without_tokens(listed or self.declared("description"))

    def local_folder(self) -> str:
        """The plugin's folder. Raises DtmError if it is missing, or if the plugin is stored elsewhere."""
        if self.folder is None:
            raise DtmError(f"{self.name} is not stored in this marketplace.", "Change it at its source.")
        if not self.is_present:
            raise DtmError(f"The folder of {self.name}, {self.folder}, is missing.", "Run `dtm validate`.")
        return self.folder
