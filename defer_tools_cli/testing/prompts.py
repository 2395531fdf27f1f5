"""Skills, commands and agents: each must be offered, and calling it must bring its own text."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.claude import HungError
from defer_tools_cli.claude_code.driving import (
    Recording,
    Scenario,
    agent_call,
    is_main,
    new_blocks,
    strings_in,
)
from defer_tools_cli.claude_code.permissions import includes, tool_of
from defer_tools_cli.claude_code.stub_api import Call
from defer_tools_cli.components.file_kinds import Agents, Commands, InlineShell, Skills
from defer_tools_cli.components.json_kinds import McpServers
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.deferral.entries import server_prefix
from defer_tools_cli.formats.frontmatter import Markdown, is_false, is_true, tool_rules
from defer_tools_cli.marketplace.config import CONFIG
from defer_tools_cli.reporting import first_few
from defer_tools_cli.testing.needs import table_header
from defer_tools_cli.testing.plugin_under_test import PluginUnderTest
from defer_tools_cli.testing.servers import play_with_servers
from defer_tools_cli.testing.verdicts import SHELL_ERROR, failed, not_tried, on_component, passed
from defer_tools_cli.validation.findings import Finding

# Claude Code fills these in, so a line with one of them does not arrive as it is written.
_FILLED_IN = re.compile(r"[$@]|!`")
_LONGEST_SAMPLE = 120
_NOT_CHECKABLE = "Claude Code's permission check refuses its inline shell, so it does not load."
_NOT_APPROVED = (
    "Its `allowed-tools` does not cover its inline shell. "
    "Under -p, and in the default permission mode, it does not load."
)
# Claude Code searches through Bash in place of these, if an agent has Bash.
_PART_OF_BASH = ("Glob", "Grep")


class PromptTrial(NamedTuple):
    """How to try one skill, command or agent.

    `sample` is a piece of its text. `is_typed` means that only a user can call it. `why_not` is the reason if
    it cannot be tried.
    """

    component: Component
    names: list[str]
    sample: str
    is_typed: bool = False
    why_not: str = ""
    arguments: str = ""
    # The commands of its inline shell.
    shell: tuple[str, ...] = ()
    # For an agent, the tools that it names.
    tools: tuple[str, ...] = ()

    @property
    def call(self) -> Call:
        if self.component.kind == Agents.name:
            return agent_call(self.names[0])
        return "Skill", {"skill": self.names[0]} | ({"args": self.arguments} if self.arguments else {})

    @property
    def needs_servers(self) -> bool:
        return any(tool.startswith("mcp__plugin_") for tool in self.tools)


def plan_trials(tested: PluginUnderTest) -> list[PromptTrial]:
    all_shells = InlineShell.of(tested.plugin).components()
    trials = []
    for prompts in (kind.of(tested.plugin) for kind in (Skills, Commands, Agents)):
        for component in prompts.components():
            file = prompts.document_of(component)
            shells = [shell for shell in all_shells if shell.file == component.file]
            names = [f"{tested.prefix}:{name}" for name in prompts.offered_as(component)]
            is_typed, tools, why_not = False, [], tested.why_skipped(component)
            if file and component.kind == Agents.name:
                tools = [tool_of(rule) for rule in tool_rules(file.root["tools"])]
            elif file:
                is_typed = is_true(file.root["disable-model-invocation"]) or bool(file.root.get("paths"))
                if is_typed and is_false(file.root["user-invocable"]):
                    why_not = (
                        why_not or "Neither a user nor Claude can call it at the start of a conversation."
                    )
            if shells and (reason := tested.why_not_run(shells[-1])):
                why_not = why_not or f"It has inline shell. {reason}"
            trial = PromptTrial(
                component,
                names,
                sample=_sample_of(file),
                is_typed=is_typed,
                why_not=why_not or "",
                arguments=tested.settings.arguments.get(component.name, ""),
                shell=tuple(shell.runs for shell in shells),
                tools=tuple(tools),
            )
            trials.append(trial)
    return trials


def try_prompts(tested: PluginUnderTest) -> tuple[list[Finding], Recording]:
    """The verdicts on the skills, commands and agents, and the conversation that most of them share."""
    trials = plan_trials(tested)
    # One skill's `allowed-tools` would approve the inline shell of the next.
    shared = [trial for trial in trials if not (trial.why_not or trial.shell or trial.needs_servers)]
    try:
        recording = tested.play(_scenario_for(shared))
    except HungError:
        shared, recording = [], tested.play(Scenario())
    calls = _scenario_for(shared).calls
    verdicts = []
    for trial in trials:
        verdict = _judge(tested, trial, recording, calls) if trial in shared else None
        if trial.why_not:
            verdict = not_tried(trial.component, trial.why_not)
        # Another may be the cause, as with its `disallowed-tools`, so only a failure alone counts.
        elif not verdict or (
            verdict.severity == "error" and shared[1:] and recording.has_loaded(tested.plugin.name)
        ):
            verdict = _try_alone(tested, trial)
        verdicts.append(verdict)
    return verdicts, recording


def _try_alone(tested: PluginUnderTest, trial: PromptTrial) -> Finding:
    scenario = _scenario_for([trial])
    try:
        recording = play_with_servers(tested, scenario) if trial.needs_servers else tested.play(scenario)
    except HungError:
        return failed(trial.component, f"It did not end in {tested.seconds:g} s.")
    verdict = _judge(tested, trial, recording, scenario.calls)
    if "permission check failed" in verdict.text:
        what = _NOT_APPROVED if "approval" in verdict.text else _NOT_CHECKABLE
        return failed(trial.component, what, verdict.details)
    verdict = tested.allow_for_machine(verdict) if trial.shell else verdict
    takes_arguments = any(re.search(r"\$\{?(?:ARGUMENTS|[0-9])", command) for command in trial.shell)
    if verdict.severity == "error" and takes_arguments and not (verdict.fix or trial.arguments):
        lines = f'{table_header(tested.plugin.name)}\narguments = {{ "{trial.component.name}" = "..." }}'
        verdict = replace(verdict, fix=f"If it needs arguments, put in {CONFIG}:\n{lines}")
        # A script may rightly refuse to run without them. One that the shell cannot run is at fault either way.
        if not SHELL_ERROR.search(verdict.details):
            return replace(verdict, severity="not tried", message="Its inline shell fails without arguments.")
    return verdict


def _scenario_for(trials: list[PromptTrial]) -> Scenario:
    """One conversation that calls or types each of `trials`."""
    calls: list[Call] = []
    for trial in trials:
        # A second call of a name is only told that it is loaded already.
        if not trial.is_typed and trial.call not in calls:
            calls.append(trial.call)
    return Scenario(
        calls, [f"/{trial.names[0]} {trial.arguments}".strip() for trial in trials if trial.is_typed]
    )


def _judge(
    tested: PluginUnderTest, trial: PromptTrial, recording: Recording, calls: Sequence[Call]
) -> Finding:
    if trial.is_typed:
        return _judge_typed(trial, recording)
    return _judge_call(tested, trial, recording, calls.index(trial.call))


def judge_inline_shell(plugin: Plugin, verdicts: list[Finding]) -> list[Finding]:
    """Give each inline shell command the verdict of its skill or command, unless another one made that fail."""
    by_file = {verdict.file: verdict for verdict in verdicts}
    shells = InlineShell.of(plugin).components()
    blamed = [shell for shell in shells if _is_quoted_in(by_file[shell.file].text, shell)]
    return [
        not_tried(shell, "Another command in its file fails first.")
        if shell not in blamed and any(other.file == shell.file for other in blamed)
        else on_component(shell, by_file[shell.file])
        for shell in shells
    ]


def _is_quoted_in(error: str, shell: Component) -> bool:
    """Whether Claude Code's `error` quotes the command `shell`, whatever it filled in for variables."""
    parts = re.split(r"\$\{?\w+\}?", f"!`{shell.runs}`")
    return re.search(".*?".join(map(re.escape, parts[:4])), error) is not None


