"""Which marketplace and plugin names Claude Code accepts, as seen on `names.SEEN_ON`."""

import re

from defer_tools_cli.claude_code.names import words

LONGEST_PLUGIN_NAME = 128
NAME_RULE = "Use letters, digits, '.', '_' and '-', starting with a letter or digit."
DESKTOP_MARKETPLACES = words("org org-provisioned unknown")

_INTERNAL_MARKETPLACES = words("inline builtin skills-dir synced claude-plugin-test")
_VENDOR_MARKETPLACES = words("""
    claude-code-marketplace claude-code-plugins claude-plugins-official anthropic-marketplace
    anthropic-plugins agent-skills anthropic-agent-skills life-sciences knowledge-work-plugins
    claude-for-legal claude-for-financial-services financial-services-plugins first-party-plugins
    claude-tag-plugins claude-community claude-plugins-community healthcare anthropic-plugin-directory
    claude-plugin-directory
""")
_VENDOR = "(?:claude|anthropic)"
_IMITATION = re.compile(rf"^{_VENDOR}-*(?:plugins|marketplace)|{_VENDOR}-*official|official-*{_VENDOR}")
_VENDOR_PLUGIN = re.compile(
    rf"^(?:claude|anthropics?)(?:-|$)|^cc-plugin-|(?:^|-)(?:official-{_VENDOR}s?|{_VENDOR}s?-official)(?:-|$)"
)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_SEPARATORS = re.compile(r"[^a-z0-9]+")
_KEBAB = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")


def is_well_formed(name: str) -> bool:
    return _NAME.fullmatch(name) is not None and ".." not in name


def is_kebab_case(name: str) -> bool:
    return _KEBAB.fullmatch(name) is not None


def is_vendor_marketplace(name: str) -> bool:
    """Whether only a repository under github.com/anthropics may use `name`."""
    return name.lower().replace(".", "-").rstrip("-") in _VENDOR_MARKETPLACES


def is_forbidden_marketplace(name: str) -> bool:
    """Whether nobody may use `name`."""
    lower = name.lower()
    imitates = _IMITATION.search(_hyphenated(name)) is not None and not is_vendor_marketplace(name)
    return imitates or lower in _INTERNAL_MARKETPLACES or lower.startswith("claudeai-")


def is_vendor_plugin(name: str) -> bool:
    """Whether the plugin name `name` is reserved for Anthropic."""
    return _VENDOR_PLUGIN.search(_hyphenated(name)) is not None


def mentions_vendor(name: str) -> bool:
    return not {"claude", "anthropic", "anthropics"}.isdisjoint(_hyphenated(name).split("-"))


def is_vendor_remote(url: str) -> bool:
    """Whether `url` is a repository under github.com/anthropics."""
    return re.match(r"(?i)(?:\w+://)?(?:[^/@]+@)?github\.com[:/]anthropics/", url) is not None


def _hyphenated(name: str) -> str:
    return _SEPARATORS.sub("-", name.lower())
