"""Lists that follow the user, judged by what the real Claude Code sends."""

import shlex
import shutil
from pathlib import Path

import pytest

from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.system.blobs import save_files
from defer_tools_cli.system.tree import Tree
from tests.support.claude import Conversation, claude_plugin, installed
from tests.support.commands import dtm, git, refused, run
from tests.support.files import MANIFEST, REGISTER, REPOSITORY, edit_json, read_json, state_of, write
from tests.support.servers import give_user, mcp_server

pytestmark = pytest.mark.claude

FIRST_RELEASE = Path(__file__).with_name("first_release.ts.txt").read_text()


@pytest.fixture
def project(converse, monkeypatch, market):
    """The team's copy is installed, and the user stands in a project."""
    dtm("install")
    monkeypatch.chdir(converse.__self__.project)
    return Path.cwd()


def make_first_release(market):
    for module in (market / "plugins/defer-tools/hooks").glob("*.ts"):
        module.unlink()
    write(market, {REGISTER: FIRST_RELEASE})
    (market / "dtm.toml").unlink()
    edit_json(market / "plugins/defer-tools" / MANIFEST, version="1.0.0")


def test_scopes_combine_and_the_narrower_wins(project, converse):
    git("init", "-q")
    dtm("add-tool", "Agent", "ReportFindings", "skill(*)", "--scope", "user")
    dtm("keep-tool", "Agent", "Skill(INIT)", "--scope", "project")
    dtm("remove-tool", "Workflow", "--scope", "local")
    first = converse().first
    assert {"Agent", "Workflow"} <= first.loaded.keys()
    assert "ReportFindings" in first.announced
    assert ("- init: " in first.text, "- simplify: " in first.text) == (True, False)
    entries = {
        entry["entry"]: (entry["list"], entry["scope"])
        for entry in dtm("list-tools", "--json").json["entries"]
    }
    assert (entries["Agent"], entries["Skill(*)"], entries["CronList"]) == (
        ("kept", "project"),
        ("deferred", "user"),
        ("deferred", "mod"),
    )
    assert "Workflow" not in entries
    assert read_json(".claude/defer-tools.json") == {"format": 1, "kept": ["Agent", "Skill(init)"]}
    assert git("status", "--porcelain", "-uall") == "?? .claude/defer-tools.json"
    assert "kept all the same" in dtm("add-tool", "Agent", "--scope", "user").err


def test_outside_a_marketplace_an_edit_reaches_the_copy_in_use(project, market, converse):
    before = state_of(market)
    assert dtm("add-tool", "Agent").err == dtm("remove-tool", "Workflow").err == ""
    first = converse().first
    assert ("Agent" in first.loaded, "Workflow" in first.loaded) == (False, True)
    assert (market / REGISTER).read_bytes() == before[REGISTER][0]


@pytest.mark.parametrize(
    "broken", ["{", '{"format": 2}', '{"deferred": "Agent"}', '{"listing_bytes": -1}', "[]"]
)
def test_a_broken_file_is_named_and_the_rest_apply(project, converse, broken):
    dtm("add-tool", "Agent", "--scope", "user")
    write(".", {".claude/defer-tools.json": broken})
    assert "Agent" in converse("--debug-file", "log").first.announced
    assert ".claude/defer-tools.json is ignored" in Path("log").read_text()
    assert ".claude/defer-tools.json" in dtm("list-tools").err
    assert "Nothing was changed" in refused("add-tool", "Agent", "--scope", "project")
    assert Path(".claude/defer-tools.json").read_text() == broken


def test_a_saved_form_is_read_and_kept(project, converse):
    write(
        ".",
        {
            ".claude/defer-tools.json": '\ufeff{\r\n\t"format": 1,\r\n\t"why": "x",\r\n\t"deferred": ["Agent"]\r\n}'
        },
    )
    dtm("add-tool", "ReportFindings", "--scope", "project")
    assert (
        Path(".claude/defer-tools.json").read_bytes().decode()
        == '\ufeff{\r\n\t"format": 1,\r\n\t"why": "x",\r\n\t"deferred": ["Agent", "ReportFindings"]\r\n}'
    )
    assert {"Agent", "ReportFindings"} <= set(converse().first.announced)


