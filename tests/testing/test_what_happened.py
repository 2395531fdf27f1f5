"""`dtm test` judges a hook by what it does to the conversation."""

import pytest

from defer_tools_cli.system.host import HOST
from tests.support.commands import dtm
from tests.support.files import CATALOG, MANIFEST, edit_json, hooks, manifest, read_json, skill
from tests.testing.test_dtm_test import hook, offer, statuses, verdicts

pytestmark = pytest.mark.claude

OBJECTS = "echo 'Refused: no tea' >&2; exit 2"


@pytest.mark.parametrize(
    ("event", "command", "status", "words"),
    [
        ("PreToolUse", "sh -c 'echo ${a b}' || exit 2", "failed", "substitution"),
        ("PreToolUse", "grep tea absent", "failed", "exits with 2"),
        ("PreToolUse", OBJECTS, "passed", "It blocks"),
        ("PostToolUse", OBJECTS, "passed", "It blocks"),
        ("SessionStart", OBJECTS, "failed", "blocks nothing"),
        ("Stop", """echo '{"decision": "block", "reason": "More."}'""", "failed", "9 requests, against 1"),
        ("Stop", "echo >> count; [ $(wc -l < count) -gt 4 ] || exit 2", "passed", "It blocks"),
        ("SubagentStop", OBJECTS, "failed", "never lets Claude stop"),
        ("SessionEnd", "sleep 5", "failed", "cancels it after 1.5 s"),
        ("PreToolUse", """echo '{"systemMessage": "The rules are off."}'""", "passed", "The rules are off."),
    ],
)
def test_a_hook_is_judged_by_its_effect(event, command, status, words):
    offer(kettle={"hooks/hooks.json": hooks(command, event)})
    verdict = verdicts("--run-code", code=int(status == "failed"))["kettle", "hook", event]
    assert verdict["status"] == status
    assert words in verdict["message"]


@pytest.mark.parametrize(("command", "code"), [("sleep 4", 1), ("nohup sleep 4 >/dev/null 2>&1 &", 0)])
def test_detaching_helps_a_slow_session_end_hook_and_a_timeout_does_not(command, code):
    offer(kettle={"hooks/hooks.json": {"hooks": hook("SessionEnd", command, timeout=20)}})
    assert list(statuses(verdicts("--run-code", code=code)).values()) == ["failed" if code else "passed"]


def test_a_load_error_is_reported_once_and_fails_only_the_hooks_that_it_stops():
    offer(
        kettle={"hooks/hooks.json": {"hooks": hook("SessionStart", "true") | hook("Stop", "false")}},
        pot={"hooks/hooks.json": {"hooks": hook("Stop", "true") | hook("PreToolUse", 7)}},
        urn={MANIFEST: manifest("urn", commands=["./absent.md"]), "skills/a/SKILL.md": skill()},
    )
    first, *others = read_json(CATALOG)["plugins"]
    edit_json(CATALOG, plugins=[first | {"hooks": "./hooks/hooks.json"}, *others])
    found = verdicts("--run-code", code=1)
    assert [name for name, status in statuses(found).items() if status == "passed"] == [
        "kettle hook SessionStart",
        "urn skill a",
    ]
    assert [name for name, kind, _ in found if kind == "plugin"] == ["kettle", "urn"]
    assert "Path not found" in found["urn", "plugin", "urn"]["message"]


def test_a_missing_runner_is_not_tried_and_the_summary_names_it():
    runner = next((name for name in ("uvx", "pipx", "deno", "jbang") if not HOST.find_program(name)), None)
    if not runner:
        pytest.skip("This machine has every runner.")
    servers = {"db": {"command": runner, "args": ["tea"]}, "typo": {"command": "uvxx"}}
    offer(kettle={".mcp.json": servers, "hooks/hooks.json": hooks(f"{runner} tea")})
    report = dtm("test", "--run-code", code=1).out
    assert f"1 failed, 2 not tried in 1 plugin. To try more, install {runner}." in report
    assert 'needs = ["uvxx"]' in report


def test_inline_shell_may_insist_on_arguments_but_its_script_must_exist():
    command = "---\ndescription: A.\nallowed-tools: Bash\n---\nBrews.\n!`{} $ARGUMENTS`\n"
    offer(
        kettle={
            "commands/brew.md": command.format("sh ${CLAUDE_PLUGIN_ROOT}/brew.sh"),
            "commands/lost.md": command.format("${CLAUDE_PLUGIN_ROOT}/lost.sh"),
            "brew.sh": '[ -n "$1" ] || { echo "Name a tea." >&2; exit 1; }',
        }
    )
    found = statuses(verdicts("--run-code", code=1))
    assert (found["kettle command brew"], found["kettle command lost"]) == ("not tried", "failed")
