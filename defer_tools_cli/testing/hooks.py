"""Hooks and mods. Each hook gets a conversation in which it is alone, since one that blocks would hide the rest."""

import json
import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code import hook_facts, names
from defer_tools_cli.claude_code.claude import HungError
from defer_tools_cli.claude_code.driving import MOST_RESTARTS, Recording, Scenario, scenarios_for
from defer_tools_cli.components.file_kinds import Agents
from defer_tools_cli.components.json_kinds import Hooks, Mods, matcher_of
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.document import JsonDocument, Node
from defer_tools_cli.formats.jsontext import JsonPath
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import relative_path
from defer_tools_cli.testing import needs
from defer_tools_cli.testing.installing import installed_copies, load_errors
from defer_tools_cli.testing.plugin_under_test import PluginUnderTest
from defer_tools_cli.testing.prompts import plan_trials
from defer_tools_cli.testing.verdicts import SHELL_ERROR, failed, log_messages, not_tried, passed
from defer_tools_cli.validation.findings import Finding
from defer_tools_cli.validation.rules.matchers import why_never_matched

# What a hook blocks on these events would not have shown in a request.
_BLOCKS_UNSEEN = ("ConfigChange", "PreModelSwitch", "PreCompact")
_IN_BACKGROUND = "It goes on in the background, and the conversation ends first."
_NOT_STARTED = {
    "http": "It would post to a real address.",
    "mcp_tool": "It would call a tool of an MCP server.",
}
# The file of a handler, from its plugin's folder, and its path in that file.
Address = tuple[str, JsonPath]
_REFUSED = re.compile(
    r"Hook JSON output validation failed|Hook output looks like a JSON object|Hook returned incorrect event"
)
_IGNORED = re.compile(r"Hook JSON output had unrecognized keys \(ignored\): (.*?)\.(?: |$)")
_PARSED = "Hooks: Parsed initial response: "
# Alone, these ask for nothing.
_IDLE_KEYS = {"hookSpecificOutput", "hookSpecificOutput.hookEventName", "continue", "suppressOutput"}
_MEANT_AS_AN_ORDER = re.compile(
    r"context|decision|permission|message|reason|block|allow|deny|updated", re.IGNORECASE
)
_ORDERS = re.compile(r"""(?m)^\s*\{[^{}]*"(?:hookSpecificOutput|decision|systemMessage)"\s*:""")


class HookFiles:
    """The hooks in the installed copies, which can be cut down to a chosen few."""

    def __init__(self, tested: PluginUnderTest) -> None:
        self._tested = tested
        self._copies = installed_copies(tested.scratch)
        # Read before any file is rewritten.
        self._handlers = {name: _handlers_in_json(copy) for name, copy in self._copies.items()}

    def keep_only(self, wanted: list[Address]) -> None:
        """Rewrite the installed hook files to have only the `wanted` handlers. Dependencies keep none."""
        for name, handlers in self._handlers.items():
            edited = {node.document.path: deepcopy(node.document.data) for node in handlers}
            for node in reversed(handlers):
                siblings = reduce(getitem, node.path[:-1], edited[node.document.path])
                if name != self._tested.plugin.name or (node.document.path, node.path) not in wanted:
                    del siblings[node.path[-1]]
                elif isinstance(node.value, dict):
                    # Claude Code would not wait for its end.
                    siblings[node.path[-1]] = {
                        key: value for key, value in node.value.items() if not key.startswith("async")
                    }
            for path, data in edited.items():
                Path(self._copies[name].tree.absolute(path)).write_text(json.dumps(data), encoding="ascii")


def try_hooks(tested: PluginUnderTest, files: HookFiles, errors: list[str]) -> list[Finding]:
    """Trigger each hook and judge it. `errors` are those that Claude Code lists for the plugin."""
    refusals = [error for error in errors if "hook" in error.lower() and "module" not in error]
    if refusals:
        # One bad handler can spoil its file. The others would then fire only because dtm takes it out.
        files.keep_only([])
        lasting = load_errors(tested.scratch, tested.plugin)
        refusals = [error for error in refusals if error not in lasting]
    verdicts = []
    # SessionStart hooks come first. Those that pass run beside the others, which may need what they set up.
    set_up: list[Address] = []
    for hook in sorted(Hooks.of(tested.plugin).components(), key=lambda hook: hook.name != "SessionStart"):
        if reason := tested.why_skipped(hook):
            verdicts.append(not_tried(hook, reason))
        elif not hook.node or refusals:
            what = "Claude Code cannot load its file. Run `dtm validate`."
            verdicts.append(failed(hook, what, "\n".join(refusals)))
        elif reason := tested.why_not_run(hook) or _NOT_STARTED.get(hook.node.text("type")):
            verdicts.append(not_tried(hook, reason))
        else:
            own = relative_path(tested.plugin.path(""), hook.file), hook.node.path
            files.keep_only([own] if hook.name == "SessionStart" else [own, *set_up])
            verdicts.append(tested.allow_for_machine(_try_hook(tested, hook, hook.node)))
            if hook.name == "SessionStart" and verdicts[-1].severity == "passed":
                set_up.append(own)
    return verdicts


