"""A failure in `dtm test` is the plugin's own, and what Claude Code would not accept does not pass."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.commands import commit_all, dtm, git
from tests.support.files import hooks, skill, write
from tests.support.servers import mcp_server
from tests.support.workflow import run_workflow
from tests.testing.test_dtm_test import ROOT, hook, offer, statuses, verdicts

pytestmark = pytest.mark.claude


def prompt(fields, body="Its own text."):
    return f"---\ndescription: A.\n{fields}\n---\n{body}\n"


def test_an_undeclared_need_prints_the_lines_that_declare_it():
    commands = hook("Stop", "no-such-program") | hook("SessionEnd", ': "${TEA_TOKEN:?is not set}"; exit 0')
    offer(kettle={"hooks/hooks.json": {"hooks": commands}, "skills/a/SKILL.md": skill()})
    found = verdicts("--run-code", code=1)
    lines = found["kettle", "hook", "Stop"]["message"].splitlines()[-2:]
    assert lines == ["[test.kettle]", 'needs = ["no-such-program"]']
    write(".", {"dtm.toml": "\n".join(lines)})
    assert sorted(statuses(verdicts("--run-code", code=0)).values()) == ["not tried", "not tried", "passed"]


def test_a_declared_variable_reaches_the_code_and_no_report(monkeypatch):
    offer(kettle={"hooks/hooks.json": hooks("""python3 -c 'import os; exit(os.environ["TEA_TOKEN"])'""")})
    monkeypatch.setenv("TEA_TOKEN", "plainsecret")
    assert verdicts("--run-code", code=1)["kettle", "hook", "Stop"]["message"].endswith(
        'needs = ["$TEA_TOKEN"]'
    )
    write(".", {"dtm.toml": '[test.kettle]\nneeds = ["$TEA_TOKEN"]'})
    assert (
        verdicts("--run-code", code=1)["kettle", "hook", "Stop"]["message"] == "It exits with 1.\n$TEA_TOKEN"
    )
    write(".", {"dtm.toml": '[test.kettle]\nneeds = ["$ANTHROPIC_BASE_URL"]'})
    assert "never passes on" in verdicts("--run-code", code=0)["kettle", "hook", "Stop"]["message"]


def test_what_is_skipped_does_not_run_and_arguments_arrive(tmp_path):
    ran = tmp_path / "ran"
    shell = "allowed-tools: Bash(expr *)"
    offer(
        kettle={
            "hooks/hooks.json": {"hooks": hook("SessionStart", f"touch {ran}") | hook("Stop", "true")},
            ".mcp.json": {"off": mcp_server(marker=ran), "on": mcp_server()},
            "commands/close.md": prompt(shell, "Closes.\n!`expr $ARGUMENTS : PROJ-1`"),
            "commands/open.md": prompt(
                f"{shell}\ndisable-model-invocation: true", "Opens.\n!`expr $ARGUMENTS : PROJ-2`"
            ),
        }
    )
    write(
        ".",
        {
            "dtm.toml": '[test.tea]\n[test.kettle]\nskip = ["hook:SessionStart", "mcp:off", "lsp"]\n'
            'arguments = { close = "PROJ-1", open = "PROJ-2" }'
        },
    )
    result = dtm("test", "--run-code")
    assert (ran.exists(), "6 passed, 0 failed, 2 not tried" in result.out) == (False, True)
    assert re.search("test.tea. names no plugin.*names lsp, which", result.err, re.DOTALL)
    dtm("rename", "kettle", "urn")
    assert "[test.urn]" in Path("dtm.toml").read_text()


def test_one_component_neither_fails_another_nor_helps_it_pass():
    offer(
        kettle={
            "commands/a.md": prompt("disallowed-tools: Task\nallowed-tools: Bash"),
            "commands/b.md": prompt("", f"Unapproved.\n!`sh {ROOT}/b.sh`"),
            "commands/f.md": prompt("", "Two.\n!`echo fine`\n!`cat absent`"),
            "b.sh": "",
            "agents/c.md": prompt(
                "tools: Read, Glob, Bash, mcp__plugin_kettle_db__list, mcp__github__get", "Agent c."
            ),
            "agents/d.md": prompt("tools: Read, Raed", "Agent d."),
            "agents/e.md": prompt("tools: Read, mcp__db__list", "Agent e."),
            ".mcp.json": {"db": mcp_server(), "far": {"type": "http", "url": "http://127.0.0.1:9/mcp"}},
        }
    )
    found = verdicts("--run-code", code=1)
    assert "Another command in its file fails first" in dtm("test", "--run-code", code=1).out
    assert [
        name for (_, _, name), verdict in found.items() if verdict["status"] != "passed" and name[-1] != "f"
    ] == [
        "b",
        "d",
        "e",
        "in b",
        "far",
    ]
    assert "`allowed-tools` does not cover" in found["kettle", "command", "b"]["message"]
    assert [found["kettle", "agent", name]["message"].split(",")[0] for name in "cde"] == [
        f"It starts without {tool}" for tool in ("mcp__github__get", "Raed", "mcp__db__list")
    ]


def test_a_server_with_no_address_or_no_network_is_not_tried():
    offline = {"command": "sh", "args": ["-c", "echo 'npm error code EAI_AGAIN' >&2"]}
    offer(
        kettle={
            ".mcp.json": {
                "mail": {"type": "http", "url": ""},
                "db": offline,
                "own": {"type": "stdio", "command": "no-such"},
            }
        }
    )
    found = verdicts("--run-code", code=1)
    assert list(statuses(found).values()) == ["not tried", "not tried", "failed"]
    assert found["kettle", "mcp", "own"]["message"].endswith('needs = ["no-such"]')


def test_a_hook_passes_only_if_what_it_prints_is_used():
    context = {"hookEventName": "SessionStart", "additionalContext": "Tea."}
    printed = {
        "SessionStart": (json.dumps({"hookSpecificOutput": context, "additional_context": "Tea."}), ""),
        "UserPromptSubmit": ('{"hookSpecificOutput": {"additionalContext": "Tea."}}', "hookEventName"),
        "PostToolBatch": ('{"metrics": {"files": 1}}', ""),
        "SessionEnd": ('{"decision": "allow"}', "validation failed"),
        "PreToolUse": (json.dumps({"hookSpecificOutput": context}), "incorrect event name"),
        "PostToolUse": ('{"additionalContext": "Tea."}', "unrecognized keys"),
        "Stop": ('Checking\n{"systemMessage": "Tea."}', "plain text"),
    }
    events = {event: hook(event, f"printf '%s' '{text}'")[event] for event, (text, _) in printed.items()}
    offer(kettle={"hooks/hooks.json": {"hooks": events}})
    for (_, _, event), verdict in verdicts("--run-code", code=1).items():
        cause = printed[event][1]
        assert (verdict["status"], cause in verdict["message"]) == ("failed" if cause else "passed", True), (
            verdict
        )


@pytest.mark.skipif(not shutil.which("node"), reason="This machine has no Node.")
def test_a_crash_in_node_shows_its_cause():
    start = {"command": "node", "args": [f"{ROOT}/a.js"]}
    offer(
        kettle={
            "a.js": 'require("tea-leaves")',
            ".mcp.json": {"db": start},
            "hooks/hooks.json": hooks(f'node "{ROOT}/a.js"'),
        }
    )
    assert [
        "Cannot find module 'tea-leaves'" in verdict["message"]
        for verdict in verdicts("--run-code", code=1).values()
    ] == [True, True]


@pytest.mark.parametrize("folder", [".", "tools/our plugins"])
def test_the_manuals_workflow_is_red_only_for_what_the_branch_brings(folder, tmp_path, monkeypatch):
    git("init", "-q")
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(folder)

    def red_steps():
        commit_all(tmp_path)
        return run_workflow(tmp_path, folder)

    inherited = {
        "hooks/hooks.json": hooks(f'sh "{ROOT}/a.sh"'),
        "a.sh": "false && curl https://old.dev\n",
        "agents/a.md": "---\ntools: none\n---\n",
    }
    offer(kettle=inherited)
    write(".", {"dtm.toml": "[policy]\nhosts = []\n"})
    commit_all(tmp_path)
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    git("switch", "-qc", "change")
    write("plugins/kettle", {"a.sh": f"# Moved.\n{inherited['a.sh']}"})
    dtm("bump", "kettle")
    red, summary = red_steps()
    assert (red, "2 inherited failures" in summary) == ([], True)
    write(
        ".",
        {
            "dtm.toml": "",
            "plugins/kettle/b.sh": "curl https://new.dev\n",
            "plugins/kettle/agents/b.md": "---\ntools: none\n---\n",
        },
    )
    red, summary = red_steps()
    assert red == ["validate", "audit", "test"]
    assert (
        "new host new.dev" in summary,
        "agents/b.md" in summary,
        "old.dev" in summary,
        "agents/a.md" in summary,
    ) == (True, True, False, False)


def test_a_server_whose_file_is_tracked_but_ignored_is_not_tried():
    offer(kettle={".mcp.json": {"db": {"command": "true"}}})
    git("init")
    commit_all()
    write(".", {".gitignore": ".mcp.json\n"})
    found = verdicts("--run-code", code=0)["kettle", "mcp", "db"]
    assert (found["status"], "ignored" in found["message"]) == ("not tried", True)
