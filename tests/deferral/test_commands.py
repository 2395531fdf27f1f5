from pathlib import Path

import pytest

from tests.support.commands import dtm, refused, run
from tests.support.files import DEFAULT_TOOLS, REGISTER, plugin, read_json, state_of, write

pytestmark = pytest.mark.usefixtures("market")


def lists():
    shown = dtm("list-tools", "--json").json
    return shown["deferred"], shown["kept"]


def test_adding_and_removing_are_idempotent_and_take_any_case():
    original = Path(REGISTER).read_bytes()
    assert "already" in dtm("add-tool", "CronList").out
    for _ in range(2):
        assert dtm("add-tool", "reportfindings", "mcp__db__query", "--json").json["deferred"][6:] == [
            "ReportFindings",
            "mcp__db__query",
        ]
    for _ in range(2):
        dtm("remove-tool", "REPORTFINDINGS", "mcp__db__query")
    assert Path(REGISTER).read_bytes() == original


def test_the_list_can_be_emptied_and_filled_again():
    original = Path(REGISTER).read_bytes()
    dtm("remove-tool", *DEFAULT_TOOLS)
    assert lists() == ([], [])
    dtm("validate", "--strict")
    dtm("add-tool", "--preset", "default")
    assert Path(REGISTER).read_bytes() == original


def test_a_name_is_in_one_list_at_most():
    dtm("keep-tool", "CronList", "WebFetch")
    assert lists() == (DEFAULT_TOOLS[:5], ["CronList", "WebFetch"])
    dtm("add-tool", "CronList")
    dtm("remove-tool", "WebFetch")
    assert lists() == (DEFAULT_TOOLS, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add-tool", "Agent", "Workflw"], "Did you mean Workflow?"),
        (["add-tool", "toolsearch", "--force"], "ToolSearch cannot"),
        (["keep-tool", "ToolSearch"], "ToolSearch cannot"),
        (["add-tool", "x'], evil(['", "--force"], "cannot be a tool's name"),
        (["remove-tool", "Workflw"], "Did you mean Workflow?"),
    ],
)
def test_refusals_change_nothing(arguments, message):
    before = state_of(".")
    assert message in refused(*arguments)
    assert state_of(".") == before


def test_force_warnings_and_dry_run():
    assert "+  'BrandNew'," in dtm("add-tool", "BrandNew", "--force", "--dry-run").out
    assert lists() == (DEFAULT_TOOLS, [])
    assert "round trip" in dtm("add-tool", "Bash").err
    dtm("add-tool", code=2)


def test_list_tools_says_what_each_is_for():
    rows = {line.split()[0]: line for line in dtm("list-tools").out.splitlines()}
    assert "orchestration" in rows["Workflow"]
    assert "*" in rows["CronList"]
    assert "*" not in rows["Workflow"]


def test_a_list_that_is_computed_is_left_alone():
    text = Path(REGISTER).read_text().replace("'Workflow',", "...others,")
    write(".", {REGISTER: text})
    assert "...others" in refused("add-tool", "Agent")
    assert Path(REGISTER).read_text() == text


@pytest.mark.parametrize(
    ("words", "expected"), [("dtm add-tool Rep", "ReportFindings"), ("dtm show de", "defer-tools")]
)
def test_completion(words, expected):
    assert run(
        "dtm", env={"_DTM_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": "2"}
    ).out.split() == [expected]


def test_a_preset_can_be_taken_back(market):
    dtm("add-tool", "--preset", "max", "Monitor")
    assert dtm("remove-tool", "--preset", "max", "--json").json["deferred"] == [*DEFAULT_TOOLS, "Monitor"]


def test_a_skill_without_its_plugins_prefix_gets_a_hint(market):
    dtm("add", write("../kettle", plugin()))
    assert "Did you mean Skill(kettle:brew)?" in dtm("add-tool", "Skill(brew)").err


def test_the_narrowest_listing_bytes_is_shown_and_edits_keep_it(market, home):
    assert dtm("list-tools", "--json").json["listing_bytes"] == 24_000
    write(home, {".claude/defer-tools.json": {"listing_bytes": 9000}})
    write(".", {".claude/defer-tools.json": {"listing_bytes": 0}})
    dtm("add-tool", "Agent", "--scope", "project")
    assert read_json(".claude/defer-tools.json") == {"format": 1, "listing_bytes": 0, "deferred": ["Agent"]}
    assert "listing_bytes: 0 " in dtm("list-tools").out
    assert dtm("list-tools", "--scope", "user", "--json").json["listing_bytes"] == 9000


def test_a_preset_says_only_what_changed(market):
    messages = dtm("add-tool", "--preset", "lean", "--json").json["messages"]
    assert messages[:4] == [
        "Deferred Agent.",
        "Deferred AskUserQuestion.",
        "Deferred ReportFindings.",
        "6 others were already listed.",
    ]
    assert dtm("add-tool", "--preset", "lean", "--json").json["messages"] == [
        "Nothing changed: all 9 were already listed."
    ]


def test_a_hook_entry_needs_an_event_whose_repeats_can_be_dropped(market):
    assert "Did you mean Hook(PostToolUse)?" in dtm("add-tool", "Hook(PostToolUs)", code=1).err
    assert "has no effect" in dtm("add-tool", "Hook(Stop)").err
    assert "Hook(" not in dtm("add-tool", "hook(pretooluse)", "Hook(*)").err
    assert dtm("list-tools", "--json").json["deferred"][-2:] == ["Hook(PreToolUse)", "Hook(*)"]
    dtm("validate", "--strict")
    dtm("remove-tool", "hook(*)")
    assert "Hook(*)" not in dtm("list-tools").out
