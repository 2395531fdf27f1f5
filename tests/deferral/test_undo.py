"""Each step of the quick start can be undone, judged by what the real Claude Code sends."""

import shlex

import pytest

from defer_tools_cli.marketplace.locate import personal_root
from tests.support.claude import Conversation
from tests.support.commands import dtm, refused, run
from tests.support.fakes import replace_claude
from tests.support.files import plugin, read_json, write


def test_the_quick_start_is_undone_step_by_step(converse):
    said = dtm("install", "--preset", "max").text
    first = converse().first
    assert ("Agent" in first.announced, "- simplify: " in first.text) == (True, False)
    assert dtm("remove-tool", "Agent").err == dtm("keep-tool", "ReportFindings").err == ""
    assert {"Agent", "ReportFindings"} <= converse().first.loaded.keys()
    assert dtm("remove-tool", "--preset", "max").err == ""
    first = converse().first
    assert ("Workflow" in first.announced, "- simplify: " in first.text) == (True, True)
    assert "dtm-local" not in said + dtm().text + dtm("list-tools").text + dtm("uninstall").text


def test_lists_in_the_personal_copy_apply_and_can_be_undone(converse):
    dtm("install")
    dtm("add-tool", "--preset", "max", "-m", personal_root())
    dtm("keep-tool", "WebFetch", "-m", personal_root())
    first = converse().first
    assert ("Agent" in first.loaded, "WebFetch" in first.loaded) == (False, True)
    assert "Skill(*)" in dtm("list-tools", "--json").json["deferred"]
    assert dtm("remove-tool", "--preset", "max", "WebFetch").err == ""
    first = converse().first
    assert {"Agent", "WebFetch", "Workflow"} & first.loaded.keys() == {"Agent"}
    assert "- simplify: " in first.text


@pytest.mark.claude
@pytest.mark.parametrize("is_linked", [False, True])
def test_in_the_home_folder_the_users_file_is_read_once(home, monkeypatch, tmp_path, is_linked):
    if is_linked:
        (home / ".claude").mkdir(exist_ok=True)
        (tmp_path / "config").symlink_to(home / ".claude")
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "config"))
    monkeypatch.chdir(home)
    dtm("install", "--preset", "max")
    assert dtm("remove-tool", "--preset", "max").err == ""
    assert dtm("keep-tool", "Workflow", "--scope", "project", "--json").json["scope"] == "user"
    assert {entry["scope"] for entry in dtm("list-tools", "--json").json["entries"]} == {"user"}
    assert {"Agent", "Workflow"} <= Conversation(home).run().first.loaded.keys()
    write(home, {".claude/defer-tools.json": "{"})
    assert run("claude", "-p", "/defer-tools").out.count("Could not read") == 1


def test_a_plugins_skills_and_agents_are_kept_together(market, converse):
    dtm("scaffold", "tea", "--with", "skill,agent")
    dtm("install", "defer-tools", "tea", "--preset", "max")
    described = ("- tea:tea: ", "- tea:reviewer: ")
    assert dtm("keep-tool", "Plugin(tea)", cwd="..").err == ""
    text = converse().first.text
    assert all(line in text for line in described)
    assert dtm("remove-tool", "plugin(TEA@team)", cwd="..").err == ""
    assert "- tea:tea: " not in converse().first.text


def test_a_plugin_is_doubted_only_if_nothing_matches(market):
    dtm("add", write("../kettle", plugin()))
    assert dtm("keep-tool", "Plugin(kettle)", "--json").json["warnings"] == []
    assert len(dtm("keep-tool", "Plugin(nope)", "--json").json["warnings"]) == 1


@pytest.mark.parametrize(
    ("earlier", "edit", "kept"),
    [
        ("add-tool --preset max --scope user", "remove-tool --preset max", []),
        ("add-tool Agent --scope project", "keep-tool Agent --scope user", ["Agent"]),
        ("remove-tool Workflow --scope local", "keep-tool Workflow", ["Workflow"]),
        ("add-tool Skill(*)", "remove-tool Skill(init)", ["Skill(init)"]),
        ("add-tool Skill(*) Skill(init) --scope user", "remove-tool Skill(init)", ["Skill(init)"]),
    ],
)
def test_an_overridden_edit_names_the_command_that_works(market, earlier, edit, kept):
    dtm(*earlier.split())
    (warning,) = dtm(*edit.split(), "--json").json["warnings"]
    lists = dtm(*shlex.split(warning.split("`")[1])[1:], "--json").json
    assert not any("all the same" in warning for warning in lists["warnings"])
    assert (lists["kept"], "Agent" in lists["deferred"]) == (kept, False)


def test_a_preset_is_written_only_by_an_install_that_happens(market, home):
    replace_claude()
    assert "dtm add-tool --preset max" in dtm("install", "--preset", "max", "--dry-run").out
    refused("install", "--preset", "max")
    dtm("install", "--preset", "most", code=2)
    assert not (home / ".claude/defer-tools.json").exists()


def test_outside_a_marketplace_an_edit_makes_none(home):
    dtm("add-tool", "Agent")
    assert read_json(home / ".claude/defer-tools.json")["deferred"] == ["Agent"]
    assert not personal_root().exists()
