"""MCP servers, which give Claude further tools."""

from defer_tools_cli.components.json_kind import ServerKind
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.manifest_key import PATHS_OR_INLINE, ManifestKey
from defer_tools_cli.formats.addresses import is_url, without_credentials
from defer_tools_cli.formats.document import Node

_BUNDLE_SUFFIXES = (".mcpb", ".dxt")


class McpServers(ServerKind):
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
            Component(self.name, "bundle", bundle.document.path, without_credentials(bundle.value))
            for bundle in self.declared
            if isinstance(bundle.value, str) and not bundle.value.endswith(".json")
        ]