def _judge_call(tested: PluginUnderTest, trial: PromptTrial, recording: Recording, number: int) -> Finding:
    """The verdict on a component that Claude called, in the scenario's call at index `number`."""
    component, requests = trial.component, recording.requests_after[number]
    offered = (
        name for key in ("skills", "slash_commands", "agents") for name in recording.opening.get(key, ())
    )
    is_offered = not set(offered).isdisjoint(trial.names)
    if not requests:
        return failed(component, "Claude Code stopped before it was called.", recording.last_line)
    if error := recording.error_of(number):
        if component.kind == Agents.name and is_offered and "mcp__" in error:
            verdict = _judge_tools(tested, component, trial.tools, [], recording)
            if verdict.severity == "error":
                return verdict
            return not_tried(component, "All its tools are those of an MCP server that is not running.")
        is_unknown = not is_offered and "shell" not in error.lower()
        return failed(
            component, f"{trial.names[0]} is not offered." if is_unknown else "Calling it fails.", error
        )
    if component.kind == Agents.name:
        # An agent may run in the background, and so start later. Others may share its text.
        own = [
            request
            for request in (*requests, *recording.requests)
            if not is_main(request) and _has(request.get("system"), trial.sample)
        ]
        if started := next((request for request in own if request.get("tools")), None):
            return _judge_tools(
                tested, component, trial.tools, [tool["name"] for tool in started["tools"]], recording
            )
        return failed(
            component, "It starts with no tools." if own else "It does not start with its own prompt."
        )
    # A skill may run in a subagent.
    candidates = [*requests, *(other for other in recording.requests if not is_main(other))]
    if not any(_has(new_blocks(request), trial.sample) for request in candidates):
        what = f"Calling {trial.names[0]} brings other text. Does a command or skill have the same name?"
        return failed(component, what)
    return passed(component)


