"""After `doctor --fix`, `doctor` is clean and the next request has the right content."""

import os
import shutil
import subprocess

import pytest

from defer_tools_cli.claude_code import settings
from tests.support.capabilities import open_terminal
from tests.support.claude import claude_plugin, installed
from tests.support.commands import DTM, commit_all, dtm, git
from tests.support.files import hooks, read_json, skill, write
from tests.support.terminal import interactive
from tests.support.web import stand_in_for_github, static_host

SHARED = ".claude/settings.json"


class Team:
    """The marketplace in the current folder, published by `route`, and a project that enables `plugins`."""

    def __init__(self, route, market, converse, plugins):
        self.route, self.market, self.converse = route, market, converse
        self.project = converse.__self__.project
        source = {
            "folder": {"source": "directory", "path": str(market)},
            "git": {"source": "github", "repo": "acme/team"},
            "export": {"source": "url", "url": "https://plugins.test/team/marketplace.json"},
        }[route]
        enabled = {f"{name}@team": True for name in plugins}
        shared = {"extraKnownMarketplaces": {"team": {"source": source}}, "enabledPlugins": enabled}
        commit_all(write(self.project, {SHARED: shared}))
        self.publish()

    def publish(self):
        if self.route == "export":
            dtm("export", "../site", "--url", "https://plugins.test/team")
        elif self.route == "git":
            commit_all()
            remote = self.market.parent / "github/acme/team.git"
            shutil.rmtree(remote, ignore_errors=True)
            git("clone", "--bare", self.market, remote)

    def doctor(self, *arguments, code=0):
        result = dtm("doctor", *arguments, cwd=self.project, code=code)
        git("diff", "--exit-code", cwd=self.project)
        return result

    def fixed(self):
        self.doctor("--fix", "--yes")
        assert {check["status"] for check in self.doctor("--json").json["checks"]} == {"ok"}
        request = self.converse().first
        # A conversation itself writes renames into the shared file.
        git("checkout", SHARED, cwd=self.project)
        return request


@pytest.fixture
def team(market, converse):
    dtm("scaffold", "tea")
    write(
        "plugins/tea",
        {"skills/brew/SKILL.md": skill("FIRST-FLUSH"), "hooks/hooks.json": hooks("echo stirred")},
    )
    stand_in_for_github(market.parent / "github")
    with static_host(market.parent / "site"):
        yield lambda route, *plugins: Team(route, market, converse, plugins or ["tea"])


@pytest.mark.parametrize("route", ["folder", "git", "export"])
def test_joining_a_release_and_a_successor(team, route, home):
    team = team(route)
    assert "tea@team is not installed" in team.doctor(code=1).out
    assert "echo stirred" in team.doctor("--fix", "--dry-run").out
    assert "--yes" in team.doctor("--fix", code=1).err
    assert not (home / ".claude/plugins/known_marketplaces.json").exists()
    assert "FIRST-FLUSH" in team.fixed().text
    assert not any(row["enabled"] for row in installed().values())

    write("plugins/tea", {"skills/brew/SKILL.md": skill("SECOND-FLUSH")})
    dtm("bump", "tea")
    team.publish()
    if route != "folder":
        claude_plugin("marketplace", "update", "team")
        assert "the marketplace has" in team.doctor(code=1).out
    assert "SECOND-FLUSH" in team.fixed().text

    dtm("rename", "tea", "urn")
    team.publish()
    assert "urn:brew" in team.fixed().text


@pytest.mark.parametrize("route", ["git", "export"])
def test_the_teams_mod_takes_the_place_of_the_personal_one(team, route, home):
    dtm("add-tool", "ReportFindings", "-m", ".")
    team = team(route, "defer-tools")
    dtm("install", cwd=home)
    assert "ReportFindings" in team.fixed().announced
    assert "works in your set-up" in team.doctor().out
    assert read_json(home / SHARED)["enabledPlugins"] == {"defer-tools@dtm-local": True}


