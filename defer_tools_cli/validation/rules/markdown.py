"""The frontmatter of skills, commands, agents and output styles."""

import posixpath
import re

from defer_tools_cli.claude_code import names
from defer_tools_cli.components.file_kinds import Agents, Commands, OutputStyles, Skills, Workflows
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.frontmatter import Markdown, tool_rules
from defer_tools_cli.formats.shapes import ANYTHING, NULL, TEXT, Either, Record, Shape
from defer_tools_cli.reporting import first_few
from defer_tools_cli.system.paths import contains_path, relative_path
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule
from defer_tools_cli.validation.rules.files import IGNORED_KEY, check_readable, check_shape
from defer_tools_cli.validation.rules.hooks import check_events
from defer_tools_cli.validation.rules.matchers import UNKNOWN_TOOL, check_tool_names

AGENT_DUPLICATE = Rule(
    "agent-duplicate",
    "error",
    Group.LAYOUT,
    finds="Two agents with one name.",
    effect="Only one of them loads.",
    fix="Rename one.",
)
AGENT_WITHOUT_TOOLS = Rule(
    "agent-without-tools",
    "error",
    Group.LAYOUT,
    finds="An agent none of whose `tools` exists.",
    effect="Claude Code refuses to start it.",
    fix="Name tools in their exact case, or remove the key to allow every tool.",
    example=Example(
        "agents/taster.md", wrong="---\ntools: read, bash\n---", right="---\ntools: Read, Bash\n---"
    ),
)
SKILL_SHADOWED = Rule(
    "skill-shadowed",
    "warning",
    Group.LAYOUT,
    finds="A command or workflow with the name of a skill or command.",
    effect="That name calls only one of them, so the other cannot be reached.",
    fix="Rename one, or remove the command: users can type a skill's name too.",
)
FRONTMATTER_SYNTAX = Rule(
    "frontmatter-syntax",
    "error",
    Group.LAYOUT,
    finds="Frontmatter that does not parse, is not at the start of the file or is never closed.",
    effect="All its fields are lost.",
    fix="Start it on the first line, close it, and quote values that hold `: `.",
    example=Example(
        "skills/tea/SKILL.md",
        wrong='---\ndescription: "Tea" for two\n---',
        right="---\ndescription: '\"Tea\" for two'\n---",
    ),
)
FRONTMATTER_FIELD = Rule(
    "frontmatter-field",
    "error",
    Group.LAYOUT,
    finds="A frontmatter field of the wrong type.",
    effect="The field is dropped, or the component is.",
    fix="Correct the field; quote text that starts with a bracket.",
    example=Example(
        "skills/tea/SKILL.md", wrong="---\ndescription: [beta]\n---", right='---\ndescription: "[beta]"\n---'
    ),
)
DESCRIPTION_MISSING = Rule(
    "description-missing",
    "warning",
    Group.LAYOUT,
    finds="A skill, command or agent with no frontmatter or no description.",
    effect="Claude can hardly tell when to use it.",
    fix="Add a `description` to the frontmatter.",
    example=Example(
        "skills/tea/SKILL.md",
        wrong="---\nname: tea\n---",
        right="---\nname: tea\ndescription: Brews tea. Use when asked for a cup.\n---",
    ),
)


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
_TOOL_NAME = re.compile(r"[\w*-]+")
_LATE = re.compile(r"\ufeff?\s*(?:<!--.*?-->\s*|#[^\n]*\n\s*)?(---)[ \t\r]*(\n.*?)\n---", re.DOTALL)
_LATE_WITHIN = 8000


def check_markdown(checker: Checker, plugin: Plugin) -> None:
    if not plugin.is_present:
        return
    for file in Skills.of(plugin).documents + Commands.of(plugin).documents:
        if _check_frontmatter(checker, plugin, file, _SKILL):
            check_events(checker, plugin, file.root["hooks"])
            if not isinstance(file.data.get("metadata"), dict | None):
                checker.at_key(IGNORED_KEY, file.root["metadata"], "metadata is not a map.", "Make it one.")
    for file in OutputStyles.of(plugin).documents:
        _check_frontmatter(checker, plugin, file, _STYLE)
    _check_agents(checker, plugin)
    _check_shadowing(checker, plugin)


