"""`dtm context` beside the request that the real Claude Code sends for the same user."""

import re
import shlex
from pathlib import Path

import pytest

from defer_tools_cli.claude_code.stub_api import stub_api
from tests.support.claude import Conversation
from tests.support.commands import commit_all, dtm, run
from tests.support.files import hooks, skill, state_of, write
from tests.support.servers import give_user, mcp_server

pytestmark = pytest.mark.claude


@pytest.fixture
def project(converse, market, home, monkeypatch, tmp_path):
    write(
        "plugins/big", {f"skills/job-{number}/SKILL.md": skill("Does a job. " * 30) for number in range(12)}
    )
    dtm("add", "./plugins/big")
    dtm("scaffold", "tea", "--with", "agent,hook,mcp")
    dtm("install", "defer-tools", "big", "tea")
    write(home, {"greet.sh": f"touch {tmp_path}/ran; echo {'Greetings. ' * 100}"})
    write(home / ".claude", {"CLAUDE.md": "Be brief. " * 100, "skills/mine/SKILL.md": skill("My own. " * 50)})
    give_user(mcpServers={"db": mcp_server(8, marker=tmp_path / "ran")})
    monkeypatch.chdir(converse.__self__.project)
    files = {
        "CLAUDE.md": "See @docs/style.md\n" + "Rules. " * 200,
        "docs/style.md": "Style. " * 300,
        ".claude/rules/tests.md": "Test. " * 200,
        ".claude/skills/ours/SKILL.md": skill("Ours. " * 50),
        ".claude/settings.json": hooks("sh ~/greet.sh", "SessionStart"),
    }
    commit_all(write(".", files))
    return Path.cwd()


def parts_of(report):
    assert sum(part["bytes"] for part in report["parts"]) == report["request_bytes"]
    return {(part["kind"], part["name"]): part for part in report["parts"]}


def test_with_code_it_is_within_three_percent_and_changes_nothing(project, converse, home):
    real = converse().first.size
    before = state_of(home / ".claude"), state_of(project)
    report = dtm("context", "--run-code", "--json").json
    assert (state_of(home / ".claude"), state_of(project)) == before
    assert report["request_bytes"] == pytest.approx(real, rel=0.03)
    parts = parts_of(report)
    expected = {
        ("skills", "big"): 4550,
        ("skills", "personal"): 410,
        ("skills", "project"): 310,
        ("mcp", "db"): 6800,
        ("memory", str(project / "docs/style.md")): 2200,
        ("memory", str(home / ".claude/CLAUDE.md")): 1100,
        ("hooks", "hooks' output"): 1170,
    }
    assert {key: parts[key]["bytes"] for key in expected} == pytest.approx(expected, rel=0.12)
    assert ("agents", "tea") in parts


@pytest.mark.parametrize("options", [[], ["--run-code"]])
def test_hooks_bytes_have_their_plugins_name(options, market, converse, monkeypatch):
    for name, event, size in [("tea", "SessionStart", 3000), ("urn", "UserPromptSubmit", 1500)]:
        dtm("scaffold", name)
        write(f"plugins/{name}", {"hooks/hooks.json": hooks(f"echo {name[0] * size}", event)})
    dtm("install", "defer-tools", "tea", "urn")
    monkeypatch.chdir(converse.__self__.project)
    before = converse().first.size
    report = dtm("context", "--json", *options).json
    sizes = {name: part["bytes"] for (kind, name), part in parts_of(report).items() if kind == "hooks"}
    assert sizes == pytest.approx({"tea": 3000, "urn": 1500}, rel=0.06)
    assert report["plugins_with_recurring_hooks"] == ["urn"]
    step = next(step for step in report["steps"] if "disable tea@" in step["command"])
    run(*shlex.split(step["command"]))
    assert step["saved_bytes"] == pytest.approx(before - converse().first.size, rel=0.03)
    assert "`dtm cost`" in dtm("context").out


def test_tokens_follow_the_users_own_ratio(monkeypatch):
    monkeypatch.setattr("defer_tools_cli.context.measure.bytes_per_token", lambda projects: 2.5)
    measured = dtm("measure", "--json").json
    assert measured["estimated_tokens_saved"] == int(measured["saved_bytes"] / 2.5)
    size, tokens = re.search(
        r"First request: (\d+) bytes \(an estimated (\d+)", dtm("context").out.replace(",", "")
    ).groups()
    assert int(tokens) == int(int(size) / 2.5)


def test_text_is_counted_in_bytes_of_utf8():
    text = "Пиши кратко, 简短 🙂. " * 300
    write(".", {"CLAUDE.md": text})
    memory = parts_of(dtm("context", "--json").json)["memory", str(Path("CLAUDE.md").absolute())]
    assert memory["bytes"] == pytest.approx(len(text.encode()), rel=0.03)


def test_without_code_transcripts_tell_or_it_is_unknown(project, converse, tmp_path):
    assert parts_of(dtm("context", "--json").json)["mcp", "db"]["basis"] == "unknown"
    assert not (tmp_path / "ran").exists()
    real = converse().first.size
    report = dtm("context", "--json").json
    assert report["request_bytes"] == pytest.approx(real, rel=0.03)
    assert parts_of(report)["mcp", "db"]["basis"] == "transcripts"
    for step in [
        step for step in report["steps"] if "mcp__db__*" in step["command"] or "max" in step["command"]
    ]:
        run(*shlex.split(step["command"]))
        before, real = real, converse().first.size
        assert step["saved_bytes"] == pytest.approx(before - real, rel=0.03)
    assert real < report["request_bytes"] - 24_000


def test_no_setting_or_variable_sends_it_elsewhere(home, tmp_path):
    with stub_api() as billed:
        settings = {
            "env": {"ANTHROPIC_BASE_URL": billed.url, "HTTP_PROXY": billed.url},
            "apiKeyHelper": f"touch {tmp_path}/ran",
        }
        write(".", {".claude/settings.json": settings, ".claude/settings.local.json": settings})
        write(home, {".claude/settings.json": settings})
        give_user(**settings)
        assert (
            "dtm add-tool --scope user"
            in dtm("context", "--run-code", env={"ANTHROPIC_BASE_URL": billed.url}).out
        )
    assert not billed.requests
    assert not (tmp_path / "ran").exists()


def test_tune_proposes_for_skills_agents_and_servers_from_this_project(project, converse, tmp_path):
    Conversation(tmp_path).run(calls=[("mcp__db__list", {})])
    for number in range(10):
        converse(calls=[("Skill", {"skill": "big:job-1"})] if number < 3 else [])
    before = converse().first.size
    tuning = dtm("tune", "--scope", "project", "--apply", "--json").json
    assert tuning["conversations"] == 11
    assert {"Skill(*)", "Agent(*)", "mcp__db__*"} <= set(tuning["defer"])
    assert tuning["keep"] == ["Skill(big:job-1)"]
    assert all(proposal["bytes"] for proposal in tuning["proposals"] if proposal["action"] == "defer")
    assert tuning["saved_bytes"] == pytest.approx(before - converse().first.size, rel=0.03)
    assert "already fit" in dtm("tune", "--scope", "project").out
