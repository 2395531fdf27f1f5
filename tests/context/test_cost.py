"""`dtm cost`, judged by what the real Claude Code's own total is with and without a plugin."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from defer_tools_cli.claude_code import settings
from defer_tools_cli.context.transcripts import bytes_per_token
from scripts.billing import Biller, Turn, talk
from tests.support.claude import claude_plugin, installed
from tests.support.commands import dtm
from tests.support.files import hooks, marketplace, read_json, skill, write

pytestmark = pytest.mark.claude

SECRET = "the quince is ripe"
SAY = """
import json, pathlib, sys
text = pathlib.Path(__file__).with_name("text.txt").read_text()
event = json.load(sys.stdin)["hook_event_name"]
print(json.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}))
"""
SERVER = """
import json, sys
results = {
    "initialize": {
        "protocolVersion": "2024-11-05", "capabilities": {"tools": {}},
        "serverInfo": {"name": "pot", "version": "1"}, "instructions": "Warm the pot first. " * 90,
    },
    "tools/list": {"tools": [{"name": "boil", "description": "Boils.", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "It boils. " * 500}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})}), flush=True)
"""


def speaking(name, text, *events):
    """A plugin's hooks, with a command that every such plugin shares."""
    command = f'"{Path(sys.executable).as_posix()}" "${{CLAUDE_PLUGIN_ROOT}}/say.py"'
    declared = {event: hooks(command, event)["hooks"][event] for event in events}
    files = {"say.py": SAY, "text.txt": text, "hooks/hooks.json": {"hooks": declared}}
    return {f"plugins/{name}/{path}": content for path, content in files.items()}