def _check_shadowing(checker: Checker, plugin: Plugin) -> None:
    """Report skills, commands and workflows that another one with the same name hides."""
    skills, commands = Skills.of(plugin), Commands.of(plugin)
    # Of those with one name, the last that is listed here wins.
    named = [(skills.name_of(path), path) for path in skills.files]
    named += [(commands.qualified_name(path, commands.name_of(path)), path) for path in commands.files]
    named += [(workflow.name, workflow.file) for workflow in Workflows.of(plugin).components()]
    winners = dict(named)
    for name, path in named:
        if winners[name] != path:
            checker.at_path(SKILL_SHADOWED, path, f"{winners[name]} has the same name.")


def _check_agents(checker: Checker, plugin: Plugin) -> None:
    default = plugin.path(Agents.default_place)
    first_with: dict[tuple[str, str], str] = {}
    for file in Agents.of(plugin).documents:
        if not _check_frontmatter(checker, plugin, file, _AGENT):
            continue
        for key in names.IGNORED_AGENT_KEYS.intersection(file.data):
            fix = "Call it `tools`." if key == "allowed-tools" else ""
            checker.at_key(IGNORED_KEY, file.root[key], f"{key} has no effect on a plugin's agent.", fix)
        tools = _tool_names(file.root["tools"])
        exist = (name in checker.tools or name in ("*", "Task") or name.startswith("mcp__") for name in tools)
        if tools and not any(exist):
            message = f"None of its tools exists: {first_few(tools, 4)}."
            checker.at_value(AGENT_WITHOUT_TOOLS, file.root["tools"], message)
        if file.root.get("tools") == []:
            message = "The agent starts with no tools."
            checker.at_value(UNKNOWN_TOOL, file.root["tools"], message, "Remove the key to allow every tool.")
        folder, filename = posixpath.split(file.path)
        name = file.root.text("name") or filename.removesuffix(".md")
        # A subfolder of agents/ becomes part of the name.
        subfolder = relative_path(default, folder) if contains_path(default, folder) else ""
        first = first_with.setdefault((subfolder, name), file.path)
        if first != file.path:
            checker.at_key(AGENT_DUPLICATE, file.root["name"], f"{first} is called {name} too.")


def _check_frontmatter(checker: Checker, plugin: Plugin, file: Markdown, shape: Record) -> bool:
    """Check a file's frontmatter against `shape`, and return whether it has frontmatter that parses."""
    if not check_readable(checker, file, FRONTMATTER_SYNTAX):
        return False
    if file.data is None:
        late = _LATE.match(file.text[:_LATE_WITHIN])
        if file.is_unclosed:
            message = "The frontmatter is never closed."
            checker.in_text(FRONTMATTER_SYNTAX, file, 0, message, "End it with ---.")
        elif late and any(f"\n{key}:" in late[2] for key in shape.fields):
            message = "The frontmatter does not start the file."
            checker.in_text(FRONTMATTER_SYNTAX, file, late.start(1), message, "Remove what comes before it.")
        elif shape is not _STYLE:
            checker.in_text(DESCRIPTION_MISSING, file, 0, "The file has no frontmatter.")
        return False
    check_shape(checker, FRONTMATTER_FIELD, file.root, shape)
    if "description" not in file.data and shape is not _STYLE:
        checker.in_text(DESCRIPTION_MISSING, file, 0, "The frontmatter has no description.")
    for key in _TOOL_KEYS:
        check_tool_names(checker, plugin, file.root[key], _tool_names(file.root[key]))
    return True


def _tool_names(node: Node) -> list[str]:
    return [name for rule in tool_rules(node) for name in _TOOL_NAME.findall(rule.partition("(")[0])]
