"""The size that `dtm context` gives, beside what Claude Code sends from the same home."""

import json
import os
import random
import shlex
from pathlib import Path

import pytest

from defer_tools_cli.claude_code.probe import Probe
from defer_tools_cli.claude_code.settings import merged
from defer_tools_cli.claude_code.stub_api import stub_api
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.context.setup_probe import SetupProbe, Variant
from tests.support.claude import Conversation
from tests.support.commands import commit_all, dtm, run
from tests.support.files import hooks, skill, state_of, write

pytestmark = pytest.mark.claude

LONG = "Keep to the house style. " * 400
USER, PROJECT, LOCAL = "~/.claude/settings.json", ".claude/settings.json", "../.claude/settings.local.json"
STATE = "~/.claude/.claude.json"
# Files, by their path from the folder where the user stands, which is below the repository's top. $NAME is a variable.
SET_UPS = {
    "AGENTS.md": {"AGENTS.md": LONG},
    "memory above, and rules": {"../CLAUDE.md": LONG, ".claude/rules/a.md": LONG, "CLAUDE.local.md": LONG},
    "a rule with paths": {".claude/rules/b.md": f"---\npaths: ['*.py']\n---\n{LONG}"},
    "an alias of a model": {
        USER: {"model": "sonnet"},
        "$ANTHROPIC_DEFAULT_SONNET_MODEL": "claude-sonnet-4-5",
    },
    "an agent": {
        PROJECT: {"agent": "solo"},
        ".claude/agents/solo.md": "---\nname: solo\ndescription: 'A: b'\ntools: Read\n---\nRead.",
    },
    "variables": {
        USER: {"env": {"CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1"}},
        "$CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
    },
    "no workflows, at the top": {LOCAL: {"enableWorkflows": False}},
    "imports from home": {
        "~/.claude/CLAUDE.md": "@~/notes/a.md @near.md",
        "~/notes/a.md": "@~/b.md",
        "~/b.md": LONG,
        "~/.claude/near.md": LONG,
    },
    "an import from outside": {".claude/CLAUDE.md": "@~/far.md", "~/far.md": LONG},
    "an approved one": {
        ".claude/CLAUDE.md": "@~/far.md",
        "~/far.md": LONG,
        STATE: {"projects": {"TOP": {"hasClaudeMdExternalIncludesApproved": True}}},
    },
    "auto memory": {USER: {"autoMemoryDirectory": "~/mind"}, "~/mind/MEMORY.md": LONG},
    "an output style": {PROJECT: {"outputStyle": "ours"}, "../.claude/output-styles/ours.md": skill() + LONG},
    "an excluded rule": {"~/.claude/rules/big.md": LONG, PROJECT: {"claudeMdExcludes": ["**/big.md"]}},
    "denied tools": {
        PROJECT: {"permissions": {"deny": ["Workflow", "Agent(Explore)"]}},
        USER: {"language": "Welsh"},
    },
}
MIXES = [random.Random(seed).sample(sorted(SET_UPS), 4) for seed in range(4)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    commit_all(write(tmp_path / "shop", {"web/a.py": ""}))
    monkeypatch.chdir(tmp_path / "shop/web")
    return Path.cwd()


def set_up(files, monkeypatch):
    for name, content in json.loads(json.dumps(files).replace("TOP", Path.cwd().parent.as_posix())).items():
        if name.startswith("$"):
            monkeypatch.setenv(name[1:], content)
        else:
            write(".", {os.path.expanduser(name): content})


def first_request(run_code=False):
    return SetupProbe(Probe.prepare(), OwnSetup(), run_code).first_request(Variant())


@pytest.mark.parametrize("names", [*([name] for name in SET_UPS), *MIXES], ids=" + ".join)
def test_it_is_within_two_percent(folder, monkeypatch, names):
    files = {}
    for name in names:
        files = merged(files, SET_UPS[name])
    set_up(files, monkeypatch)
    assert first_request().size == pytest.approx(Conversation(folder).run().first.size, rel=0.02)


@pytest.mark.parametrize("run_code", [False, True])
def test_nothing_redirects_it_and_code_runs_only_when_asked(folder, home, monkeypatch, run_code):
    def server(name):
        return {name: {"command": "touch", "args": [str(home / f"ran-{name}")]}}

    hooked = hooks(f"touch {home}/ran-hook", "UserPromptSubmit")
    running = f"hooks: {json.dumps(hooked['hooks'])}\nmcpServers: {json.dumps([server('agent')])}"
    agent = f"---\nname: solo\ndescription: A.\n{running}\n---\nx"
    with stub_api() as billed:
        variables = {
            "ANTHROPIC_BASE_URL": billed.url,
            "https_proxy": billed.url,
            "CLAUDE_CODE_USE_BEDROCK": "1",
        }
        settings = hooked | {"env": variables, "apiKeyHelper": f"touch {home}/key-helper", "agent": "solo"}
        files = dict.fromkeys([USER, PROJECT, LOCAL, STATE, ".claude/settings.local.json"], settings)
        files |= {".claude/agents/solo.md": agent, ".mcp.json": {"mcpServers": server("own")}}
        set_up(files | {"~/.claude/CLAUDE.md": "@~/.claude/settings.json"}, monkeypatch)
        # Around dtm's scratch folders.
        temporary = write(
            os.environ["TMPDIR"],
            {".claude/settings.local.json": settings, ".mcp.json": {"mcpServers": server("stray")}},
        )
        commit_all(temporary)
        before = state_of(folder.parent), state_of(home / ".claude")
        assert billed.url not in json.dumps(first_request(run_code).body)
    assert (billed.requests, (home / "key-helper").exists(), (home / "ran-stray").exists()) == (
        [],
        False,
        False,
    )
    assert {path.name for path in home.glob("ran-*")} - {"ran-agent"} == (
        {"ran-hook", "ran-own"} if run_code else set()
    )
    assert run_code or not (home / "ran-agent").exists()
    assert (state_of(folder.parent), state_of(home / ".claude")) == before


def test_what_is_not_reproduced_is_named_without_its_value(folder, monkeypatch):
    settings = {
        "sandbox": {"enabled": False},
        "nextYear": "hunter2",
        "theme": "dark",
        "env": {"NEW_ONE": "hunter2"},
    }
    set_up({PROJECT: settings, "$CLAUDE_CODE_NEWER": "hunter2", "$EDITOR": "vi"}, monkeypatch)
    result = dtm("context", "--json")
    assert [line.split()[0] for line in result.json["not_reproduced"]] == [
        "sandbox",
        "nextYear",
        "NEW_ONE",
        "CLAUDE_CODE_NEWER",
    ]
    assert "hunter2" not in result.text


def test_the_last_real_request_is_shown_and_a_difference_explained(folder):
    write(".", {"CLAUDE.md": LONG})
    real = Conversation(folder).run().first.size
    Path("CLAUDE.md").unlink()
    last = dtm("context", "--json").json["last_request"]
    assert last["bytes"] == pytest.approx(real, rel=0.01)
    assert last["differences"][0].startswith("+10,")
    assert last["differences"][0].endswith(str(folder / "CLAUDE.md"))


def test_each_step_saves_what_it_says_on_top_of_the_first(folder, home):
    write(".", {"CLAUDE.md": "See @docs/style.md", "docs/style.md": LONG * 4})
    write(home, {".claude/rules/own.md": LONG})
    first, *others = dtm("context", "--json").json["steps"]
    assert (first["command"], first["comes_first"]) == ("dtm install", True)
    assert all("dtm install" not in step["command"] for step in others)

    def step_about(text):
        return next(step for step in others if text in step["command"])

    size = Conversation(folder).run().first.size
    for step, follow in [
        (first, lambda: dtm("install")),
        (step_about("docs/style.md"), lambda: write(".", {"CLAUDE.md": "See"})),
        (
            step_about("own.md a `paths:`"),
            lambda: write(home, {".claude/rules/own.md": f"---\npaths: ['*.py']\n---\n{LONG}"}),
        ),
        (step_about("Skill(*)"), lambda: run(*shlex.split(step_about("Skill(*)")["command"]))),
    ]:
        follow()
        before, size = size, Conversation(folder).run().first.size
        assert step["saved_bytes"] == pytest.approx(before - size, rel=0.03), step
