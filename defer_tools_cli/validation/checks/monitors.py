"""Monitors."""

from defer_tools_cli.components.kinds.monitor import MONITORS, Monitors
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.validation.checker import Checker


def check_monitors(checker: Checker, plugin: Plugin) -> None:
    for file in Monitors.of(plugin).documents:
        if checker.check_readable(file):
            checker.check_shape("manifest-field", file.root, MONITORS)
