"""Why Claude Code would refuse the commands that a page offers."""

from defer_tools_cli.claude_code.names import words
from defer_tools_cli.claude_code.reserved import is_vendor_marketplace, is_vendor_plugin, is_well_formed
from defer_tools_cli.components.plugin import CATALOG, MANIFEST, TOP_LEVEL_CATALOG
from defer_tools_cli.publishing.snapshot import Snapshot

_STOP_ADDING = words("catalog-field marketplace-name")
# In an entry or a manifest, these can stop a whole plugin. Other errors cost it only a component.
_STOP_A_PLUGIN = words("""
    entry-field entry-conflict source-invalid source-prefix source-unreachable plugin-name json-syntax file-unreadable
    manifest-field option-invalid path-prefix path-invalid dependency-missing dependency-version
""")


def against_adding(snapshot: Snapshot) -> list[str]:
    if is_vendor_marketplace(snapshot.name):
        # Anthropic's own repository passes validation, but a copy at this address is not it.
        return [f"Only a repository under github.com/anthropics may be called {snapshot.name}."]
    return [error.message for error in snapshot.errors if error.rule in _STOP_ADDING]


def against_installing(snapshot: Snapshot, name: str) -> list[str]:
    # Only Claude Code's validator objects to a name that is reserved for Anthropic.
    rules = (
        _STOP_A_PLUGIN - {"plugin-name"}
        if is_vendor_plugin(name) and is_well_formed(name)
        else _STOP_A_PLUGIN
    )
    return [
        error.message
        for error in snapshot.errors
        if error.plugin == name
        and error.rule in rules
        and error.file.endswith((MANIFEST, CATALOG, TOP_LEVEL_CATALOG))
    ]
