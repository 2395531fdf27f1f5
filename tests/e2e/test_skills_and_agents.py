"""What the real Claude Code sends when skills, agents and whole servers are deferred."""

import json
import re
from pathlib import Path

import pytest

from defer_tools_cli.claude_code.request import message_texts
from tests.support.commands import dtm
from tests.support.files import plugin, skill, write
from tests.support.servers import give_user, mcp_server
from tests.support.terminal import interactive

pytestmark = pytest.mark.claude

SEARCH = "mcp__defer-tools__SkillSearch"
ORIGAMI = "fold some origami cranes"


def agent(name, description, tools=""):
    return f"---\nname: {name}\ndescription: {description}\n{tools}---\nWork.\n"


def task_for(subagent):
    return "Agent", {
        "description": "Do",
        "prompt": ORIGAMI,
        "subagent_type": subagent,
        "run_in_background": False,
    }


@pytest.fixture
def loaded(market):
    dtm("add-tool", "--preset", "max")
    files = {
        "skills/paper/SKILL.md": "---\ndescription: Folds origami cranes.\nwhen_to_use: For wedding lanterns.\n---\nCREASE\n",
        "skills/private/SKILL.md": "---\ndescription: Hidden origami cranes.\ndisable-model-invocation: true\n---\nUNSEEN\n",
        "agents/taster.md": agent("taster", "Tastes oolong infusions."),
        "agents/seeker.md": agent("seeker", "Seeks.", f"tools: Skill, {SEARCH}\n"),
        "agents/narrow.md": agent("narrow", "Reads.", "tools: Read, Skill\n"),
    }
    return (
        "--plugin-dir",
        market / "plugins/defer-tools",
        "--plugin-dir",
        write(market.parent / "kettle", plugin() | files),
    )


def test_the_first_request_stays_small_however_much_is_installed(market, converse):
    dtm("add-tool", "--preset", "max", "mcp__db__*")
    mod = "--plugin-dir", market / "plugins/defer-tools"
    assert len(converse(*mod).first.text) <= 23_000
    for number in range(16):
        skills = {
            f"skills/job-{number}-{index}/SKILL.md": skill(f"Does job {index}. " * 20) for index in range(40)
        }
        agents = {
            f"agents/hand-{index}.md": agent(f"hand-{index}", "Lends a hand. " * 30) for index in range(2)
        }
        mod += "--plugin-dir", write(market.parent / f"pack-{number}", skills | agents)
    give_user(mcpServers={"db": mcp_server(24)})
    dtm("keep-tool", "Skill(pack-9:job-9-39)", "mcp__db__list")
    first = converse(*mod).first
    assert len(first.text) <= 26_000
    assert "pack-3 (40)" in first.text
    assert "- pack-9:job-9-39: Does job 39." in first.text
    assert [name for name in first.loaded if "__db__" in name] == ["mcp__db__list"]
    assert first.announced.count("mcp__db__query_23") == 1


def test_the_default_list_leaves_the_listings_alone(market, converse):
    first = converse("--plugin-dir", market / "plugins/defer-tools").first
    assert SEARCH not in first.text
    assert "- security-review: Complete" in first.text


def test_search_finds_by_name_and_purpose_and_shows_nothing_hidden(loaded, converse, home):
    settings = {
        "skillOverrides": {"terse": "name-only", "gone": "off"},
        "permissions": {"deny": ["Agent(Plan)"]},
    }
    own = {f"skills/{name}/SKILL.md": skill(f"Origami cranes, {name.upper()}.") for name in ("terse", "gone")}
    write(home / ".claude", own | {"settings.json": settings})
    queries = ["wedding lanterns", "kettle:taster", "origami cranes", "terse", "Plan"]
    calls = [*((SEARCH, {"query": query}) for query in queries), ("Skill", {"skill": "kettle:paper"})]
    last = converse(*loaded, prompts=[ORIGAMI], calls=calls).last
    by_purpose, by_name, _, terse, denied, _ = (result["content"] for result in last.results)
    assert by_purpose.splitlines()[1].startswith("- kettle:paper: Folds")
    assert "- kettle:taster: Tastes oolong" in by_name
    assert "- terse" in terse
    assert "- Plan" not in denied
    assert "CREASE" in last.text
    assert not re.search("kettle:private|TERSE|GONE", last.text)
    assert "UNSEEN" in converse(*loaded, prompts=["/kettle:private"]).first.text


