"""MCP servers: each must connect and list its tools. None of those is called."""

import json
import re
import time
from dataclasses import replace
from functools import partial

from defer_tools_cli.claude_code.claude import HungError
from defer_tools_cli.claude_code.driving import Recording, Scenario
from defer_tools_cli.claude_code.guard import why_forbidden
from defer_tools_cli.components.json_kinds import McpServers
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.deferral.entries import server_prefix
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.testing.plugin_under_test import PluginUnderTest
from defer_tools_cli.testing.verdicts import failed, log_messages, not_tried, passed
from defer_tools_cli.validation.findings import Finding

_LISTING_SECONDS = 0.5
_SIGN_IN = re.compile(r"\b40[13]\b|unauthori[sz]ed|authentication required|needs-auth", re.IGNORECASE)


def try_servers(tested: PluginUnderTest) -> list[Finding]:
    """Start the servers that can be tried, in a conversation of their own, and judge each."""
    recording = Recording([], [], [], "", "")
    try:
        if _servers_to_start(tested):
            # A server's tools show in the request after it has connected.
            recording = play_with_servers(tested, Scenario([("Skill", {"skill": "dtm-sample"})]))
    except HungError:
        recording = replace(recording, log=tested.scratch.log)
    verdicts = []
    for server in McpServers.of(tested.plugin).components():
        if reason := tested.why_not_run(server, fills_variables=True):
            verdicts.append(not_tried(server, reason))
        elif server.node and _is_only_in_git(tested.plugin, server.file):
            verdicts.append(not_tried(server, "Its file is in git but ignored, so dtm does not serve it."))
        elif not server.node and server.name == "unknown":
            verdicts.append(failed(server, f"{server.runs}."))
        elif not server.node:
            verdicts.append(not_tried(server, "dtm cannot see which servers a bundle has."))
        else:
            verdicts.append(tested.allow_for_machine(_judge(tested, server, recording)))
    return verdicts


def _is_only_in_git(plugin: Plugin, path: str) -> bool:
    """Whether users who clone get the file `path`, although the copy that is tested lacks it."""
    folder, worktree = plugin.local_folder(), IgnoreRules.of(plugin.tree).worktree
    is_served = path.endswith("marketplace.json") or path in list_contents(plugin.tree, folder).files.values()
    return not is_served and worktree is not None and path in worktree.tracked_in(folder)


def play_with_servers(tested: PluginUnderTest, scenario: Scenario) -> Recording:
    """Run `scenario` once the servers that can be tried have started. The others are turned off."""
    starting = _servers_to_start(tested)
    off = [
        tested.server_name(server.name)
        for server in McpServers.of(tested.plugin).components()
        if server not in starting
    ]
    state = tested.scratch.config / ".claude.json"
    project = {tested.scratch.project.as_posix(): {"disabledMcpServers": off}}
    state.write_text(json.dumps(json.loads(state.read_bytes()) | {"projects": project}), encoding="ascii")
    return tested.play(
        scenario._replace(first=partial(_wait_for, tested, starting)), with_servers=bool(starting)
    )


def _servers_to_start(tested: PluginUnderTest) -> list[Component]:
    servers = McpServers.of(tested.plugin).components()
    return [
        server for server in servers if server.node and not tested.why_not_run(server, fills_variables=True)
    ]


def _wait_for(tested: PluginUnderTest, servers: list[Component]) -> None:
    """Wait until each server has connected or failed, for at most half the time limit."""
    # Otherwise Claude Code would go on without a server that is slow to start.
    deadline = time.monotonic() + tested.seconds / 2
    while time.monotonic() < deadline:
        said = [" ".join(_messages_of(tested, server, tested.scratch.log)) for server in servers]
        if all(re.search("Connection (established|failed)", text) for text in said):
            break
        time.sleep(0.1)
    time.sleep(_LISTING_SECONDS if servers else 0)


def _judge(tested: PluginUnderTest, server: Component, recording: Recording) -> Finding:
    """The verdict on one server, from its status and its messages in the log."""
    name, messages = tested.server_name(server.name), _messages_of(tested, server, recording.log)
    said = "\n".join(messages)
    status = {listed["name"]: listed["status"] for listed in recording.opening.get("mcp_servers", ())}.get(
        name
    )
    is_remote = bool(server.node and server.node.has("url"))
    if "Connection established" in said:
        for message in messages:
            if "Failed to fetch tools" in message or "tools/list failed" in message:
                return failed(server, "It connects, but does not list its tools.", message)
        if '"hasTools":true' in said and server_prefix(name) not in json.dumps(recording.requests):
            return not_tried(server, "It connects, but listed no tool in time.")
        return passed(server)
    errors = [message for message in messages if "Connection failed" in message]
    if status == "needs-auth" or (is_remote and _SIGN_IN.search(" ".join(errors))):
        return not_tried(server, "It needs a sign-in.")
    if not status and not messages:
        if refusal := why_forbidden(["any server"]):
            return not_tried(server, f"Claude Code does not load it. {refusal.cause}")
        return failed(server, "Claude Code does not load it.", said)
    if server.node and "Executable not found" in said:
        # For some servers, Claude Code's own message has "stdio" in the place of the program.
        return failed(server, "It does not start.", f"{server.node.text('command')}: command not found")
    own = [message.partition("Server stderr: ")[2] for message in messages if "Server stderr: " in message]
    what = "It does not connect." if errors else f"It did not connect in {tested.seconds / 2:g} s."
    return failed(server, what, "\n".join(dict.fromkeys(own or errors[-1:])))


def _messages_of(tested: PluginUnderTest, server: Component, log: str) -> list[str]:
    """The messages about `server` in the debug log."""
    start = f'MCP server "{tested.server_name(server.name)}"'
    return [
        message.removeprefix(start).lstrip(": ") for message in log_messages(log) if message.startswith(start)
    ]
