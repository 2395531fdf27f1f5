"""Whether an agent started with the tools that it names."""

from collections.abc import Sequence

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.permissions import includes
from defer_tools_cli.components.json_kinds import McpServers
from defer_tools_cli.components.kind import Component
from defer_tools_cli.deferral.entries import server_prefix
from defer_tools_cli.reporting import first_few
from defer_tools_cli.testing.driving import Recording
from defer_tools_cli.testing.plugin_under_test import PluginUnderTest
from defer_tools_cli.testing.verdicts import Verdict, failed

# Claude Code searches through Bash in place of these, if an agent has Bash.
_PART_OF_BASH = ("Glob", "Grep")


def judge_tools(
    tested: PluginUnderTest, agent: Component, named: Sequence[str], given: list[str], recording: Recording
) -> Verdict:
    """The verdict on an agent that names the tools `named`, and started with those `given`."""
    missing = [
        name
        for name in named
        if not any(includes(name, tool) for tool in given) and not (name in _PART_OF_BASH and "Bash" in given)
    ]
    if wrong := [name for name in missing if _can_never_work(tested, name, recording)]:
        fix = (
            f" The tools of the plugin's own servers start with mcp__plugin_{tested.prefix}_."
            if "mcp__" in wrong[0]
            else ""
        )
        return failed(
            agent, f"It starts without {first_few(wrong, 5)}, which it names: there is no such tool.{fix}"
        )
    if missing:
        return Verdict(
            agent,
            "passed",
            f"It starts without {first_few(missing, 5)}, which it names and this Claude Code does not offer it.",
        )
    return Verdict(agent, "passed")


def _can_never_work(tested: PluginUnderTest, tool: str, recording: Recording) -> bool:
    """Whether the name is wrong for every user, rather than that of a tool which only some set-ups have."""
    if not tool.startswith("mcp__"):
        return tool not in names.TOOLS | names.FORMER_TOOLS | tested.known_tools
    for server, _ in McpServers.of(tested.plugin).servers:
        full_name = tested.server_name(server)
        is_connected = f'MCP server "{full_name}": Connection established' in recording.log
        if f"{tool}__".startswith(server_prefix(server)) or (
            is_connected and tool.startswith(server_prefix(full_name))
        ):
            return True
    return False
