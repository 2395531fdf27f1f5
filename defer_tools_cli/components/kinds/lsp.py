"""Language servers, which Claude asks about code."""

from defer_tools_cli.components.json_kind import ServerKind
from defer_tools_cli.components.manifest_key import PATHS_OR_INLINE, ManifestKey


class LspServers(ServerKind):
    name = "lsp"
    runs_when = "when a file of its language is opened"
    default_place = ".lsp.json"
    manifest_key = ManifestKey(
        "lspServers", PATHS_OR_INLINE, in_entry="without-manifest", file_suffixes=(".json",)
    )