def _judge_typed(trial: PromptTrial, recording: Recording) -> Finding:
    """The verdict on a component that was typed as a slash command."""
    typed = [
        request
        for request in recording.requests
        if not is_main(request) or any(_has(new_blocks(request), f"/{name}<") for name in trial.names)
    ]
    if any(_has(new_blocks(request), trial.sample) for request in typed):
        return passed(trial.component)
    said = [
        text
        for row in recording.rows
        if row.get("type") in ("user", "assistant")
        for text in strings_in(row.get("message"))
    ]
    untagged = [re.sub(r"</?local-command-\w+>", "", text) for text in said]
    # Without its first letter, it matches both "Shell" and "shell".
    shell = [text for text in untagged if "hell command" in text]
    return failed(trial.component, f"Typing /{trial.names[0]} does not bring its text.", "\n".join(shell))


def _has(blocks: Any, sample: str) -> bool:
    """Whether any text in `blocks` contains `sample`. An empty sample always matches."""
    return any(sample in text for text in ["", *strings_in(blocks)])


def _sample_of(file: Markdown | None) -> str:
    """The start of the longest line of the body that Claude Code passes on unchanged."""
    if not file:
        return ""
    body = re.sub(r"```!.*?```|<!--.*?-->", "", file.body, flags=re.DOTALL)
    lines = [line.strip() for line in body.splitlines() if not _FILLED_IN.search(line) and line.isprintable()]
    return max(lines, key=len, default="")[:_LONGEST_SAMPLE]


def _judge_tools(
    tested: PluginUnderTest, agent: Component, named: Sequence[str], given: list[str], recording: Recording
) -> Finding:
    """The verdict on an agent that names the tools `named`, and started with those `given`."""
    missing = [
        name
        for name in named
        if not any(includes(name, tool) for tool in given) and not (name in _PART_OF_BASH and "Bash" in given)
    ]
    if wrong := [name for name in missing if _can_never_work(tested, name, recording)]:
        what = f"It starts without {first_few(wrong, 5)}, which it names: there is no such tool."
        if "mcp__" in wrong[0]:
            what += f" The tools of the plugin's own servers start with mcp__plugin_{tested.prefix}_."
        return failed(agent, what)
    if missing:
        return passed(
            agent,
            f"It starts without {first_few(missing, 5)}, which it names and this Claude Code does not offer it.",
        )
    return passed(agent)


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
