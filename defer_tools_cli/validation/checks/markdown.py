"""The frontmatter of skills, commands, agents and output styles."""

import posixpath
import re

from defer_tools_cli.claude_code import names
from defer_tools_cli.components.kinds.agent import Agents
from defer_tools_cli.components.kinds.command import Commands
from defer_tools_cli.components.kinds.output_style import OutputStyles
from defer_tools_cli.components.kinds.skill import Skills
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.frontmatter import Markdown
from defer_tools_cli.formats.shapes import ANYTHING, NULL, TEXT, Either, Record, Shape
from defer_tools_cli.system.paths import contains_path, relative_path
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.checks.hooks import check_events
from defer_tools_cli.validation.checks.matchers import check_tool_names

_TEXT_FIELDS: dict[str, Shape] = {
    "name": Either("a string", TEXT, NULL),
    "description": Either("text", TEXT, shapes.NUMBER, shapes.FLAG, NULL),
}
_TOOLS = {"allowed-tools": Either("a string or a list of strings", TEXT, shapes.TEXTS, NULL)}
_SHELL = shapes.text_that(
    "bash or powershell", lambda shell: shell.strip().lower() in ("bash", "powershell", "")
)
_SKILL = Record(
    {},
    dict.fromkeys(names.SKILL_KEYS, ANYTHING)
    | _TEXT_FIELDS
    | _TOOLS
    | {
        "shell": Either(_SHELL.expected, _SHELL, NULL),
        "hooks": Either("a map of events", shapes.OBJECT, NULL),
    },
)
_AGENT = Record(
    {}, dict.fromkeys(names.AGENT_KEYS | names.IGNORED_AGENT_KEYS, ANYTHING) | _TEXT_FIELDS | _TOOLS
)
_STYLE = Record({}, dict.fromkeys(names.STYLE_KEYS, ANYTHING))
_TOOL_KEYS = ("allowed-tools", "disallowed-tools", "tools", "disallowedTools")
_LATE = re.compile(r"\ufeff?\s*(?:<!--.*?-->\s*|#[^\n]*\n\s*)?(---)[ \t\r]*(\n.*?)\n---", re.DOTALL)
_LATE_WITHIN = 8000


def check_markdown(checker: Checker, plugin: Plugin) -> None:
    for file in Skills.of(plugin).documents + Commands.of(plugin).documents:
        if _check_frontmatter(checker, file, _SKILL):
            check_events(checker, plugin, file.root["hooks"])
            if not isinstance(file.data.get("metadata"), dict | None):
                checker.at_key("ignored-key", file.root["metadata"], "metadata is not a map.", "Make it one.")
    for file in OutputStyles.of(plugin).documents:
        _check_frontmatter(checker, file, _STYLE)
    _check_agents(checker, plugin)


def _check_agents(checker: Checker, plugin: Plugin) -> None:
    first_with: dict[tuple[str, str], str] = {}
    for file in Agents.of(plugin).documents:
        if not _check_frontmatter(checker, file, _AGENT):
            continue
        for key in names.IGNORED_AGENT_KEYS.intersection(file.data):
            fix = "Call it `tools`." if key == "allowed-tools" else ""
            checker.at_key("ignored-key", file.root[key], f"{key} has no effect on a plugin's agent.", fix)
        folder, filename = posixpath.split(file.path)
        name = file.root.text("name") or filename.removesuffix(".md")
        # A subfolder of agents/ becomes part of the name.
        subfolder = (
            relative_path(plugin.path("agents"), folder)
            if contains_path(plugin.path("agents"), folder)
            else ""
        )
        first = first_with.setdefault((subfolder, name), file.path)
        if first != file.path:
            checker.at_key("agent-duplicate", file.root["name"], f"{first} is called {name} too.")


def _check_frontmatter(checker: Checker, file: Markdown, shape: Record) -> bool:
    """Returns whether the file has frontmatter that parses."""
    if not checker.check_readable(file, "frontmatter-syntax"):
        return False
    if file.data is None:
        if file.is_unclosed:
            checker.in_text(
                "frontmatter-syntax", file, 0, "The frontmatter is never closed.", "End it with ---."
            )
        elif (late := _LATE.match(file.text[:_LATE_WITHIN])) and any(
            f"\n{key}:" in late[2] for key in shape.fields
        ):
            message = "The frontmatter does not start the file."
            checker.in_text(
                "frontmatter-syntax", file, late.start(1), message, "Remove what stands before it."
            )
        elif shape is not _STYLE:
            checker.in_text("description-missing", file, 0, "The file has no frontmatter.")
        return False
    checker.check_shape("frontmatter-field", file.root, shape)
    if "description" not in file.data and shape is not _STYLE:
        checker.in_text("description-missing", file, 0, "The frontmatter has no description.")
    for key in _TOOL_KEYS:
        if key in file.data:
            listed = " ".join(file.root[key].strings()) or file.root.text(key)
            check_tool_names(
                checker, file.root[key], re.findall(r"[\w-]+", re.sub(r"\([^)]*\)?", " ", listed))
            )
    return True