@pytest.mark.parametrize("scope", ["user", "local"])
def test_the_users_own_false_holds_even_for_a_successor(team, home, scope):
    dtm("rename", "tea", "urn")
    team = team("git", "urn")
    own = home / SHARED if scope == "user" else team.project / ".claude/settings.local.json"
    write(".", {str(own): {"enabledPlugins": {"tea@team": False}}})
    assert "install" not in str(
        [step["command"] for step in team.doctor("--fix", "--yes", "--json").json["plan"]]
    )
    assert not installed()


def test_the_rest_goes_ahead_without_a_marketplace_that_is_out_of_reach(team):
    team = team("git")
    gone = {"gone": {"source": {"source": "url", "url": "https://plugins.test/absent/marketplace.json"}}}
    write(
        team.project,
        {".claude/settings.local.json": {"extraKnownMarketplaces": gone, "enabledPlugins": {"x@gone": True}}},
    )
    assert "gone is left as it is" in team.doctor("--fix", "--yes", code=1).out
    assert "FIRST-FLUSH" in team.converse().first.text


def test_a_managed_rule_is_named_and_obeyed(team, monkeypatch, tmp_path):
    team = team("git")
    rule = {"strictKnownMarketplaces": [{"source": "github", "repo": "acme/other"}]}
    monkeypatch.setattr(
        settings, "MANAGED_FOLDER", write(tmp_path / "managed", {"managed-settings.json": rule})
    )
    result = team.doctor("--fix", "--yes", "--json", code=1).json
    assert result["plan"] == []
    assert "strictKnownMarketplaces in" in result["checks"][0]["message"]


def test_claude_code_takes_auto_update_from_the_projects_settings(team, monkeypatch, home):
    team = team("git")
    monkeypatch.chdir(team.project)
    dtm(
        "settings",
        "tea",
        "-m",
        team.market,
        "--url",
        "https://github.com/acme/team",
        "--auto-update",
        "--write",
    )
    dtm("doctor", "--fix", "--yes")
    known = home / ".claude/plugins/known_marketplaces.json"
    with interactive() as session:
        session.wait(lambda: read_json(known)["team"].get("autoUpdate"))
    assert read_json(known)["team"]["autoUpdate"] is True


@pytest.mark.process
def test_it_asks_on_a_terminal_and_a_rollback_arrives(team):
    team = team("git")
    good = git("rev-parse", "HEAD").strip()
    write("plugins/tea", {"skills/brew/SKILL.md": skill("SPOILT")})
    dtm("bump", "tea")
    team.publish()
    team.doctor("--fix", "--yes")
    git("checkout", good, "--", ".")
    team.publish()
    for answer, code, content in [(b"n\n", 1, "SPOILT"), (b"y\n", 0, "FIRST-FLUSH")]:
        keyboard, terminal = open_terminal()
        os.write(keyboard, answer)
        done = subprocess.run([*DTM, "doctor", "--fix"], cwd=team.project, stdin=terminal, check=False)
        os.close(keyboard)
        os.close(terminal)
        assert done.returncode == code
        assert content in team.converse().first.text


@pytest.mark.parametrize("route", ["git", "export"])
def test_a_plugin_with_no_version_follows_the_marketplace(team, route):
    write("plugins/tea", {".claude-plugin/plugin.json": {"name": "tea"}})
    team = team(route)
    team.fixed()
    write("plugins/tea", {"skills/brew/SKILL.md": skill("SECOND-FLUSH")})
    team.publish()
    assert "SECOND-FLUSH" in team.fixed().text


@pytest.mark.parametrize("enabled", [{"tea@team": False}, {}])
def test_the_project_can_withdraw_a_plugin(team, enabled):
    team = team("git")
    assert "FIRST-FLUSH" in team.fixed().text
    commit_all(write(team.project, {SHARED: read_json(team.project / SHARED) | {"enabledPlugins": enabled}}))
    assert "FIRST-FLUSH" not in team.converse().first.text
