"""What the real Claude Code sends of hooks' output under `Hook(EVENT)` and `Hook(*)`."""

import json
import re

import pytest

from defer_tools_cli.claude_code.request import message_texts
from tests.support.commands import dtm
from tests.support.terminal import interactive

pytestmark = pytest.mark.claude

LIST = "Bash", {"command": "ls"}
SUBAGENT = "Agent", {"description": "Do", "prompt": "Look", "run_in_background": False}


def saying(event, text):
    answer = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
    return f"echo '{json.dumps(answer)}'"


def with_hooks(market, **commands):
    hooks = {event: [{"hooks": [{"type": "command", "command": run}]}] for event, run in commands.items()}
    return "--plugin-dir", market / "plugins/defer-tools", "--settings", json.dumps({"hooks": hooks})


@pytest.fixture
def talkative(market):
    return with_hooks(
        market,
        SessionStart="echo AT-START",
        UserPromptSubmit="echo AT-PROMPT",
        PostToolUse=saying("PostToolUse", "AT-TOOL"),
    )


def said(request):
    return re.findall(r"AT-([A-Z]+)", json.dumps(request.body["messages"]))


def continues(later, earlier):
    before = list(message_texts(earlier.body))
    return list(message_texts(later.body))[: len(before)] == before


@pytest.mark.parametrize(
    ("edits", "sent"),
    [
        ([("add-tool", "--preset", "max")], "START PROMPT TOOL TOOL PROMPT"),
        ([("add-tool", "Hook(*)")], "START PROMPT TOOL"),
        ([("add-tool", "hook(posttooluse)")], "START PROMPT TOOL PROMPT"),
        ([("add-tool", "Hook(*)"), ("keep-tool", "Hook(PostToolUse)")], "START PROMPT TOOL TOOL"),
    ],
)
def test_listed_events_say_a_thing_once(talkative, converse, edits, sent):
    for edit in edits:
        dtm(*edit)
    last = converse(*talkative, prompts=("one", "two"), calls=[LIST, LIST]).last
    assert sorted(said(last)) == sorted(sent.split())


@pytest.mark.parametrize("is_listed_from_the_start", [True, False])
def test_a_resume_changes_no_earlier_message(talkative, converse, is_listed_from_the_start):
    if is_listed_from_the_start:
        dtm("add-tool", "Hook(*)")
    before = converse(*talkative, prompts=("one", "two"), calls=[LIST, LIST]).last
    dtm("add-tool", "Hook(*)")
    for prompts in (["three", "four"], ["/defer-tools", "/context", "five"]):
        after = converse(*talkative, "--continue", prompts=prompts, calls=[LIST]).last
        assert said(after) == said(before)
        assert continues(after, before)


@pytest.mark.parametrize("command", ["/compact", "/clear"])
def test_output_that_left_the_context_is_sent_again(talkative, converse, command):
    dtm("add-tool", "Hook(*)")
    last = converse(*talkative, prompts=("one", "two", command, "three", "four")).last
    assert said(last) == ["START", "PROMPT"]


def test_a_subagent_gets_its_own_copy(talkative, converse):
    dtm("add-tool", "Hook(*)")
    *_, subagent, main = converse(*talkative, calls=[LIST, SUBAGENT, LIST, LIST]).requests
    assert (len(subagent.results), said(subagent)) == (2, ["TOOL"])
    assert said(main) == ["START", "PROMPT", "TOOL"]


def test_output_that_only_begins_alike_is_sent(market, converse):
    dtm("add-tool", "Hook(*)")
    options = with_hooks(market, UserPromptSubmit="test -e seen && echo AT-A || echo AT-A AT-B; touch seen")
    assert said(converse(*options, prompts=("one", "two", "three")).last) == ["A", "B", "A"]


@pytest.mark.parametrize(
    "hooks",
    [
        {"PreToolUse": "echo AT-DENIAL >&2; exit 2"},
        {"PostToolUse": "echo AT-BLOCK >&2; exit 2"},
        {"Stop": f"echo >>stops; test $(wc -l <stops) = 3 && rm stops || {saying('Stop', 'AT-STOP')}"},
    ],
)
def test_what_steers_claude_is_never_dropped(market, converse, hooks):
    plain = said(converse(*with_hooks(market, **hooks), calls=[LIST, LIST]).last)
    dtm("add-tool", "Hook(*)")
    assert len(plain) >= 2
    assert said(converse(*with_hooks(market, **hooks), calls=[LIST, LIST]).last) == plain


def test_the_interactive_report_has_whole_entries_and_what_was_dropped(talkative):
    dtm("add-tool", "--preset", "max", "Hook(*)", "mcp__db__*")
    with interactive(*talkative) as terminal:
        terminal.pause(1)
        first = terminal.request_after("one")
        assert said(terminal.request_after("two")) == ["START", "PROMPT"]
        terminal.enter("/reload-plugins")
        terminal.wait_for("Reloaded")
        last = terminal.request_after("three")
        assert said(last) == ["START", "PROMPT"]
        assert continues(last, first)
        terminal.enter("/defer-tools")
        terminal.wait_for("Skill(*) (")
        terminal.enter("/defer-tools")
        terminal.wait_for("Hook(*), mcp__db__* (not here)")
        terminal.enter("/defer-tools")
        terminal.wait_for("of UserPromptSubmit (")
