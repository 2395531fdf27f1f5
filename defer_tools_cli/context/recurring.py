"""What a plugin's hooks and mod add with each prompt and tool call, from scripted conversations with and without it."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.claude_code import driving, hook_facts
from defer_tools_cli.claude_code.probe import Probe, no_servers_arguments
from defer_tools_cli.claude_code.request import size_of
from defer_tools_cli.claude_code.scratch import scratch_claude
from defer_tools_cli.components.file_kinds import Commands, Skills
from defer_tools_cli.components.json_kinds import Hooks, Mods, agent_arguments, matcher_of
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.reporting import Progress
from defer_tools_cli.system.blobs import Files

# The events whose hooks can add to a conversation again and again.
_PROMPT_EVENTS = ("UserPromptSubmit", "Stop")
_CALL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch")
# Measured from one to the next, since what is said only once comes with a conversation's first prompt.
_LATER_PROMPTS = ("Go on with the second step.", "Go on with the third step.")
_SECONDS = 60
# Timings in a tool's result vary by a few digits. Claude Code's frame around a hook's text is longer than this.
_NOISE_BYTES = 16


class Trigger(NamedTuple):
    """A prompt, or a call of `tool` that raises `event` and meets `condition`, after a call of `skill` if any."""

    event: str
    tool: str = ""
    condition: str = ""
    skill: str = ""


_PROMPT = Trigger("UserPromptSubmit")


class Recurring(NamedTuple):
    """The bytes with each prompt, and the most with one tool call. Both leave out `hooks_not_tried`."""

    per_prompt_bytes: int | None
    per_tool_call_bytes: int | None
    hooks_not_tried: list[str]


def recurring_hooks(plugin: Plugin) -> list[Component]:
    return [hook for hook in Hooks.of(plugin).components() if hook.name in _PROMPT_EVENTS + _CALL_EVENTS]


def measure_recurring(
    probe: Probe, files: Mapping[Plugin, Files], progress: Progress
) -> dict[Plugin, Recurring]:
    """Run the code of each plugin in `files`, with all its hooks together, as its users have them."""
    triggers = {plugin: _triggers_of(plugin) for plugin in files}
    trials: list[tuple[Plugin | None, Trigger]] = [
        (plugin, trigger) for plugin in files for trigger in triggers[plugin]
    ]
    trials += dict.fromkeys((None, trigger) for _, trigger in trials)
    runs = [partial(_growth, probe, files, plugin, trigger) for plugin, trigger in trials]
    growth = dict(zip(trials, probe.side_by_side(runs, progress), strict=True))

    def added_by(plugin: Plugin, trigger: Trigger) -> int | None:
        own, bare = growth[plugin, trigger], growth[None, trigger]
        if own is None or bare is None:
            return None
        return own - bare if own - bare > _NOISE_BYTES else 0

    results = {}
    for plugin in files:
        sizes = {trigger: added_by(plugin, trigger) for trigger in triggers[plugin]}
        untried = [hook for hook in recurring_hooks(plugin) if not _triggers_of_hook(plugin, hook)]
        for_prompt = [sizes.pop(_PROMPT, 0), *(None for hook in untried if hook.name in _PROMPT_EVENTS)]
        for_calls = [*sizes.values(), *(None for hook in untried if hook.name in _CALL_EVENTS)]
        results[plugin] = Recurring(_most(for_prompt), _most(for_calls), [hook.when for hook in untried])
    return results


def _most(sizes: list[int | None]) -> int | None:
    """The largest size. It is unknown, not 0, if only what was not measured could add anything."""
    return max(filter(None, sizes), default=None if None in sizes else 0)


def _triggers_of(plugin: Plugin) -> set[Trigger]:
    triggers = {trigger for hook in recurring_hooks(plugin) for trigger in _triggers_of_hook(plugin, hook)}
    if Mods.of(plugin).is_present:
        # A mod declares no matcher.
        triggers |= {_PROMPT, *(Trigger("PostToolUse", tool) for tool in _tools_for("PostToolUse"))}
    return triggers


def _triggers_of_hook(plugin: Plugin, hook: Component) -> list[Trigger]:
    """Each way that dtm has to make `hook` fire and to see what it adds."""
    handler = hook.node
    if not handler or handler.text("type") == "mcp_tool" or handler.get("async"):
        return []
    # The hooks of a skill or command apply from when it is called.
    owners = [
        kind.offered_as(owner)
        for kind in (Skills.of(plugin), Commands.of(plugin))
        for owner in kind.components()
        if owner.file == hook.file
    ]
    if hook.name in _PROMPT_EVENTS:
        return [] if owners else [_PROMPT]
    if not all(owners):
        return []
    skill = f"{plugin.declared('name')}:{owners[0][0]}" if owners else ""
    # A call that succeeds raises the other three events.
    event = hook.name if hook.name == "PostToolUseFailure" else "PostToolUse"
    matcher = "" if hook_facts.ignores_matcher(hook.name) else matcher_of(handler)
    tools = hook_facts.matching(matcher, _tools_for(event, handler.text("if"))) or []
    return [Trigger(event=event, tool=tool, condition=handler.text("if"), skill=skill) for tool in tools]


def _tools_for(event: str, condition: str = "") -> Iterable[str]:
    return driving.scenarios_for(event, Path(), condition).keys()


def _growth(
    probe: Probe, files: Mapping[Plugin, Files], plugin: Plugin | None, trigger: Trigger
) -> int | None:
    """The bytes by which `trigger` grows a conversation, or None if a hook ends that first."""
    with scratch_claude(probe.claude) as scratch:
        scratch.runs_code = True
        driving.prepare_scratch(scratch)
        scratch.add_settings({"permissions": driving.permissions(with_bash=True)})
        scenario = _scenario_for(trigger, scratch.project)
        arguments = [*scenario.arguments, *probe.model_arguments, *no_servers_arguments()]
        if plugin:
            arguments += scratch.plugin_arguments([files[plugin]]) + agent_arguments(plugin)
        recording = driving.play(scratch, scenario._replace(arguments=arguments), _SECONDS)
    sent = [request["messages"] for request in recording.requests if driving.is_main(request)]
    if trigger == _PROMPT:
        starts = [
            [messages for messages in sent if prompt in driving.strings_in(messages)]
            for prompt in _LATER_PROMPTS
        ]
        compared = [messages[0] for messages in starts if messages]
    else:
        # The stub makes one call a request.
        compared = sent[len(scenario.calls) - 1 : len(scenario.calls) + 1]
    return size_of(compared[1]) - size_of(compared[0]) if len(compared) == 2 else None


def _scenario_for(trigger: Trigger, project: Path) -> driving.Scenario:
    if trigger == _PROMPT:
        # Prompts that wait in a row are sent as one. A local command between them keeps them apart.
        return driving.Scenario(commands=[text for prompt in _LATER_PROMPTS for text in ("/model", prompt)])
    scenario = driving.scenarios_for(trigger.event, project, trigger.condition)[trigger.tool]
    first = [("Skill", {"skill": trigger.skill})] if trigger.skill else []
    return scenario._replace(calls=[*first, *scenario.calls])
