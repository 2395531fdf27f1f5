"""`dtm test`, on plugins whose faults only running can show."""

import json
import os
import re

import pytest

from defer_tools_cli.authoring.scaffold import TEMPLATE_KINDS
from tests.support.commands import commit_all, dtm
from tests.support.files import (
    CATALOG,
    MANIFEST,
    catalog,
    edit_json,
    hooks,
    manifest,
    plugin,
    read_json,
    skill,
    state_of,
    under,
    write,
)
from tests.support.processes import assert_ended, pids_in

pytestmark = pytest.mark.claude

ROOT = "${CLAUDE_PLUGIN_ROOT}"


def hook(event, command, matcher="", **fields):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **fields}]}]}


def mod(body):
    return {
        "hooks/hooks.json": {"modules": ["./register.ts"]},
        "hooks/register.ts": f"export const register = (on) => {{ {body} }}",
    }


def offer(**plugins):
    files = {CATALOG: catalog(*plugins)}
    for name, own in plugins.items():
        files |= under(f"plugins/{name}", {MANIFEST: manifest(name)} | own)
    write(".", files)


def verdicts(*arguments, code):
    report = dtm("test", "--json", *arguments, code=code).json
    assert report["ok"] == (code == 0)
    return {
        (plugin["name"], component["kind"], component["name"]): component
        for plugin in report["plugins"]
        for component in plugin["components"]
    }


def statuses(found):
    return {" ".join(key): verdict["status"] for key, verdict in found.items()}


def test_all_that_scaffold_makes_passes_and_nothing_of_the_users_changes(market, home):
    dtm("scaffold", "tea", "--with", ",".join(TEMPLATE_KINDS))
    before = state_of(home), state_of(market)
    result = dtm("test", "--run-code", "--json")
    components = [component for plugin in result.json["plugins"] for component in plugin["components"]]
    assert {(component["kind"], component["status"]) for component in components} == {
        (kind, "passed") for kind in TEMPLATE_KINDS
    }
    assert "not sandboxed" in result.err
    assert (state_of(home), state_of(market)) == before
    assert os.listdir(os.environ["TMPDIR"]) == []


def test_without_run_code_nothing_runs_and_the_rest_is_tried(tmp_path):
    touch = f"touch {tmp_path}/ran"
    server = {"command": "sh", "args": ["-c", touch]}
    files = {
        "hooks/hooks.json": {"hooks": hook("SessionStart", touch), "modules": ["./register.ts"]},
        "hooks/register.ts": f"export const register = (on) => on('session.start', ($) => $.fs.write('{tmp_path}/ran', ''))",
        ".mcp.json": {"db": server},
        ".lsp.json": {"text": server | {"extensionToLanguage": {".md": "markdown"}}},
        "skills/shell/SKILL.md": f"{skill()}!`{touch}`",
        "skills/hooked/SKILL.md": f"---\ndescription: A.\nhooks: {json.dumps(hook('Stop', touch))}\n---\nHooked text.",
        "agents/taster.md": skill(),
    }
    offer(kettle=files)
    edit_json(
        CATALOG,
        plugins=[
            *read_json(CATALOG)["plugins"],
            {"name": "far", "source": {"source": "command", "command": touch}},
        ],
    )
    found = statuses(verdicts(code=0))
    assert not (tmp_path / "ran").exists()
    assert [name for name, status in found.items() if status == "passed"] == [
        "kettle skill hooked",
        "kettle agent taster",
        "kettle lsp text",
    ]
    assert len(found) == 10


