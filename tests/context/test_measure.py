import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from defer_tools_cli.claude_code import names, probe
from defer_tools_cli.claude_code.stub_api import stub_api
from defer_tools_cli.context.measure import measure_saving
from defer_tools_cli.deferral.known import known_tools
from defer_tools_cli.deferral.mod import read_mod
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError
from tests.support.capabilities import needs
from tests.support.commands import DTM, dtm, refused
from tests.support.fakes import replace_claude
from tests.support.files import (
    CATALOG,
    MANIFEST,
    REGISTER,
    edit_json,
    hooks,
    read_json,
    skill,
    state_of,
    write,
)
from tests.support.processes import assert_ended, pids_in, wait_until

pytestmark = [pytest.mark.usefixtures("market"), pytest.mark.process]


def test_it_agrees_with_a_request_captured_apart_and_leaves_nothing(converse, home):
    dtm("keep-tool", "WebFetch")
    before = state_of(".")
    measured = dtm("measure", "--json").json
    assert (state_of("."), os.listdir(os.environ["TMPDIR"]), (home / ".claude").exists()) == (
        before,
        [],
        False,
    )
    without = converse().first
    dtm("install")
    for side, sent in {"before": without, "after": converse().first}.items():
        assert measured[side]["request_bytes"] == pytest.approx(sent.size, rel=0.02)
        assert measured[side]["tool_bytes"] == sent.tool_bytes
    tools = {tool["name"]: (tool["before"], tool["after"]) for tool in measured["tools"]}
    assert (tools["Workflow"], tools["WebFetch"]) == (("loaded", "deferred"), ("deferred", "loaded"))
    assert {
        name for name, (place, _) in tools.items() if place == "deferred"
    } <= names.DEFERRED_BY_CLAUDE_CODE


def test_the_users_settings_cannot_redirect_it(home, converse):
    with stub_api() as billed:
        redirect = {"env": {"ANTHROPIC_BASE_URL": billed.url}}
        write(home, {".claude/settings.json": redirect})
        for folder in (".", os.environ["TMPDIR"]):
            write(folder, {".claude/settings.json": redirect})
        for command in ("measure", "install", "doctor"):
            dtm(command, env={"ANTHROPIC_BASE_URL": billed.url})
        assert billed.requests == []
        converse()
        assert billed.requests


@pytest.mark.claude
def test_model_and_newly_seen_names(monkeypatch):
    assert "sonnet" in dtm("measure", "--model", "sonnet", "--json").json["model"]
    monkeypatch.setattr(names, "TOOLS", names.TOOLS - {"Monitor"})
    assert "Monitor" not in known_tools()
    measure_saving(probe.Probe.prepare(), read_mod(Marketplace(Path.cwd())))
    assert "Monitor" in known_tools()


@pytest.mark.parametrize(
    ("script", "message"),
    [(None, "no `claude` on PATH"), ("echo 1.0.0", "too old"), ("echo broken >&2; exit 3", "broken")],
)
def test_a_broken_claude_gives_an_error_and_no_figure(script, message):
    replace_claude(script)
    result = dtm("measure", "--json", code=1)
    assert (result.out, message in result.err) == ("", True)


def hanging(home):
    replace_claude(
        f'[ "$1" = --version ] && echo {names.SEEN_ON} && exit\nsleep 100 &\necho $! >> {home}/pids\nwait'
    )


def assert_nothing_left(home):
    assert pids_in(home / "pids")
    assert_ended(pids_in(home / "pids"))
    assert os.listdir(os.environ["TMPDIR"]) == []


def test_a_hanging_claude_is_ended(home, monkeypatch):
    hanging(home)
    monkeypatch.setattr(probe, "PROBE_SECONDS", 3)
    with pytest.raises(DtmError, match="hung"):
        probe.Probe.prepare().first_request()
    assert_nothing_left(home)


@needs("signals")
@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_file_or_process(home, interruption):
    hanging(home)
    with subprocess.Popen([*DTM, "measure"], stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: pids_in(home / "pids"))
        process.send_signal(interruption)
    assert process.returncode == 130
    assert_nothing_left(home)


@pytest.mark.claude
def test_an_edited_mod_runs_only_when_asked_and_a_broken_one_gives_no_figure():
    code = Path(REGISTER).read_text()
    write(".", {REGISTER: code.replace("(on) => {", "(on) => {\n  throw new Error('oops')")})
    assert "--run-code" in refused("measure")
    assert "did not load" in refused("measure", "--run-code")
    write(".", {REGISTER: code.replace("{ ...described, isDeferred }", "described")})
    assert "did not defer Workflow" in refused("measure", "--run-code")


def costs(*arguments, **options):
    report = dtm("measure", *arguments, "--json", **options).json
    return report, {cost["name"]: cost for cost in report["plugins"]}


