"""Giving the plugin's prefix to the names of imported servers, agents, skills and commands."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from defer_tools_cli.authoring.respelling import tool_stem
from defer_tools_cli.claude_code import hook_facts
from defer_tools_cli.claude_code.names import TOOL_EVENTS
from defer_tools_cli.deferral.entries import server_prefix

# The fields of a hook's input that hold a name which the import changes.
_NAME_FIELDS = re.compile(r"agent_type|command_name|mcp_server_name|tool_input\W+skill")


class Prefixing:
    """Rewrites names for the plugin `plugin`, and collects `warnings` about those that it cannot be sure of.

    `agents` and `commands` map each name in the project to its name in the plugin. Skills count as commands.
    """

    def __init__(
        self, plugin: str, servers: Collection[str], agents: Mapping[str, str], commands: Mapping[str, str]
    ) -> None:
        self.agents, self._commands = agents, commands
        self._servers = {server: f"plugin:{plugin}:{server}" for server in servers}
        self._tool_prefix = tool_stem(plugin).removeprefix("mcp__")
        self.warnings: list[str] = []

    def in_text(self, text: str) -> str:
        """`text` with its tool names, @agent- mentions and rules such as Agent(NAME) rewritten."""
        for names in self._servers.items():
            old, new = (server_prefix(name).removesuffix("__") for name in names)
            text = re.sub(rf"\b{old}(?=__|(?![\w-]))", new, text)
        text = _renamed(text, r"""@agent-|@"(?=[\w-]+ \(agent\)")|\b(?:Agent|Task)\(""", self.agents)
        return _renamed(text, r"\bSkill\(", self._commands)

    def in_prompt(self, text: str) -> str:
        """A skill, command or agent with the names that it tells Claude to use rewritten."""
        return _renamed(self.in_text(text), r"""\bsubagent_type["'`]?(?: ?[:=] ?| )["'`]?""", self.agents)

    def check_code(self, code: str, place: str) -> None:
        """Warn if a hook's code may compare its input with a name that has changed."""
        if not _NAME_FIELDS.search(code):
            return
        used = set(re.findall(r"[\w-]+", code))
        for old, new in {**self._servers, **self._commands, **self.agents}.items():
            if old in used:
                self.warnings.append(
                    f"{place} may compare a name with {old}, which is {new} in the plugin. Check it."
                )

    def in_handler(self, handler: dict[str, Any]) -> dict[str, Any]:
        """A hook's handler with the server that it calls under its name in the plugin."""
        server = self._servers.get(str(handler.get("server"))) if handler.get("type") == "mcp_tool" else None
        return handler | {"server": server} if server else handler

    def in_matcher(self, event: str, matcher: str) -> str:
        """A matcher that accepts in the plugin what `matcher` accepts in the project."""
        if event in TOOL_EVENTS:
            # What is left are patterns such as mcp__(guard|db)__.*, which may match an imported server's tools.
            matcher = self.in_text(matcher)
            if not self._servers or hook_facts.names_in(matcher) is not None:
                return matcher
            return re.sub(r"mcp__(?!plugin_|\.[*+]|[\w-]+__)", f"mcp__(?:{self._tool_prefix})?", matcher)
        renamed = self._names_matched_by(event)
        before, after = (hook_facts.matching(matcher, names) for names in (renamed, renamed.values()))
        if renamed and (before is None or after is None or set(after) - {renamed[name] for name in before}):
            self.warnings.append(
                f"Check the {event} matcher {matcher}: names now start with the plugin's, as in {min(renamed.values())}."
            )
        lost = [renamed[name] for name in before or () if renamed[name] not in (after or ())]
        if not lost:
            return matcher
        # With a colon in it, a matcher is a regular expression, and so needs anchors.
        if listed := hook_facts.names_in(matcher):
            return _exactly([renamed.get(name, name) for name in listed])
        return f"{_exactly(lost)}|{matcher}"

    def _names_matched_by(self, event: str) -> Mapping[str, str]:
        """The changed names that a matcher on `event` is compared with."""
        if event.startswith("Subagent"):
            return self.agents
        if event.startswith("Elicitation"):
            return self._servers
        return self._commands if event == "UserPromptExpansion" else {}


def _renamed(text: str, before: str, names: Mapping[str, str]) -> str:
    """`text` with each of `names` that follows the pattern `before` replaced by its new name."""
    return re.sub(rf"({before})([\w:-]*\w)", lambda found: found[1] + names.get(found[2], found[2]), text)


def _exactly(names: list[str]) -> str:
    return "^(?:" + "|".join(name.replace(".", r"\.") for name in names) + ")$"
