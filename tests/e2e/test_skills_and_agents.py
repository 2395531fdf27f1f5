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


def for_paths(description):
    return f"---\ndescription: {description}\npaths: '*.py'\n---\nWork.\n"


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


@pytest.fixture
def crowded(market):
    """The `max` preset among 640 skills and 32 agents, in 16 plugins."""
    dtm("add-tool", "--preset", "max", "mcp__db__*")
    options = "--plugin-dir", market / "plugins/defer-tools"
    for pack in range(16):
        skills = {f"skills/job-{pack}-{job}/SKILL.md": skill(f"Does job {job}. " * 20) for job in range(40)}
        agents = {f"agents/hand-{hand}.md": agent(f"hand-{hand}", "Lends a hand. " * 30) for hand in range(2)}
        options += "--plugin-dir", write(market.parent / f"pack-{pack}", skills | agents)
    return options


def test_every_name_is_sent_however_much_is_installed(crowded, converse):
    assert converse(*crowded[:2]).first.size <= 27_000
    give_user(mcpServers={"db": mcp_server(24)})
    dtm("keep-tool", "Skill(pack-9:job-9-39)", "mcp__db__list")
    first = converse(*crowded).first
    assert first.size <= 35_000
    listed = re.findall(r"\\n(pack-\d+):\{(.*?)\}", first.text)
    assert len({(pack, name) for pack, names in listed for name in names.split(", ")}) == 16 * 42 - 1
    assert "- pack-9:job-9-39: Does job 39." in first.text
    assert [name for name in first.loaded if "__db__" in name] == ["mcp__db__list"]
    assert first.announced.count("mcp__db__query_23") == 1


def test_past_the_budget_groups_shrink_and_can_be_browsed_and_the_user_is_told(crowded, converse, home):
    write(
        home,
        {
            ".claude/defer-tools.json": {"listing_bytes": 5000},
            ".claude/skills/mine/SKILL.md": skill("My own."),
        },
    )
    calls = [(SEARCH, {"query": "pack-10:*", "page": page}) for page in (1, 2)]
    sent = converse(*crowded, "--debug-file", home / "log", calls=calls)
    assert all(text in sent.first.text for text in ("pack-10 (40)", "pack-9:{job", "- mine: My own."))
    found = re.findall(
        r"^- (pack-\d+):", "\n".join(result["content"] for result in sent.last.results), re.MULTILINE
    )
    assert found == ["pack-10"] * 42
    assert "skills are only counted" in (home / "log").read_text()
    assert "pack-10 (40)" in converse(*crowded, "--continue", prompts=["/defer-tools"]).out

    write(converse.__self__.project, {".claude/defer-tools.json": {"listing_bytes": 0}})
    flat = converse(*crowded).first.text
    assert (len(flat) <= 25_000, "job-" in flat, "My own." in flat) == (True, False, False)


def test_standing_orders_stay_unless_deferred_by_name(loaded, converse, home):
    write(
        home / ".claude",
        {"skills/mine/SKILL.md": skill("My own."), "agents/own.md": agent("own", "My agent.")},
    )
    asking = "---\ndescription: Lints.\nwhen_to_use: Always run this before a commit.\n---\nLint.\n"
    write(loaded[-1], {"skills/lint/SKILL.md": asking, "agents/eager.md": agent("eager", "Use proactively.")})
    standing = ["My own.", "My agent.", "- Explore: ", "Always run this", "- kettle:eager: Use"]
    first = converse(*loaded).first.text
    assert [text in first for text in [*standing, "Makes tea", "Tastes"]] == [True] * 5 + [False] * 2
    dtm("add-tool", "Skill(mine)", "Agent(kettle:eager)")
    first = converse(*loaded).first.text
    assert [text in first for text in standing] == [False, True, True, True, False]
    assert "kettle:{eager, " in first


def test_the_report_tells_the_user_and_never_the_model(loaded, converse, home):
    write(home, {".claude/defer-tools.json": "{"})
    converse(*loaded, prompts=[ORIGAMI])
    report = converse(*loaded, "--continue", prompts=["/defer-tools"])
    assert report.requests == []
    told = [
        "Could not read",
        "Deferred by the mod's own list: Workflow",
        "hides no name",
        f'"{ORIGAMI}": kettle:paper',
    ]
    assert [text in report.out for text in told] == [True] * 4
    assert "hides no name" not in converse(*loaded, "--continue").first.text


def test_when_to_use_still_counts_after_a_resume(loaded, converse):
    converse(*loaded)
    last = converse(
        *loaded, "--continue", prompts=["wedding lanterns"], calls=[(SEARCH, {"query": "lanterns"})]
    )
    assert "For wedding lanterns" in last.first.text
    assert "kettle:paper" in last.last.results[0]["content"]


def test_a_skill_with_paths_is_described_when_its_file_is_touched(loaded, converse):
    project = write(
        converse.__self__.project,
        {"a.py": "1", ".claude/skills/style/SKILL.md": for_paths("Our style.")},
    )
    sent = converse(*loaded, calls=[("Read", {"file_path": str(project / "a.py")})])
    assert ("Our style" in sent.first.text, "- style: Our style." in sent.last.text) == (False, True)


def test_the_note_still_serves_after_the_mod_is_gone(loaded, converse):
    converse(*loaded)
    last = converse(*loaded[2:], "--continue", calls=[("Skill", {"skill": "kettle:paper"})]).last
    assert all(
        text in last.text for text in ("kettle:{brew, paper}", "SkillSearch, if you have it", "CREASE")
    )


def test_a_background_tasks_notification_gets_no_matches(loaded, converse):
    call = (
        "Agent",
        {"description": ORIGAMI, "prompt": "hi", "subagent_type": "kettle:narrow", "run_in_background": True},
    )
    notified = [
        sent.text
        for sent in converse(*loaded, calls=[call]).requests
        if "<task-notification>" in json.dumps(sent.body["messages"])
    ]
    assert notified
    assert "These may fit" not in notified[-1]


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
    ("module", "function"), [("words", "termsIn"), ("note", "noteOn"), ("lists", "combine")]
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
    # Only the skills' listing ranks, so an error there leaves the agents' one to name them.
    assert ("taster" if module == "words" else "Tastes oolong") in first.text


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


def test_keep_tool_says_that_a_resumed_conversation_loses_its_cache(loaded, converse):
    assert "Agent" not in converse(*loaded).last.loaded
    assert "rebuild its prompt cache" in dtm("keep-tool", "Agent").out
    assert "Agent" in converse(*loaded, "--continue").last.loaded


def test_the_first_prompt_gets_the_agent_that_it_matches(loaded, converse):
    assert "Tastes oolong" not in converse(*loaded).first.text
    assert "Tastes oolong" in converse(*loaded, prompts=["taste the oolong"]).first.text
