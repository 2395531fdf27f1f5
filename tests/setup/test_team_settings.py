import json
import re
import shlex

import pytest

from tests.support.commands import commit_all, dtm, git, refused, run, serving
from tests.support.files import marketplace, plugin, write


@pytest.fixture(autouse=True)
def files():
    commit_all(write(".", marketplace("kettle", "pot")))


@pytest.mark.parametrize(
    ("remote", "source"),
    [
        ("git@github.com:team/tea.git", {"source": "github", "repo": "team/tea"}),
        ("https://me:secret@git.test/tea.git", {"source": "git", "url": "https://git.test/tea.git"}),
    ],
)
def test_the_source_is_the_git_remote(remote, source):
    assert "--url" in refused("settings")
    git("remote", "add", "origin", remote)
    assert dtm("settings", "pot", "--managed").json == {
        "extraKnownMarketplaces": {"teahouse": {"source": source, "autoUpdate": True}},
        "enabledPlugins": {"pot@teahouse": True},
        "strictKnownMarketplaces": [source],
    }


def test_written_settings_give_a_project_the_plugins(converse, tmp_path):
    project = write(
        converse.__self__.project,
        {".claude/settings.json": '{\n\t"model": "haiku",\n\t"enabledPlugins": {"a@b": false}\n}\n'},
    )
    with serving() as server:
        result = dtm("settings", "pot", "--url", server.url, "--write", "-m", tmp_path, cwd=project)
        assert "own machine" in result.err
        assert (
            (project / ".claude/settings.json")
            .read_text()
            .startswith('{\n\t"model": "haiku",\n\t"enabledPlugins": {"a@b": false, "pot@teahouse": true},')
        )
        assert "pot:brew" not in converse().first.text
        for command in re.findall(r"^  (claude .*)", result.out, re.MULTILINE):
            run(*shlex.split(command), cwd=project)
        assert "- pot:brew" in converse().first.text


def test_the_managed_form_shuts_out_skills_folder_plugins_until_it_allows_them(converse, home):
    write(home / ".claude/skills/own", plugin("own"))
    result = dtm("settings", "pot", "--managed", "--url", "https://git.test/tea.git")
    allowing = json.loads(re.search(r"\{.*\}", result.err)[0])
    strict = result.json["strictKnownMarketplaces"]
    for sources, is_loaded in ((strict, False), ([*strict, allowing], True)):
        sent = converse("--managed-settings", json.dumps({"strictKnownMarketplaces": sources})).first
        assert ("own:brew" in sent.text) == is_loaded


def test_check_finds_misspelt_renamed_and_removed_plugins():
    dtm("scaffold", "old")
    dtm("remove", "old")
    dtm("rename", "pot", "urn")
    ids = ["kettle@teahouse", "ketle@teahouse", "kettle@teahose", "pot@teahouse", "old@teahouse", "any@other"]
    write(".", {"settings.json": {"enabledPlugins": dict.fromkeys(ids, True)}})
    checks = dtm("settings", "--check", "settings.json", "--json", code=1).json["checks"]
    assert [check["fix"] for check in checks] == [
        "",
        "Did you mean kettle?",
        "Write kettle@teahouse.",
        "Write urn@teahouse.",
        "Remove it.",
    ]


def test_an_address_that_may_be_an_exports_gets_a_warning(market):
    assert "https://example.com/p/marketplace.json" in dtm("settings", "--url", "https://example.com/p").err
    assert not dtm("settings", "--url", "https://example.com/p.git").err
