"""The lists in defer-tools."""

from defer_tools_cli.claude_code import names
from defer_tools_cli.components.json_kinds import Mods
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.deferral.arrays import DEFERRED, KEPT, MODULE, declares_lists, read_array
from defer_tools_cli.deferral.entries import HOOK_ENTRIES, is_extended, is_mcp_tool
from defer_tools_cli.formats.document import Document
from defer_tools_cli.formats.shapes import shown
from defer_tools_cli.reporting import did_you_mean
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Group, Rule
from defer_tools_cli.validation.rules.files import report_unreadable

TOOL_LIST_INVALID = Rule(
    "tool-list-invalid",
    "error",
    Group.HOOKS,
    finds="ToolSearch in a list of defer-tools.",
    effect="Claude needs it to load any deferred tool, so it cannot be in either list.",
    fix="Run `dtm remove-tool ToolSearch`.",
)
TOOL_LIST_NAME = Rule(
    "tool-list-name",
    "warning",
    Group.HOOKS,
    finds="An unknown or repeated name in a list of defer-tools, or a list that dtm cannot manage.",
    effect="That part of the list does nothing, or cannot be edited with dtm.",
    fix="Correct or remove it. If it is new, add it to `known.tools` in dtm.toml.",
)


def check_tool_lists(checker: Checker, plugin: Plugin) -> None:
    if not Mods.of(plugin).modules:
        return
    document = Document(plugin.tree, plugin.path(MODULE))
    if document.fault or DEFERRED not in document.text or not declares_lists(document.text):
        return
    try:
        listed = [*read_array(document.text, DEFERRED), *read_array(document.text, KEPT)]
    except UnreadableError as error:
        if "syntax error" not in error.reason:
            report_unreadable(checker, TOOL_LIST_NAME, document, error)
        return
    seen = set()
    for entry in listed:
        if entry.name == names.TOOL_SEARCH:
            checker.in_text(TOOL_LIST_INVALID, document, entry.offset, "ToolSearch is listed.")
        elif entry.name in seen:
            message = f"{entry.name} is listed twice."
            checker.in_text(TOOL_LIST_NAME, document, entry.offset, message, "Remove one.")
        elif entry.name not in checker.tools and not is_mcp_tool(entry.name) and not is_extended(entry.name):
            message = f"dtm knows no tool {shown(entry.name)}."
            fix = did_you_mean(entry.name, HOOK_ENTRIES if entry.name.startswith("Hook(") else checker.tools)
            checker.in_text(TOOL_LIST_NAME, document, entry.offset, message, fix)
        seen.add(entry.name)
