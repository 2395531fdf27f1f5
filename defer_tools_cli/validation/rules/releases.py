"""Plugins that changed without getting a new, unused version."""

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.document import Node
from defer_tools_cli.marketplace.releases import changed_since, reused_since
from defer_tools_cli.reporting import first_few
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Group, Rule

VERSION_NOT_BUMPED = Rule(
    "version-not-bumped",
    "error",
    Group.MANIFESTS,
    finds="With --since: a plugin whose files changed while its version did not.",
    effect="Those who have it installed never get the change.",
    fix="Run `dtm bump --changed`.",
)
VERSION_REUSED = Rule(
    "version-reused",
    "error",
    Group.MANIFESTS,
    finds="With --since: a version that a tag or an earlier commit already used for different content.",
    effect="Those who ever had that version get the old content from Claude Code's cache.",
    fix="Run `dtm bump`, which goes past every released version.",
)


def check_releases(checker: Checker, plugins: list[Plugin], ref: str) -> None:
    changed = changed_since(checker.tree, plugins, ref)
    for plugin in plugins:
        if files := changed.get(plugin.name):
            checker.plugin = plugin.name
            message = f"{first_few(files)} changed since {ref}, but the version is still {plugin.version}."
            fix = f"Run `dtm bump {plugin.name}`."
            checker.at_value(VERSION_NOT_BUMPED, _version_of(plugin), message, fix)
    for plugin in reused_since(checker.tree, plugins, ref):
        checker.plugin = plugin.name
        message = f"{plugin.version} was already released, with other content."
        checker.at_value(VERSION_REUSED, _version_of(plugin), message, f"Run `dtm bump {plugin.name}`.")


def _version_of(plugin: Plugin) -> Node:
    """The node of the plugin's version, in its manifest or its entry."""
    return next(node["version"] for node in plugin.declarations if node.text("version"))