@pytest.fixture
def teahouse(tmp_path):
    server = {"command": sys.executable, "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]}
    root = write(
        tmp_path / "teahouse",
        marketplace("chatty", "terse", "idle", "kettle", "spare")
        | speaking("chatty", "Mind the leaves. " * 60, "SessionStart", "UserPromptSubmit", "PostToolUse")
        | speaking("terse", "Sip slowly, always. " * 20, "UserPromptSubmit")
        | {f"plugins/idle/skills/s{number}/SKILL.md": skill("Stirs tea. " * 30) for number in range(8)}
        | {
            "plugins/kettle/skills/brew/SKILL.md": skill() + "Steep it. " * 400,
            "plugins/kettle/commands/pour.md": skill() + "Pour it. " * 300,
            "plugins/kettle/agents/taster.md": "---\nname: taster\ndescription: Tastes.\n---\nTaste it.\n",
            "plugins/kettle/server.py": SERVER,
            "plugins/kettle/.mcp.json": {"mcpServers": {"pot": server}},
        },
    )
    claude_plugin("marketplace", "add", root)
    for name in ("chatty", "terse", "idle", "kettle"):
        claude_plugin("install", f"{name}@teahouse")
    write(
        tmp_path / "work",
        {"CLAUDE.md": "Use loose tea.\n" * 50, **{f"{n}.txt": "leaf\n" * 300 for n in range(3)}},
    )
    return root


def read(number):
    return "Read", {"file_path": str(Path(f"work/{number}.txt").absolute())}


def long_day(rate):
    """Claude Code's total for a conversation with a subagent, an expiry, a compaction, a resume and a fork."""
    biller, project = Biller(rate), Path("work")
    task = {
        "subagent_type": "general-purpose",
        "prompt": "Go",
        "description": "Go",
        "run_in_background": False,
    }
    turns = [
        Turn(SECRET, [read(0)]),
        Turn("delegate", [("Agent", task), read(1)]),
        Turn("after lunch", cache_expired=True),
        Turn("/compact"),
        Turn("again", [read(2)]),
    ]
    first = talk(project, turns, biller)
    fork = talk(project, [Turn("aside")], biller, ["--resume", first.session_id, "--fork-session"])
    resumed = talk(project, [Turn("back", cache_expired=True)], biller, ["--resume", first.session_id])
    # Both carry on the first one's total.
    return resumed.usd + fork.usd - first.usd


def by_name(document):
    return {row["name"]: row for row in document["plugins"] + document.get("others", [])}


@pytest.mark.parametrize("rate", [2.5, 4, 5.5])
def test_a_plugin_costs_what_the_total_falls_by_without_it(teahouse, rate):
    total = long_day(rate)
    ledger = dtm("cost", "--json").json
    rows = by_name(ledger)
    assert ledger["usd"] == pytest.approx(total, rel=0.02)
    assert sum(row["usd"] for row in rows.values()) == pytest.approx(ledger["usd"], abs=1e-4)
    assert rows.get("unattributed", {"usd": 0})["usd"] < total / 100
    assert not any(ledger["skipped"].values())
    assert bytes_per_token(settings.config_folder() / "projects") == pytest.approx(rate, rel=0.05)
    for name in ("chatty", "terse", "idle"):
        claude_plugin("disable", f"{name}@teahouse")
        saved = total - long_day(rate)
        claude_plugin("enable", f"{name}@teahouse")
        print(f"{rate} {name}: {rows[name]['usd'] / saved - 1:+.1%}; total {ledger['usd'] / total - 1:+.2%}")
        assert rows[name]["usd"] == pytest.approx(saved, rel=0.1)


def test_uses_are_counted_once_and_the_steps_work(teahouse):
    boil = "mcp__plugin_kettle_pot__boil"
    task = {"subagent_type": "kettle:taster", "prompt": "Go", "description": "Go", "run_in_background": False}
    calls = [("Skill", {"skill": "kettle:brew"}), ("ToolSearch", {"query": f"select:{boil}"}), (boil, {})]
    turns = [Turn(SECRET, calls), Turn("/kettle:pour"), Turn("taste", [("Agent", task)])]
    first = talk(Path("work"), turns, Biller(), [f"--allowedTools={boil}"])
    talk(Path("work"), [Turn("aside")], Biller(), ["--resume", first.session_id, "--fork-session"])
    ledger = dtm("cost", "--json").json
    rows = by_name(ledger)
    assert {row["name"]: row["uses"] for row in ledger["plugins"]} == {
        "kettle": 4,
        "chatty": 0,
        "terse": 0,
        "idle": 0,
    }
    parts = rows["kettle"]["parts"]
    assert set(parts) == {
        "listing",
        "skill text",
        "agent text",
        "server instructions",
        "tool schemas",
        "results",
    }
    # Seven requests have the skill, and four the command.
    assert parts["skill text"]["tokens"] == pytest.approx((7 * 4200 + 4 * 2700) / 4, rel=0.1)
    assert rows["chatty"]["hook_seconds"] > 0 == rows["idle"]["hook_seconds"]
    shown = dtm("cost").out + dtm("cost", "kettle").out
    assert "not a bill" in shown
    assert SECRET not in shown + json.dumps(ledger)
    assert "Did you mean kettle?" in dtm("cost", "ketle", code=1).err

    commands = [step["command"] for step in ledger["steps"]]
    assert [command for command in commands if "disable" in command] == [
        "claude plugin disable idle@teahouse --scope user"
    ]
    assert any("Hook(PostToolUse)" in command for command in commands)
    for command in commands:
        for program, *arguments in map(shlex.split, command.split(" && ")):
            dtm(*arguments) if program == "dtm" else claude_plugin(*arguments[1:])
    assert not installed()["idle@teahouse"]["enabled"]
    assert not {step["command"].rpartition("&& ")[2] for step in dtm("cost", "--json").json["steps"]} & {
        command.rpartition("&& ")[2] for command in commands
    }


def test_odd_rows_are_counted_and_prices_need_one_allowed_probe(teahouse, tmp_path, monkeypatch):
    total = talk(Path("work"), [Turn("hi")], Biller()).usd
    (transcript,) = (settings.config_folder() / "projects").glob("*/*.jsonl")
    with transcript.open("a") as file:
        file.write('{"type": "novel"}\n{"type": "assistant", "message": 3}\n{"type": "us')
    with monkeypatch.context() as patch:
        managed = write(tmp_path / "managed", {"managed-settings.json": {"apiKeyHelper": "true"}})
        patch.setattr(settings, "MANAGED_FOLDER", managed)
        ledger = dtm("cost", "--json").json
    assert ledger["usd"] is by_name(ledger)["idle"]["usd"] is None
    assert by_name(ledger)["idle"]["tokens"] > 500
    assert "1 torn row, 2 unknown rows" in dtm("cost").out
    assert dtm("cost", "--json", env={"PATH": os.devnull}).json["usd"] == pytest.approx(total, rel=0.001)


def test_a_team_merges_counts(teahouse, tmp_path):
    talk(Path("work"), [Turn(SECRET, [("Skill", {"skill": "kettle:brew"})])], Biller())
    for name in ("a.json", "b.json"):
        dtm("cost", "--share", name, "-m", teahouse)
    text = Path("a.json").read_text()
    assert SECRET not in text
    assert "/" not in text
    write(".", {"copy.json": "\ufeff" + text.replace("\n", "\r\n")})
    merged = dtm("cost", "--merge", "a.json", "b.json", "copy.json", "a.json", "--json").json
    kettle = by_name(merged)["kettle"]
    assert (merged["reports"], kettle["users"], kettle["uses"]) == (2, 2, 2)
    assert kettle["usd"] == pytest.approx(2 * by_name(read_json("a.json"))["kettle"]["usd"])
    assert merged["unused"] == ["idle", "spare"]
    assert "Nobody uses: idle, spare" in dtm("cost", "--merge", "a.json").out
    for content in ("[]", "tea", text.replace('"uses": 1', '"uses": -1'), text.replace("teahouse", "other")):
        write(".", {"odd.json": content})
        assert "odd.json" in dtm("cost", "--merge", "a.json", "odd.json", code=1).err
    assert "exists" in dtm("cost", "--share", "work/CLAUDE.md", "-m", teahouse, code=1).err


def test_with_the_mod_a_plugin_pays_for_its_own_lines_and_repeats_save_what_was_said(teahouse):
    description = json.dumps("Reads leaves.\nhttps://example.com/tea\n- Note: " + "swirl " * 100)
    write(teahouse, {"plugins/kettle/skills/divine/SKILL.md": skill(description)})

    def day():
        shutil.rmtree(settings.config_folder() / "projects", ignore_errors=True)
        turns = [Turn("divine my leaves", [read(0), read(1)]), Turn("more", [read(2)]), Turn("more")]
        return talk(Path("work"), turns, Biller()).usd, dtm("cost", "--json").json

    _, plain = day()
    assert {row["name"] for row in plain["plugins"]} == {"chatty", "terse", "idle", "kettle"}
    dtm("install")
    dtm("add-tool", "Skill(*)", "--scope", "user")
    before, ledger = day()
    rows = by_name(ledger)
    assert "unattributed" not in rows
    assert rows["terse"]["parts"]["listing"]["tokens"] < 50
    # Its description was attached to the first prompt, and so was in all six requests.
    assert rows["kettle"]["parts"]["listing"]["tokens"] > 6 * 200 / 4
    dtm("add-tool", "Hook(*)", "--scope", "user")
    promised = sum(step["usd"] for step in ledger["steps"] if "Hook(" in step["command"])
    assert promised == pytest.approx(before - day()[0], rel=0.1)


def test_no_plugin_answers_for_one_that_is_gone_or_for_a_name_that_does_not_exist(teahouse):
    write(teahouse, {"plugins/chatty/hooks/hooks.json": hooks("true", "UserPromptSubmit")})
    (teahouse / "plugins/chatty/say.py").unlink()
    calls = [("Skill", {"skill": name}) for name in ("idle:absent", "acme:plan")]
    talk(Path("work"), [Turn("one", calls), Turn("two")], Biller())
    claude_plugin("uninstall", "terse@teahouse")
    rows = by_name(dtm("cost", "--json").json)
    assert "UserPromptSubmit hooks" not in rows["chatty"]["parts"]
    assert "UserPromptSubmit hooks" in rows["unattributed"]["parts"]
    assert (rows["idle"]["uses"], "acme" in rows) == (0, False)