def test_case_is_corrected_and_an_entry_that_matches_nothing_is_warned_of(project, converse):
    give_user(mcpServers={"db": mcp_server()})
    converse()
    result = dtm(
        "add-tool", "MCP__DB__LIST", "mcp__db__nosuch", "Skill(nope:*)", "Agent(explore)", "MCP__DB", "--json"
    ).json
    assert result["deferred"][6:] == [
        "mcp__db__list",
        "mcp__db__nosuch",
        "Skill(nope:*)",
        "Agent(Explore)",
        "mcp__db__*",
    ]
    assert [warning.split()[0] for warning in result["warnings"]] == ["mcp__db__nosuch", "Skill(nope:*)"]


def test_an_old_copy_is_out_of_date_and_the_named_update_fixes_it(project, market, converse):
    make_first_release(market)
    assert "40% less" in dtm("measure", "-m", market).out
    assert "dtm update defer-tools" in dtm("add-tool", "Agent(*)", "-m", market).err
    warning = dtm("add-tool", "Skill(*)", "--scope", "user").err
    assert "This copy of defer-tools is old" in dtm("doctor").out
    run(*shlex.split(warning.split("`")[1]))
    assert "Not described here" in converse().first.text
    listed = dtm("list-tools", "-m", market, "--json")
    assert "Agent(*)" in listed.json["deferred"]
    assert "is old" not in listed.err


def test_uninstall_undoes_install_and_keeps_the_lists(converse):
    dtm("install")
    dtm("add-tool", "Agent")
    dtm("add-tool", "ReportFindings", "--scope", "user")
    for _ in range(2):
        assert dtm("uninstall", "--json").json["ok"]
    assert "/clear restores" in dtm("uninstall").out
    assert (installed(), claude_plugin("marketplace", "list", "--json").json) == ({}, [])
    assert "Workflow" in converse().first.loaded
    dtm("install")
    assert {"Agent", "ReportFindings"} <= set(converse().first.announced)


def test_uninstall_leaves_other_plugins_and_their_marketplace(market):
    dtm("scaffold", "tea")
    dtm("install", "defer-tools", "tea")
    dtm("uninstall")
    assert list(installed()) == ["tea@team"]


def test_a_clone_of_dtm_is_free_to_go(converse):
    save_files(list_contents(Tree(str(REPOSITORY)), "").read(), Path("clone"))
    before = state_of("clone")
    run("dtm", "install", cwd="clone")
    run("dtm", "add-tool", "Agent", cwd="clone")
    assert state_of("clone") == before
    shutil.rmtree("clone")
    assert "Agent" in converse().first.announced


def test_doctor_sees_that_the_folder_in_use_is_gone(project, market):
    shutil.rmtree(market)
    report = dtm("doctor", code=1).out
    assert "uses defer-tools@team" not in report
    assert f"team is at {market}, which has moved or is gone" in report


def follow_fixes(checks):
    for fix in {check["fix"] for check in checks if check["status"] == "failure"}:
        run(*shlex.split(fix.split("`")[1]))


def test_a_copy_for_one_project_leaves_the_users_alone_elsewhere(project, converse, tmp_path):
    dtm("init", tmp_path / "other")
    dtm("add-tool", "Agent", "-m", tmp_path / "other")
    follow_fixes(
        dtm("install", "--scope", "project", "-m", tmp_path / "other", "--json", code=1).json["checks"]
    )
    assert "Agent" in converse().first.announced
    assert "Workflow" in Conversation(tmp_path).run().first.announced


def test_a_mod_that_a_project_disables_gets_a_fix_that_works(project, market, converse):
    write(".", {".claude/settings.json": {"enabledPlugins": {"defer-tools@team": False}}})
    follow_fixes(dtm("install", "-m", market, "--json", code=1).json["checks"])
    assert "Workflow" in converse().first.announced


def test_doctor_fails_when_auto_leaves_tool_search_off(project):
    assert "no tool is deferred" in dtm("doctor", env={"ENABLE_TOOL_SEARCH": "auto"}, code=1).out