def try_mods(tested: PluginUnderTest, files: HookFiles, is_bundled: bool) -> list[Finding]:
    """Check that each mod loads and does not throw, in a conversation with no hooks.

    The bundled mod needs no --run-code.
    """
    mods = Mods.of(tested.plugin).components()
    if not mods:
        return []
    if reason := tested.why_skipped(mods[0]) if is_bundled else tested.why_not_run(mods[0]):
        return [not_tried(mod, reason) for mod in mods]
    files.keep_only([])
    try:
        log = tested.play(Scenario([("Skill", {"skill": "dtm-sample"})]), with_hooks=True).log
    except HungError:
        return [failed(mod, f"Claude Code hung with it for {tested.seconds:g} s.") for mod in mods]
    name = "|".join(map(re.escape, {tested.plugin.name, tested.prefix}))
    errors = [
        message
        for message in log_messages(log)
        if re.match(rf"(?:{name}): .*(?:did not load|hook skipped: threw)", message)
    ]
    if errors or not re.search(rf"hooks module (?:{name})@\S+ loaded", log):
        return [
            tested.allow_for_machine(failed(mod, "It does not load, or it throws.", "\n".join(errors[:1])))
            for mod in mods
        ]
    return [passed(mod) for mod in mods]


def _try_hook(tested: PluginUnderTest, hook: Component, handler: Node) -> Finding:
    """Trigger one hook and judge how it ends."""
    scenario = _scenario_for(tested, hook, handler)
    if isinstance(scenario, Finding):
        return scenario
    try:
        recording = tested.play(scenario, with_hooks=True)
    except HungError:
        return failed(hook, f"It did not end in {tested.seconds:g} s.")
    ending = _ending_of(hook.name, handler, recording)
    if ending is None and re.search(rf"(?m)\] \"?{hook.name}\S* \[.*\] cancelled", recording.log):
        if handler.get("async"):
            return not_tried(hook, _IN_BACKGROUND)
        if hook.name != "SessionEnd":
            return failed(hook, "It fires, but Claude Code cancels it before its end.")
        verdict = failed(hook, "It fires, but Claude Code cancels it after 1.5 s, whatever its `timeout`.")
        return replace(verdict, fix="Make it quicker, or have it start the slow work as a detached process.")
    if ending is None and handler.text("if") and hook_facts.takes_if(hook.name):
        return not_tried(hook, "dtm could not meet its condition.")
    if ending is None:
        return failed(hook, "It does not fire. `dtm validate` may tell why.")
    code, error = ending
    if code == 0 and (reason := _why_output_is_lost(hook.name, recording)):
        return failed(hook, "Claude Code does not use what it prints.", reason)
    if code not in (0, 2) and re.match(r'\s*\{\s*"async": ?true', error):
        return not_tried(hook, _IN_BACKGROUND)
    if code in (0, 2) and (programs := needs.missing_programs(error)):
        advice = needs.lines_to_add(tested.plugin.name, tested.settings, error)
        verdict = not_tried(hook, f"It goes on without {programs[0]}, which this machine lacks.", advice)
        return replace(verdict, to_install=programs[0])
    if code is None:
        return failed(hook, "It is cut off before its end.", error)
    if code not in (0, 2) or (code == 2 and _is_crash(error)):
        return failed(hook, f"It exits with {code}.", error)
    if code == 2 and handler.get("asyncRewake"):
        return passed(hook, "It wakes Claude, with exit code 2.", error)
    if code == 2 or (hook.name.endswith("Stop") and len(recording.requests) > MOST_RESTARTS):
        return _judge_effect(hook, error, recording, without=tested.play(scenario, with_bash=True))
    outputs = map(_object_in, _printed(hook.name, recording))
    told = "\n".join(str(output["systemMessage"]) for output in outputs if output.get("systemMessage"))
    return passed(hook, "It shows the user a message." if told else "", told)


def _is_crash(error: str) -> bool:
    """Whether the last word in `error` is a shell's or another program's. They too exit with 2, as a block does."""
    last_line = error.strip().rpartition("\n")[2]
    speaker = re.match(r"([\w./+-]+?)(\.\w+: error)?: ", last_line)
    return bool(SHELL_ERROR.match(last_line) or (speaker and (speaker[2] or HOST.find_program(speaker[1]))))


def _judge_effect(hook: Component, error: str, recording: Recording, without: Recording) -> Finding:
    """The verdict on a hook that objects, from how the conversation differs from one `without` hooks."""
    if len(recording.requests) - len(without.requests) >= MOST_RESTARTS:
        counts = f"{len(recording.requests)} requests, against {len(without.requests)} without it"
        verdict = failed(hook, f"It never lets Claude stop: one prompt makes {counts}.", error)
        return replace(verdict, fix="Have it print nothing and exit with 0 when `stop_hook_active` is true.")
    # Claude is told of an objection with the hook's command in brackets, also where nothing can be undone.
    words = (f"[{hook.runs}]", f"]: {error.strip() or 'No stderr output'}")
    if (
        recording.course != without.course
        or any(map(recording.has_sent, words))
        or hook.name in _BLOCKS_UNSEEN
    ):
        return passed(hook, "It blocks, with exit code 2.", error)
    return failed(
        hook, f"It exits with 2, which blocks nothing on {hook.name} and does not reach Claude.", error
    )


