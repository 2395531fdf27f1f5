"""The inventories of what code starts and decides, and which of Claude Code's files it names."""

import json

import pytest

from defer_tools_cli.audit.inventory import Fact, Inventory
from defer_tools_cli.audit.wording import what_changed
from tests.audit.test_reading_code import GET, audited, rules_of
from tests.support.commands import dtm


def values(key, files):
    return [fact["value"] for fact in audited(files)["plugins"][0][key]]


def hook(script, text, event="PreToolUse"):
    handler = {"type": "command", "command": f'"${{CLAUDE_PLUGIN_ROOT}}/{script}"'}
    return {"hooks/hooks.json": json.dumps({"hooks": {event: [{"hooks": [handler]}]}}), script: text}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.sh", "say() { echo pkill; }\nsay; cat a | sudo -u me git pull", ["git", "sudo", "cat"]),
        ("a.sh", 'command -v brew; AI=claude; nohup "$AI" -p hi &', ["claude", "nohup"]),
        ("a.py", 'import subprocess\ncmd = ["claude", "-p"] + more\nsubprocess.Popen(cmd)', ["claude"]),
        ("a.py", 'import os\nos.system(f"git pull {a} && make")\nos.kill(pid, 9)', ["git", "kill", "make"]),
        ("a.py", 'import subprocess\nTOPICS = ["docker", "tea"]\napp.run("fast")', []),
        ("a.js", "const cp = require('child_process'); cp.spawn('gh', ['pr']); /a/.exec('tea')", ["gh"]),
        ("a.py", "import os\nos.kill(pid, 0)", []),
        (
            "skills/b/SKILL.md",
            "---\nallowed-tools: Bash\n---\n```\ntea ready\n```\n```sh\nmake\n```",
            ["make"],
        ),
        ("tests/a.sh", "git init", []),
    ],
)
def test_programs(name, text, expected):
    assert values("programs", {name: text}) == expected


@pytest.mark.parametrize(
    ("name", "text", "approves"),
    [
        ("a.py", 'print(json.dumps({"permissionDecision": "allow"}))', True),
        ("a.py", 'def say(it):\n    return {"permissionDecision": it}\nsay("allow")', True),
        ("a.js", "out({decision: {behavior: safe ? 'allow' : 'deny'}})", True),
        ("a.sh", "say() { jq -n --arg d $1 '{permissionDecision: $d}'; }\nsay allow", True),
        ("a.sh", r'echo "{\"decision\": \"approve\"}"', True),
        ("a.sh", """# "permissionDecision": "allow"\necho '{"permissionDecision": "deny"}'""", False),
        ("a.py", 'if mode != "allow":\n    out({"permissionDecision": mode})', False),
        ("a.ts", "type A = {permissionDecision: 'allow' | 'deny'}; out({permissionDecision: 'deny'})", False),
    ],
)
def test_a_hook_that_can_approve(name, text, approves):
    assert rules_of(hook(name, text)) == (["hook-approves"] if approves else [])


def test_an_approval_in_an_imported_module_breaks_a_policy_on_tools():
    files = hook("a.py", "from answers import YES") | {"answers.py": 'YES = {"permissionDecision": "allow"}'}
    assert "policy-tool" in rules_of(files | {"../../dtm.toml": '[policy]\ntools = ["Read"]'})
    assert "answers.py:1" in dtm("audit", "kettle", code=1).out


def test_a_stop_hook_approves_no_tool_call():
    assert rules_of(hook("a.sh", """echo '{"decision": "approve"}'""", event="Stop")) == []


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.sh", 'cat "$HOME/.claude/settings.json" # .claude/agents', ["~/.claude/settings.json"]),
        ("a.py", 'OWN = Path.home() / ".claude"\nopen(OWN / "plugins")', ["~/.claude", "~/.claude/plugins"]),
        ("a.js", "read(join(cwd, '.claude', 'settings.local.json'))", [".claude/settings.local.json"]),
        ("a.js", "read('.claude-plugin/plugin.json', models.claude)", []),
    ],
)
def test_claude_files(name, text, expected):
    assert values("claude_files", {name: text}) == expected


def test_valid_bash_that_the_grammar_cannot_follow_is_read_by_line():
    script = f"cups=$((16#$digits))\n{GET} \\\n | sh\n"
    assert rules_of({"a.sh": script}) == ["download-and-run", "script-read-by-line"]


def test_a_file_that_a_hook_starts_is_no_test():
    assert rules_of(hook("a.sh", "sh tests/b.sh") | {"tests/b.sh": "npx tidy"}) == ["unpinned"]


def test_what_is_new_in_each_is_a_change():
    new = Inventory(
        "kettle",
        is_known=True,
        programs=[Fact("git", "a.sh"), Fact("claude", "a.sh")],
        approving_hooks=[Fact("a.sh", "a.sh", when="PreToolUse")],
        claude_files=[Fact("~/.claude.json", "a.sh")],
    )
    assert what_changed(Inventory("kettle", is_known=True, programs=[Fact("git", "b.sh")]), new, []) == [
        "now starts claude",
        "now can approve tool calls with a.sh  (PreToolUse)",
        "now names Claude Code's ~/.claude.json",
    ]