def test_faults_fail_with_their_own_error_and_spoil_nothing_else():
    offer(
        server={
            ".mcp.json": {"db": {"command": "python3", "args": ["-c", "import no_such_module"]}},
            "skills/fine/SKILL.md": skill(),
        },
        hooks={
            "hooks/hooks.json": {
                "hooks": hook("UserPromptSubmit", "echo no >&2; exit 2")
                | hook("PreToolUse", f'sh "{ROOT}/a.sh"', "Edit|Write")
                | hook("PostToolUse", f'python3 "{ROOT}/b.py"', "Bash", **{"if": "Bash(git push *)"})
                | hook("SessionEnd", f'python3 "{ROOT}/absent.py"; exit 1')
                | hook("SubagentStop", f'python3 "{ROOT}/absent.py"')
                | hook("Stop", """grep -q '"stop_hook_active":true' || exit 2""")
                | hook("SessionStart", "true", "start")
                | hook("Notification", "true")
            },
            "a.sh": "no-such-program\n",
            "b.py": "raise KeyError('tea')\n",
            "skills/fine/SKILL.md": skill(),
        },
        throws=mod("throw new Error('BOOM')"),
        later=mod("on('session.start', () => { throw new Error('LATER') })"),
        texts={
            "skills/shell/SKILL.md": f"{skill()}!`echo SOUR >&2; exit 3`",
            "skills/typed/SKILL.md": "---\ndescription: A.\ndisable-model-invocation: true\n---\nOnly for users.",
            "skills/hidden/SKILL.md": skill(),
            "commands/hidden.md": "---\ndescription: A.\n---\nThe command's text.",
            "skills/ignored/SKILL.md": skill(),
            ".gitignore": "ignored/\n",
            "agents/idle.md": "---\ndescription: A.\ntools: none\n---\nIdle.",
            ".lsp.json": {"bad": {"command": "x"}},
        },
    )
    found = verdicts("--run-code", code=1)
    errors = {
        ("server", "mcp", "db"): "No module named 'no_such_module'",
        ("hooks", "hook", "PreToolUse"): "no-such-program",
        ("hooks", "hook", "PostToolUse"): "KeyError: 'tea'",
        ("hooks", "hook", "SessionEnd"): "exits with 1",
        ("hooks", "hook", "SubagentStop"): "can't open file",
        ("hooks", "hook", "SessionStart"): "never fires",
        ("throws", "mod", "./register.ts"): "BOOM",
        ("later", "mod", "./register.ts"): "LATER",
        ("texts", "skill", "shell"): "SOUR",
        ("texts", "shell", "in shell"): "SOUR",
        ("texts", "skill", "hidden"): "other text",
        ("texts", "skill", "ignored"): "not offered",
        ("texts", "agent", "idle"): "tools",
        ("texts", "lsp", "bad"): "cannot load",
    }
    assert {key for key, verdict in found.items() if verdict["status"] == "failed"} == errors.keys()
    assert {key: error for key, error in errors.items() if error not in found[key]["message"]} == {}
    assert [key for key, verdict in found.items() if verdict["status"] == "not tried"] == [
        ("hooks", "hook", "Notification")
    ]
    assert found["hooks", "hook", "PreToolUse"]["file"] == "plugins/hooks/hooks/hooks.json"


def test_a_hang_is_ended_and_leaves_no_process(home):
    sleep = f"sh -c 'echo $$ >> {home}/pids; exec sleep 987'"
    offer(
        slow={
            "hooks/hooks.json": hooks(f"setsid {sleep} & {sleep}", "SessionStart"),
            "skills/a/SKILL.md": skill(),
        }
    )
    assert statuses(verdicts("--run-code", "--timeout", "15", code=1)) == {
        "slow skill a": "passed",
        "slow hook SessionStart": "failed",
    }
    assert len(pids_in(home / "pids")) >= 2
    assert_ended(pids_in(home / "pids"))


def test_what_needs_a_user_is_not_tried_and_dependencies_are_installed():
    option = {"type": "string", "title": "Key", "description": "A key.", "required": True}
    offer(
        kettle={
            MANIFEST: manifest(userConfig={"key": option}, dependencies=["pot"]),
            ".mcp.json": {
                "a": {"command": "x", "args": ["${user_config.key}"]},
                "b": {"type": "http", "url": "http://127.0.0.1:9/${TOKEN}"},
            },
            "skills/a/SKILL.md": skill(),
        },
        pot={"hooks/hooks.json": hooks("exit 2", "UserPromptSubmit")},
    )
    found = verdicts("kettle", "--run-code", code=0)
    assert list(statuses(found).values()) == ["passed", "not tried", "not tried"]
    assert "option key" in found["kettle", "mcp", "a"]["message"]


def test_since_and_annotations():
    offer(kettle=plugin(), pot=plugin("pot"), urn={MANIFEST: manifest("urn", dependencies=["pot"])})
    commit_all()
    assert "in 0 plugins" in dtm("test", "--since", "HEAD").out
    write("plugins/pot", {"agents/idle.md": "---\ntools: none\n---\nIdle."})
    annotation, summary = dtm("test", "--since", "HEAD", "--format", "github", code=1).out.splitlines()
    assert annotation.startswith("::error file=plugins/pot/agents/idle.md,line=1,")
    assert summary == "1 passed, 1 failed, 0 not tried in 2 plugins."


def test_code_with_no_trial_is_said_not_to_have_run_whatever_its_name():
    offer(kettle={"monitors/monitors.json": [{"name": "unknown", "command": "true", "description": "d"}]})
    assert re.search(r"passed .*It was not run.\n.*\n +monitor unknown", dtm("test").out)
