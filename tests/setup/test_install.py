import shlex
from pathlib import Path

import pytest

from tests.support.claude import claude_plugin, installed
from tests.support.commands import dtm, refused, run
from tests.support.fakes import replace_claude
from tests.support.files import MANIFEST, edit_json, read_json, write

pytestmark = pytest.mark.usefixtures("market")


@pytest.mark.claude
def test_it_is_safe_to_repeat_and_finds_plugins_added_since():
    dtm("install")
    dtm("scaffold", "tea")
    claude_plugin("disable", "defer-tools@team")
    dtm("install", "defer-tools", "tea")
    assert {name: row["enabled"] for name, row in installed().items()} == {
        "defer-tools@team": True,
        "tea@team": True,
    }


@pytest.mark.claude
@pytest.mark.parametrize(("scope", "file"), [("project", "settings.json"), ("local", "settings.local.json")])
def test_scopes(scope, file, market, tmp_path):
    dtm("install", "--scope", scope, "-m", market, cwd=tmp_path)
    assert read_json(tmp_path / ".claude" / file)["enabledPlugins"] == {"defer-tools@team": True}
    dtm("doctor", "-m", market, cwd=tmp_path)
    assert "FAIL" in dtm("doctor", code=1).out


@pytest.mark.claude
@pytest.mark.parametrize("fault", [{"skills": "./absent"}, {"hooks": {"stop": []}}])
def test_a_plugin_that_installs_but_does_not_load_fails(fault):
    dtm("scaffold", "tea")
    edit_json(f"plugins/tea/{MANIFEST}", **fault)
    assert "FAIL" in dtm("install", "tea", code=1).out
    assert "plugins/tea" in dtm("doctor", code=1).out


def test_a_shadowed_copy_is_named_with_a_fix_that_works(converse):
    dtm("install", cwd="..")
    assert "uses defer-tools@dtm-local" in dtm("add-tool", "Agent").err
    (failure,) = (
        check for check in dtm("install", "--json", code=1).json["checks"] if check["status"] == "failure"
    )
    assert "Agent" in converse().first.loaded
    assert "uses defer-tools@dtm-local" in dtm("doctor", code=1).out
    run(*shlex.split(failure["fix"].split("`")[1]))
    assert "Agent" not in converse().first.loaded
    assert dtm("list-tools").err == ""


def test_without_claude_it_prints_the_commands(market):
    replace_claude()
    message = refused("install")
    assert f"claude plugin marketplace add {market}" in message
    assert "claude plugin install defer-tools@team" in message


@pytest.mark.claude
def test_a_name_clash_is_explained_and_nothing_is_removed(market):
    dtm("install")
    dtm("init", "../other", "--name", "team")
    assert str(market) in refused("install", "-m", "../other")
    assert "another folder" in dtm("add-tool", "Agent", "-m", "../other").err
    assert [Path(row["path"]) for row in claude_plugin("marketplace", "list", "--json").json] == [market]


@pytest.mark.claude
def test_uninstall_leaves_the_projects_settings_and_saves_the_options(market, home, monkeypatch):
    dtm("install")
    edit_json(
        home / ".claude/settings.json", pluginConfigs={"defer-tools@team": {"options": {"size": "large"}}}
    )
    source = {"source": "directory", "path": str(market)}
    shared = {"extraKnownMarketplaces": {"team": {"source": source}}, "enabledPlugins": {"other@team": True}}
    monkeypatch.chdir(write(home / "shop", {".claude/settings.json": shared}))
    checks = dtm("uninstall", "-m", market, "--json").json["checks"]
    assert read_json(".claude/settings.json") == shared
    assert "team" not in (home / ".claude/settings.json").read_text()
    backup = next(check["message"] for check in checks if "pluginConfigs" in check["message"]).rpartition(
        " in "
    )[2]
    assert list(read_json(backup)["pluginConfigs"].values()) == [
        {"defer-tools@team": {"options": {"size": "large"}}}
    ]


@pytest.mark.claude
@pytest.mark.parametrize("scope", ["user", "project", "local"])
def test_uninstall_edits_no_other_scope(scope, market, home, monkeypatch):
    files = {
        "user": home / ".claude/settings.json",
        "project": home / "shop/.claude/settings.json",
        "local": home / "shop/.claude/settings.local.json",
    }
    others = [path for name, path in files.items() if name != scope]
    write(".", {str(path): {"enabledPlugins": {"other@team": True}} for path in others})
    monkeypatch.chdir(home / "shop")
    dtm("install", "--scope", scope, "-m", market)
    before = [path.read_bytes() for path in others]
    result = dtm("uninstall", "--scope", scope, "-m", market)
    assert [path.read_bytes() for path in others] == before
    assert installed() == {}
    assert ("no longer registered" if scope == "user" else "stays registered") in result.out


@pytest.mark.claude
def test_a_rerun_finishes_an_interrupted_uninstall(home):
    dtm("install")
    first, second = dtm("uninstall", "--dry-run", "--json").json["commands"]
    run(*shlex.split(first))
    assert dtm("uninstall", "--dry-run", "--json").json["commands"] == [second]
    assert "no longer registered" in dtm("uninstall").out
    assert "team" not in (home / ".claude/settings.json").read_text()
    assert "nothing to uninstall" in dtm("uninstall").out


@pytest.mark.claude
def test_uninstall_leaves_a_plugin_that_is_enabled_and_not_installed():
    dtm("scaffold", "tea")
    dtm("install", "--scope", "project")
    edit_json(".claude/settings.json", enabledPlugins={"defer-tools@team": True, "tea@team": True})
    for _ in range(2):
        dtm("uninstall", "--scope", "project")
        left = read_json(".claude/settings.json")
        assert (list(left["enabledPlugins"]), list(left["extraKnownMarketplaces"])) == (
            ["tea@team"],
            ["team"],
        )
