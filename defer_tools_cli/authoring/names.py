"""Refusing a name before anything is written."""

import re
import unicodedata

from defer_tools_cli.claude_code import reserved
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.vendor import is_vendor_repository
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.host import WINDOWS


def slug(text: str) -> str:
    """`text` as a kebab-case ASCII name."""
    unaccented = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", unaccented.lower()).strip("-")


def require_marketplace_name(name: str) -> None:
    if not reserved.is_well_formed(name):
        raise DtmError(
            f"{name!r} cannot be a marketplace's name.", f"{reserved.NAME_RULE} Give it with --name."
        )
    if reserved.is_forbidden_marketplace(name) or reserved.is_vendor_marketplace(name):
        raise DtmError(f"Claude Code reserves the marketplace name {name}.", "Choose another with --name.")


def require_plugin_name(marketplace: Marketplace, name: str, hint: str, replacing: str = "") -> None:
    """Refuse `name` unless a new entry can have it. `hint` says how to give another."""
    if not reserved.is_well_formed(name):
        raise DtmError(f"{name!r} cannot be a plugin's name.", f"{reserved.NAME_RULE} {hint}")
    if len(name) > reserved.LONGEST_PLUGIN_NAME or not WINDOWS.allows_name(name):
        raise DtmError(f"{name} cannot be a folder's name on every system.", hint)
    if reserved.is_vendor_plugin(name) and not is_vendor_repository(marketplace.root):
        raise DtmError(f"The plugin name {name} is reserved for Anthropic.", hint)
    for other in marketplace.by_name:
        if other.lower() == name.lower() and other != replacing:
            raise DtmError(f"The marketplace {marketplace.name} already has a plugin {other}.", hint)


def require_new_plugin_name(marketplace: Marketplace, name: str, hint: str) -> None:
    """Refuse `name` unless a new entry can have it and Claude Code's strict validation accepts it."""
    require_plugin_name(marketplace, name, hint)
    if not reserved.is_kebab_case(name) or reserved.mentions_vendor(name):
        rule = "Use lower-case words joined by hyphens, without claude or anthropic."
        raise DtmError(f"Claude Code warns of the plugin name {name}.", rule)
