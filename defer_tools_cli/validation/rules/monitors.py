"""Monitors."""

from defer_tools_cli.components.kinds.monitor import MONITORS, Monitors
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rules.files import check_readable
from defer_tools_cli.validation.rules.keys import check_shape
from defer_tools_cli.validation.rules.manifest import MANIFEST_FIELD


def check_monitors(checker: Checker, plugin: Plugin) -> None:
    for file in Monitors.of(plugin).documents:
        if check_readable(checker, file):
            check_shape(checker, MANIFEST_FIELD, file.root, MONITORS)
