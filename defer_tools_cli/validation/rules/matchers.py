"""Hook matchers, and names of tools."""

import re
from collections.abc import Iterable

from defer_tools_cli.claude_code import hook_facts, names
from defer_tools_cli.components.file_kinds import Agents
from defer_tools_cli.components.json_kinds import McpServers
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.deferral.entries import is_mcp_tool, server_of, server_prefix
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import shown
from defer_tools_cli.reporting import near_miss
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule

UNKNOWN_TOOL = Rule(
    "unknown-tool",
    "warning",
    Group.FILES,
    finds="A likely misspelling of a tool's name, or a matcher or list that names no tool.",
    effect="The name matches no tool.",
    fix="Correct it. If it is new, add it to `known.tools` in dtm.toml.",
    example=Example(
        "agents/taster.md", wrong="---\ntools: Read, WebFecth\n---", right="---\ntools: Read, WebFetch\n---"
    ),
)
NAME_UNSCOPED = Rule(
    "name-unscoped",
    "warning",
    Group.HOOKS,
    finds="One of the plugin's own MCP tools or agents, named without the plugin's prefix.",
    effect="The name matches only a server or agent that the user happens to have.",
    fix="Use the full name.",
)
HOOK_MATCHER = Rule(
    "hook-matcher",
    "error",
    Group.HOOKS,
    finds="A matcher that can match nothing: an invalid regular expression, `Tool(pattern)`, "
    "or a value that its event never has.",
    effect="The hook never fires.",
    fix="Give names joined by |, or a regular expression.",
    example=Example(
        "hooks/hooks.json",
        wrong='{"hooks": {"PreToolUse": [{\n  "matcher": "Bash(git *)",\n'
        '  "hooks": [{"type": "command", "command": "date"}]\n}]}}',
        right='{"hooks": {"PreToolUse": [{\n  "matcher": "Bash",\n'
        '  "hooks": [{"type": "command", "if": "Bash(git *)", "command": "date"}]\n}]}}',
    ),
)


_PERMISSION_RULE = re.compile(r"(?:^|[|,] ?)([A-Z]\w*|mcp__[\w-]+__[\w-]*[a-zA-Z0-9])\(([^()]*)\)(?=$|[|,])")
_NOT_IN_A_NAME = re.compile(r"^[^\[(]*(?:[ /]|\\[.s/])(?![*?{])")
_MOST_NAMES_COMPARED = 200


def check_matcher(checker: Checker, plugin: Plugin, event: str, node: Node) -> None:
    matcher: str = node.value
    if matcher == "*" or hook_facts.ignores_matcher(event):
        return
    is_about_tools, listed = event in names.TOOL_EVENTS, hook_facts.names_in(matcher)
    if is_about_tools and listed is None and (rule := _permission_rule(checker, matcher)):
        fix = f'Match "{rule[1]}", and put "if": {shown(f"{rule[1]}({rule[2]})")} on the handler.'
        checker.at_value(HOOK_MATCHER, node, f"{shown(matcher)} is a permission rule, not a matcher.", fix)
    elif reason := why_never_matched(event, matcher, checker.tools):
        checker.at_value(HOOK_MATCHER, node, f"{shown(matcher)} {reason}.")
    elif is_about_tools:
        check_tool_names(checker, plugin, node, listed or re.findall(r"mcp__[\w-]+", matcher))
        # A capital may mean a tool that is newer than dtm.
        if listed and not any(
            name[0].isupper() or name in checker.tools or is_mcp_tool(name) or near_miss(name, checker.tools)
            for name in listed
        ):
            fix = "A matcher needs whole tool names. For all of a server's tools, write mcp__SERVER__.*"
            checker.at_value(UNKNOWN_TOOL, node, f"{shown(matcher)} names no tool.", fix)
    elif event.startswith("Subagent"):
        for name in own_agents(plugin).intersection(listed or ()):
            message = f"The plugin's own agent is called {plugin.declared('name')}:{name}."
            checker.at_value(NAME_UNSCOPED, node, message)


def own_agents(plugin: Plugin) -> set[str]:
    """The names, without the plugin's prefix, of its agents that no built-in one shares."""
    agents = Agents.of(plugin)
    return {agents.offered_as(agent)[0] for agent in agents.components()} - names.BUILT_IN_AGENTS


def why_never_matched(event: str, matcher: str, tools: frozenset[str]) -> str | None:
    """Why `matcher` can never match on `event`, or None unless that is certain."""
    facts, listed = hook_facts.facts_of(event), hook_facts.names_in(matcher)
    is_regex = listed is None and matcher != "*" and event != "FileChanged"
    if is_regex and (problem := hook_facts.regex_problem(matcher)):
        return f"is not a regular expression: {problem}"
    if facts and facts.values and hook_facts.matching(matcher, facts.values) == []:
        return f"matches none of the values of {event}: {', '.join(facts.values)}"
    # Any word may be in the name of an MCP tool, but no space, slash or dot is.
    alternatives = matcher.split("|") if listed is None else listed
    is_text = bool(alternatives) and all(_NOT_IN_A_NAME.search(part.strip()) for part in alternatives)
    if event in names.TOOL_EVENTS and is_text and hook_facts.matching(matcher, tools) == []:
        return "is compared with a tool's name, not with its command or file"
    return None


def check_tool_names(checker: Checker, plugin: Plugin, node: Node, listed: Iterable[str]) -> None:
    """Report misspelt tool names, and the plugin's own MCP tools named without the plugin's prefix."""
    others = [name for name in listed if name not in names.TOOLS and name not in names.FORMER_TOOLS]
    for name in others[:_MOST_NAMES_COMPARED]:
        server = server_of(name)
        if server and server in dict(McpServers.of(plugin).servers):
            prefix = server_prefix(f"plugin:{plugin.name}:{server}")
            if prefix not in node.document.text:
                message = f"The tools of the plugin's own server start with {prefix}."
                checker.at_value(NAME_UNSCOPED, node, message)
        meant = None if name.startswith("mcp__") or name in checker.tools else near_miss(name, checker.tools)
        if meant:
            checker.at_value(UNKNOWN_TOOL, node, f"There is no tool {name}.", f"Did you mean {meant}?")


def _permission_rule(checker: Checker, matcher: str) -> re.Match[str] | None:
    """The first part of `matcher` that is a permission rule such as `Bash(git *)`, if any."""
    for rule in _PERMISSION_RULE.finditer(matcher):
        # Task(Create|Update) and Bash(.*) are regular expressions that do match tools.
        endings = rule[2].split("|")
        matches = any(ending in (".*", ".+") or rule[1] + ending in checker.tools for ending in endings)
        is_tool = rule[1] in checker.tools | names.FORMER_TOOLS or (
            rule[1].startswith("mcp__") and "|" not in rule[2] and not rule[2].startswith("_")
        )
        if is_tool and not matches:
            return rule
    return None
