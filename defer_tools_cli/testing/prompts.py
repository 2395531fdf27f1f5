"""Skills, commands and agents: each must be offered, and calling it must bring its own text."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from defer_tools_cli.claude_code.stub_api import Call
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.kinds.agent import Agents
from defer_tools_cli.components.kinds.command import Commands
from defer_tools_cli.components.kinds.inline_shell import InlineShell
from defer_tools_cli.components.kinds.skill import Skills
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.frontmatter import Markdown
from defer_tools_cli.system.files import BOM
from defer_tools_cli.testing.driving import Recording, Scenario, is_main, new_blocks, strings_in
from defer_tools_cli.testing.plugin_under_test import PluginUnderTest
from defer_tools_cli.testing.provoking import agent_call
from defer_tools_cli.testing.verdicts import NEEDS_RUN_CODE, Verdict, failed

# Claude Code fills these in, so a line with one of them does not arrive as it is written.
_FILLED_IN = re.compile(r"[$@]|!`")
_LONGEST_SAMPLE = 120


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

    @property
    def call(self) -> Call:
        return (
            agent_call(self.names[0])
            if self.component.kind == Agents.name
            else ("Skill", {"skill": self.names[0]})
        )


def plan_trials(tested: PluginUnderTest) -> list[PromptTrial]:
    with_shell = {shell.file for shell in InlineShell.of(tested.plugin).components()}
    trials = []
    for prompts in (kind.of(tested.plugin) for kind in (Skills, Commands, Agents)):
        for component in prompts.components():
            file = prompts.document_of(component)
            names = [f"{tested.prefix}:{name}" for name in prompts.offered_as(component)]
            trial = PromptTrial(component, names, _sample_of(file))
            fields = file.root if file else None
            if fields and component.kind != Agents.name:
                is_typed = str(fields.get("disable-model-invocation")).lower() == "true" or bool(
                    fields.get("paths")
                )
                trial = trial._replace(is_typed=is_typed)
                if is_typed and str(fields.get("user-invocable")).lower() == "false":
                    trial = trial._replace(
                        why_not="Neither a user nor Claude can call it at the start of a conversation."
                    )
            if component.file in with_shell and not tested.run_code:
                trial = trial._replace(why_not=f"It has inline shell. {NEEDS_RUN_CODE}")
            trials.append(trial)
    return trials


def scenario_for(trials: list[PromptTrial]) -> Scenario:
    """One conversation that calls or types each of `trials` that can be tried."""
    calls: list[Call] = []
    for trial in trials:
        # A second call of a name is only told that it is loaded already.
        if not trial.why_not and not trial.is_typed and trial.call not in calls:
            calls.append(trial.call)
    return Scenario(calls, [f"/{trial.names[0]}" for trial in trials if trial.is_typed and not trial.why_not])


def judge_trials(trials: list[PromptTrial], recording: Recording) -> list[Verdict]:
    calls = scenario_for(trials).calls
    offered = {
        name for key in ("skills", "slash_commands", "agents") for name in recording.opening.get(key, ())
    }
    verdicts = []
    for trial in trials:
        if trial.why_not:
            verdicts.append(Verdict(trial.component, "not tried", trial.why_not))
        elif trial.is_typed:
            verdicts.append(_judge_typed(trial, recording))
        else:
            verdicts.append(
                _judge_call(trial, recording, calls.index(trial.call), not offered.isdisjoint(trial.names))
            )
    return verdicts


def judge_inline_shell(plugin: Plugin, verdicts: list[Verdict]) -> list[Verdict]:
    """Give each inline shell command the verdict of the skill or command that it is in."""
    # A skill loads only if all its shell commands succeed.
    by_file = {verdict.component.file: verdict for verdict in verdicts}
    return [replace(by_file[shell.file], component=shell) for shell in InlineShell.of(plugin).components()]


def _judge_call(trial: PromptTrial, recording: Recording, number: int, is_offered: bool) -> Verdict:
    """The verdict on a component that Claude called, in the scenario's call at index `number`."""
    component, requests = trial.component, recording.requests_after[number]
    if not requests:
        return failed(component, "Claude Code stopped before it was called.", recording.last_line)
    if error := recording.error_of(number):
        if component.kind == Agents.name and is_offered and "mcp__" in error:
            return Verdict(
                component, "not tried", "All its tools are those of an MCP server that is not running."
            )
        is_unknown = not is_offered and "shell" not in error.lower()
        return failed(
            component, f"{trial.names[0]} is not offered." if is_unknown else "Calling it fails.", error
        )
    if component.kind == Agents.name:
        # An agent may run in the background, and so start later.
        own = [
            request
            for request in recording.requests
            if not is_main(request) and _has(request.get("system"), trial.sample)
        ]
        if not any(request.get("tools") for request in own):
            return failed(
                component, "It starts with no tools." if own else "It does not start with its own prompt."
            )
    elif not any(
        _has(new_blocks(request), trial.sample)
        for request in [*requests, *(other for other in recording.requests if not is_main(other))]
    ):
        return failed(
            component,
            f"Calling {trial.names[0]} brings other text. Does a command or skill have the same name?",
        )
    return Verdict(component, "passed")


def _judge_typed(trial: PromptTrial, recording: Recording) -> Verdict:
    """The verdict on a component that was typed as a slash command."""
    typed = [
        request
        for request in recording.requests
        if not is_main(request) or any(_has(new_blocks(request), f"/{name}<") for name in trial.names)
    ]
    if any(_has(new_blocks(request), trial.sample) for request in typed):
        return Verdict(trial.component, "passed")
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
    body = file.text.split("---", 2)[-1] if file.data is not None or file.fault else file.text
    body = re.sub(r"```!.*?```|<!--.*?-->", "", body.removeprefix(BOM), flags=re.DOTALL)
    lines = [line.strip() for line in body.splitlines() if not _FILLED_IN.search(line) and line.isprintable()]
    return max(lines, key=len, default="")[:_LONGEST_SAMPLE]