def _scenario_for(tested: PluginUnderTest, hook: Component, handler: Node) -> Scenario | Finding:
    """A scenario that triggers `hook`, or its verdict if there is none."""
    event, plugin = hook.name, tested.plugin
    if event not in names.HOOK_EVENTS:
        return failed(hook, f"It never fires: Claude Code {names.SEEN_ON} has no event {event}.")
    agents = [
        f"{tested.prefix}:{Agents.of(plugin).offered_as(agent)[0]}"
        for agent in Agents.of(plugin).components()
    ]
    facts = hook_facts.facts_of(event)
    scenarios = scenarios_for(event, tested.scratch.project, handler.text("if"), agents) if facts else {}
    matcher = "" if hook_facts.ignores_matcher(event) else matcher_of(handler)
    if not (matching := hook_facts.matching(matcher, scenarios)):
        if why_never_matched(event, matcher, names.TOOLS):
            return failed(hook, f"It never fires: its matcher, {matcher}, fits nothing.")
        return not_tried(hook, f"dtm cannot provoke {hook.when}.")
    scenario = scenarios[matching[0]]
    owner = next((trial for trial in plan_trials(tested) if trial.component.file == hook.file), None)
    if owner and (owner.is_typed or not (scenario.calls or event == "Stop")):
        return not_tried(hook, f"dtm cannot provoke {hook.when} while its skill is in use.")
    # A skill's hooks apply from when it is called.
    return scenario._replace(calls=[owner.call, *scenario.calls]) if owner else scenario


def _ending_of(event: str, handler: Node, recording: Recording) -> tuple[int | None, str] | None:
    """A hook's exit code and error output in `recording`, or None if it did not fire."""
    rows = recording.responses_on(event)
    label = re.escape(handler.text("statusMessage") or handler.text("command"))
    # Some events show only in the log, which also tells the hooks apart that could not be taken out.
    logged = re.compile(
        rf"(?:Hooks: )?{event}\S* \[({label}\]|.*?\]).* (?:finished|completed) with status (\d+)", re.DOTALL
    )
    statuses = [found for message in log_messages(recording.log) if (found := logged.match(message))]
    own = [found for found in statuses if re.fullmatch(rf"{label}\]", found[1])] or statuses
    codes: list[int | None] = [int(found[2]) for found in own] or [row.get("exit_code") for row in rows]
    if not codes:
        asked = handler.text("prompt").partition("$")[0].strip()
        return (0, "") if recording.has_sent(asked) else None
    code = next((code for code in codes if code not in (0, 2)), codes[0])
    errors = [row.get("stderr") or row.get("output") or "" for row in rows if row.get("exit_code") == code]
    errors += [
        line.partition("] failed: ")[2]
        for line in recording.log.split("\n")
        if line.startswith(f"{event} hook [")
    ]
    return code, next(iter(errors), "")


def _handlers_in_json(copy: Plugin) -> list[Node]:
    """The handler of each hook that is in a JSON file rather than in frontmatter."""
    hooks = Hooks.of(copy).components()
    return [hook.node for hook in hooks if hook.node and isinstance(hook.node.document, JsonDocument)]


def _why_output_is_lost(event: str, recording: Recording) -> str | None:
    """Claude Code's reason for refusing or ignoring what the one hook on `event` printed, if it did."""
    messages = list(log_messages(recording.log))
    for message in messages:
        if refusal := _REFUSED.search(message):
            return message[refusal.start() :].partition("\n")[0].partition(" Full stdout")[0]
    for output in _printed(event, recording):
        keys = _keys_of(output)
        if not keys and _ORDERS.search(output):
            return "Its JSON has other output beside it, so all of it is taken for plain text."
        for ignored in filter(None, map(_IGNORED.match, messages)):
            names = set(ignored[1].split(", "))
            # Many hooks print their input back, figures of their own, or one thing in several tools' formats.
            if (
                keys
                and "session_id" not in keys
                and keys <= _IDLE_KEYS | names
                and any(map(_MEANT_AS_AN_ORDER.search, keys & names))
            ):
                return ignored.string
    return None


def _printed(event: str, recording: Recording) -> list[str]:
    # Some events have no row, and show their output only in the log.
    return [row.get("stdout", "") for row in recording.responses_on(event)] or [
        message.removeprefix(_PARSED)
        for message in log_messages(recording.log)
        if message.startswith(_PARSED)
    ]


def _object_in(output: str) -> dict[str, Any]:
    """The JSON object that `output` is, or an empty one."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(output), dict):
            return data
    return {}


def _keys_of(output: str) -> set[str]:
    """The keys of the JSON object that `output` is, with those of its hookSpecificOutput."""
    data = _object_in(output)
    keys = set(data)
    if isinstance(inner := data.get("hookSpecificOutput"), dict):
        keys.update(f"hookSpecificOutput.{key}" for key in inner)
    return keys
