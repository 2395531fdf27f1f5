"""The histories are written by the real Claude Code."""

import json
import os
import re
from pathlib import Path

import pytest

from defer_tools_cli.context.transcripts import read_usage
from tests.support.commands import dtm
from tests.support.files import DEFAULT_TOOLS, state_of

pytestmark = pytest.mark.claude

SECRET = "a private thought"
LIST_AGENTS, CRON_LIST = ("ListAgents", {}), ("CronList", {})


def projects():
    return Path(os.environ["CLAUDE_CONFIG_DIR"], "projects")


def test_known_histories_give_the_right_lists(market, converse, home):
    for number in range(9):
        calls = [
            CRON_LIST,
            *([LIST_AGENTS] if number < 7 else []),
            *([("ReportFindings", {"findings": []})] if number < 2 else []),
        ]
        converse(prompts=[SECRET], calls=calls)
    thin = dtm("tune", "--apply", "--json").json
    assert (thin["conversations"], thin["defer"], thin["restore"], thin["keep"]) == (9, [], [], [])
    assert "Too little data" in dtm("tune").out
    converse(prompts=[SECRET])

    before = state_of(home / ".claude")
    proposed = dtm("tune", "--json").json
    assert (proposed["defer"], proposed["restore"], proposed["keep"]) == (
        ["Skill(*)", "Agent", "Agent(*)"],
        ["ListAgents"],
        ["CronList"],
    )
    assert dtm("tune", "--threshold", "100", "--json").json["defer"] == [
        "Skill(*)",
        "Agent",
        "ReportFindings",
        "Agent(*)",
    ]
    assert dtm("list-tools", "--json").json["deferred"] == DEFAULT_TOOLS

    applied = dtm("tune", "--apply")
    assert re.search(r"restore +ListAgents +2,005 +7 of 10 \(70%\)", applied.out)
    assert "31,751 -> " in applied.out
    lists = dtm("list-tools", "--json").json
    assert lists["deferred"] == [
        "Workflow",
        "ScheduleWakeup",
        "CronCreate",
        "CronDelete",
        "Skill(*)",
        "Agent",
        "Agent(*)",
    ]
    assert lists["kept"] == ["CronList"]
    assert "already fit" in dtm("tune").out
    assert state_of(home / ".claude") == before
    assert SECRET not in applied.text + repr(state_of(market)) + repr(state_of(home / ".local"))

    # An edit of the marketplace's copy would be overridden.
    dtm("remove-tool", "Workflow", "--scope", "user")
    dtm("tune", "--apply")
    assert "Workflow" in dtm("list-tools", "--json").json["deferred"]


def test_a_fork_repeats_no_call_and_a_subagent_counts_with_its_parent(converse):
    agent = (
        "Agent",
        {
            "description": "Look",
            "prompt": "Look",
            "subagent_type": "general-purpose",
            "run_in_background": False,
        },
    )
    converse(calls=[agent, ("Read", {"file_path": "/absent"})])
    assert list(projects().rglob("subagents/*.jsonl"))
    converse("--continue", calls=[LIST_AGENTS])
    converse("--continue", "--fork-session", calls=[CRON_LIST])
    usage = read_usage(projects(), 30)
    assert usage.conversations == 2
    assert (
        usage.used_in
        == usage.calls
        == {"Agent": 1, "Agent(general-purpose)": 1, "Read": 1, "ListAgents": 1, "CronList": 1}
    )
    assert not any(usage.skipped.values())
    assert "Bash" in usage.loaded


@pytest.fixture
def transcript(converse):
    converse(prompts=['"type":"tool_use","id":"x","name":"Bash"'], calls=[LIST_AGENTS, CRON_LIST])
    (path,) = projects().rglob("*.jsonl")
    return path


def test_torn_and_unknown_rows_are_skipped_and_counted(transcript):
    call = next(line for line in transcript.read_bytes().splitlines() if b'"type":"assistant"' in line)
    torn = [call[:-30], call[: call.index(b'"input":{}') + 10], b"\xff\x00"]
    with transcript.open("ab") as file:
        file.write(b"\n".join([*torn, b'{"type":"from-the-future"}', b"[1]", b"", call[:40]]))
    usage = read_usage(projects(), 30)
    assert usage.calls == {"ListAgents": 1, "CronList": 1}
    assert usage.skipped == {"torn_rows": 4, "unknown_rows": 2, "unreadable_files": 0}


@pytest.mark.parametrize("style", [{}, {"sort_keys": True}])
def test_rows_in_another_form_count_alike(transcript, style):
    expected = read_usage(projects(), 30)
    rows = map(json.loads, transcript.read_bytes().splitlines())
    transcript.write_bytes("".join(json.dumps(row, **style) + "\r\n" for row in rows).encode("utf-8-sig"))
    assert read_usage(projects(), 30) == expected


def test_only_the_last_days_count(transcript):
    transcript.write_text(re.sub(r'"timestamp":"\d{4}', '"timestamp":"2020', transcript.read_text()))
    assert [read_usage(projects(), days).conversations for days in (30, 50_000)] == [0, 1]