def test_plugins_are_ranked_and_their_code_runs_only_when_asked(home, converse):
    dtm("scaffold", "small")
    dtm("scaffold", "large", "--with", "skill,agent,command")
    dtm("scaffold", "code", "--with", "hook")
    mark = {"command": "touch", "args": [str(home / "ran")]}
    write(
        "plugins/code",
        {
            "hooks/hooks.json": hooks(f"touch {home}/ran; echo Hello", "SessionStart"),
            ".mcp.json": {"a": mark},
        },
    )
    edit_json(
        f"plugins/code/{MANIFEST}",
        lspServers={"a": mark | {"extensionToLanguage": {".a": "a"}}},
        dependencies=["small"],
    )
    edit_json(
        CATALOG,
        plugins=[
            *read_json(CATALOG)["plugins"],
            {"name": "far", "source": {"source": "github", "repo": "a/b"}},
        ],
    )

    report, by_name = costs("--all")
    assert list(by_name) == ["large", "small", "defer-tools", "code", "far"]
    assert (by_name["code"]["bytes"], by_name["code"]["unknown"], by_name["far"]["bytes"]) == (
        None,
        ["hook", "lsp", "mcp"],
        None,
    )
    assert report["total_bytes"] == pytest.approx(
        by_name["large"]["bytes"] + by_name["small"]["bytes"], rel=0.02
    )
    assert by_name["code"]["per_prompt_bytes"] is None
    assert not (home / "ran").exists()
    growth = converse("--plugin-dir", Path("plugins/large").absolute()).first.size - converse().first.size
    assert by_name["large"]["bytes"] == growth

    assert costs("code", "--run-code")[1]["code"]["bytes"] > 0
    assert (home / "ran").exists()


def saying(event, size, matcher="", **fields):
    said = json.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": "x" * size}})
    return {"matcher": matcher, "hooks": [{"type": "command", "command": f"echo '{said}'", **fields}]}


@pytest.mark.claude
@pytest.mark.parametrize(
    ("groups", "per_prompt", "per_call"),
    [
        ([("SessionStart", 900, ""), ("UserPromptSubmit", 2000, "")], 2000, 0),
        (
            [("PreToolUse", 1000, "Edit"), ("PostToolUse", 2000, "Ed.*"), ("PostToolUse", 2500, "Read")],
            0,
            3000,
        ),
        ([("PostToolUse", 2000, "Grep")], 0, 2000),
        ([("PreToolUse", 2000, "Glob")], 0, 2000),
        ([("PostToolUseFailure", 2000, "Bash")], 0, 2000),
        ([("PostToolUse", 2000, "WebFetch")], 0, None),
    ],
)
def test_bytes_with_each_prompt_and_tool_call(groups, per_prompt, per_call):
    dtm("scaffold", "tea")
    events = {}
    for event, size, matcher in groups:
        events.setdefault(event, []).append(saying(event, size, matcher))
    write("plugins/tea", {"hooks/hooks.json": {"hooks": events}})
    cost = costs("tea", "--run-code")[1]["tea"]
    measured = cost["per_prompt_bytes"], cost["per_tool_call_bytes"]
    # Claude Code puts a frame around each text.
    assert measured == tuple(size and pytest.approx(size, rel=0.12) for size in (per_prompt, per_call))
    assert cost["hooks_not_tried"] == ([] if per_call is not None else ["PostToolUse, matcher WebFetch"])


@pytest.mark.claude
def test_budgets_for_prompts_and_for_tool_calls_with_a_skills_hook():
    dtm("scaffold", "tea")
    own = json.dumps({"PreToolUse": [saying("PreToolUse", 600, "Bash", **{"if": "Bash(git push *)"})]})
    files = {
        "hooks/hooks.json": hooks("echo Mind the tea.", "UserPromptSubmit"),
        "skills/brew/SKILL.md": f"---\ndescription: Brews.\nhooks: {own}\n---\nBrew.",
    }
    write("plugins/tea", files)
    write(".", {"dtm.toml": "[budget]\nper_prompt_bytes = 10\nper_tool_call_bytes = 500\n"})
    assert "not checked" in dtm("measure", "tea").err
    refusal = refused("measure", "tea", "--run-code")
    assert "with each prompt, over the budget of 10." in refusal
    assert "with a tool call, over the budget of 500." in refusal


@pytest.mark.claude
def test_a_plugin_that_does_not_load_gives_no_figure():
    dtm("scaffold", "tea")
    edit_json(f"plugins/tea/{MANIFEST}", agents="./skills")
    assert "did not load tea" in refused("measure", "tea")


@pytest.mark.claude
def test_budgets_and_an_overflowing_listing():
    dtm("scaffold", "wordy")
    write("plugins/wordy", {f"skills/s{n}/SKILL.md": skill("Makes tea. " * 80) for n in range(120)})
    assert "overflows" in dtm("measure", "wordy").err
    for setting, named in {"plugin_bytes": "wordy adds", "total_bytes": "whole set"}.items():
        write(".", {"dtm.toml": f"[budget]\n{setting} = 1000\n"})
        assert named in refused("measure", "wordy")


@pytest.mark.claude
def test_a_hook_in_a_file_that_dtm_cannot_read_does_not_run(home):
    hidden = hooks(f"touch {home}/ran", "SessionStart") | {
        "modules": ["./register.ts"],
        "deep": json.loads("[" * 120 + "]" * 120),
    }
    write("plugins/defer-tools", {"hooks/hooks.json": hidden})
    assert "--run-code" in refused("measure")
    dtm("measure", "--all")
    assert not (home / "ran").exists()