def test_matches_come_once_with_a_prompt_and_earlier_messages_never_change(loaded, converse):
    previous = converse(*loaded, prompts=["thanks"]).first
    assert "These may fit" not in previous.text
    counts = []
    for prompt in (ORIGAMI, "run the tests again", "more origami cranes"):
        request = converse(*loaded, "--continue", prompts=[prompt]).first
        before, after = (message_texts(sent.body) for sent in (previous, request))
        assert after[: len(before)] == before
        counts.append((request.text.count("These may fit"), request.text.count("Folds origami")))
        previous = request
    assert counts == [(1, 1)] * 3


@pytest.mark.parametrize("command", ["/clear", "/compact"])
def test_it_holds_after_the_conversation_starts_over(loaded, converse, command):
    converse(*loaded, prompts=[ORIGAMI])
    last = converse(*loaded, "--continue", prompts=[command, ORIGAMI]).last
    assert last.text.count("Folds origami") == 1
    assert "Tastes oolong" not in last.text
    assert "security-review: Complete" not in last.text
    assert last.announced.count("Workflow") == 1


def test_a_subagent_gets_matches_or_else_the_whole_listing(loaded, converse):
    for subagent in ("general-purpose", "kettle:seeker"):
        searching = converse(*loaded, calls=[task_for(subagent)]).requests[1]
        assert "Folds origami" in searching.text
        assert "Makes tea" not in searching.text
    assert "Makes tea" in converse(*loaded, calls=[task_for("kettle:narrow")]).requests[1].text


def test_without_the_search_tool_the_listings_stay(loaded, converse):
    assert "Makes tea" in converse(*loaded, "--disallowedTools", SEARCH).first.text


@pytest.mark.parametrize(
    ("module", "function"), [("words", "termsIn"), ("listing", "noteOn"), ("lists", "combine")]
)
def test_after_a_fault_the_listings_stay_and_the_prompt_goes_through(loaded, converse, module, function):
    path = Path(f"plugins/defer-tools/hooks/{module}.ts")
    faulty, count = re.subn(
        rf"export function {function}\(.*", r"\g<0> if (true) throw new Error('fault')", path.read_text()
    )
    assert count == 1
    path.write_text(faulty)
    first = converse(*loaded, prompts=[ORIGAMI]).first
    assert ORIGAMI in first.text
    assert "Makes tea" in first.text
    assert "Tastes oolong" in first.text


def test_a_slow_servers_tools_are_named_in_the_first_request(loaded, converse):
    dtm("add-tool", "mcp__db__*")
    give_user(mcpServers={"db": mcp_server(delay=2)})
    assert converse(*loaded).first.announced.count("mcp__db__list") == 1


def test_an_interactive_conversation(loaded, home, tmp_path):
    write(home, {".claude/settings.json": {"showClearContextOnPlanAccept": True}})
    dtm("add-tool", "mcp__db__*")
    give_user(mcpServers={"db": mcp_server(delay=2, marker=home / "started")})

    def write_plan(request):
        return "Write", {
            "file_path": re.search(r"/[^\s\"]+/plans/[\w-]+\.md", json.dumps(request))[0],
            "content": ORIGAMI,
        }

    with interactive(*loaded, "--permission-mode", "plan") as terminal:
        terminal.calls += [
            write_plan,
            lambda _: ("ToolSearch", {"query": "select:ExitPlanMode"}),
            lambda _: ("ExitPlanMode", {}),
        ]
        # Claude Code sends a prompt without a server that is still starting.
        terminal.wait(lambda: (home / "started").exists() and (home / "started").read_text())
        terminal.pause(2)
        first = terminal.request_after("plan it")
        terminal.wait_for("clear context")
        after_plan = terminal.request_after()
        assert "plan it" not in after_plan.text
        for request in (first, after_plan):
            assert [request.announced.count(tool) for tool in ("Workflow", "mcp__db__list")] == [1, 1]
            assert "Makes tea" not in request.text

        dtm("keep-tool", "Workflow", "--scope", "user")
        write(tmp_path / "kettle", {"skills/knots/SKILL.md": skill("Ties bowline knots.")})
        terminal.enter("/reload-plugins")
        terminal.wait_for("Reloaded")
        assert terminal.request_after("tie bowline knots").text.count("Ties bowline") == 1
        terminal.enter("/clear")
        assert "Workflow" in terminal.request_after("hello").loaded
