"""Changes that no version announces."""

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.reporting.spelling import first_few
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


def check_releases(checker: Checker, plugins: list[Plugin], ref: str) -> None:
    from defer_tools_cli.marketplace.releases import changed_since

    changed = changed_since(checker.tree, plugins, ref)
    for plugin in plugins:
        if files := changed.get(plugin.name):
            checker.plugin = plugin.name
            version = next(node["version"] for node in plugin.declarations if node.text("version"))
            message = f"{first_few(files)} changed since {ref}, but the version is still {plugin.version}."
            checker.at_value(VERSION_NOT_BUMPED, version, message, f"Run `dtm bump {plugin.name}`.")
