"""A plugin's settings.json."""

from defer_tools_cli.components.kinds.settings import Settings
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule
from defer_tools_cli.validation.rules.files import report_unreadable

SETTINGS_UNREADABLE = Rule(
    "settings-unreadable",
    "warning",
    Group.FILES,
    finds="A settings.json at the top of a plugin that is not strict JSON.",
    effect="The plugin loads without those settings.",
    fix="Write strict JSON. If the file is for another tool, move it.",
    example=Example("settings.json", wrong='{"agent": "taster",}', right='{"agent": "taster"}'),
)


def check_settings(checker: Checker, plugin: Plugin) -> None:
    if (file := Settings.of(plugin).document) and file.fault:
        report_unreadable(checker, SETTINGS_UNREADABLE, file, file.fault)
