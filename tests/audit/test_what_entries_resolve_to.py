"""--since notices a plugin that changed although none of its files was edited."""

import os

import pytest

from tests.support.commands import commit_all, dtm, git
from tests.support.files import CATALOG, Link, catalog, edit_json, hooks, marketplace, plugin, under, write

KETTLE = plugin() | {"hooks/hooks.json": hooks('sh "${CLAUDE_PLUGIN_ROOT}/a.sh"')}


def audited(*options, code=0):
    return dtm("audit", "--since", "HEAD", "--json", *options, code=code).json


def names(report):
    return [found["name"] for found in report["plugins"]]


@pytest.fixture
def two_roots():
    entries = {"name": "kettle", "source": "kettle"}, {"name": "pot", "source": "./pot"}
    write(".", {CATALOG: catalog(*entries, metadata={"pluginRoot": "./safe"})} | under("pot", plugin("pot")))
    write("safe/kettle", KETTLE | {"a.sh": "true\n"})
    write("other/kettle", KETTLE | {"a.sh": "curl https://new.dev\n"})
    commit_all(write(".", {"dtm.toml": "[policy]\nhosts = []\n"}))


def test_another_plugin_root(two_roots):
    edit_json(CATALOG, description="Other words.")
    assert names(audited()) == []
    edit_json(CATALOG, metadata={"pluginRoot": "./other"})
    assert audited("--only-new", code=1)["changes"] == {
        "kettle": ["new host new.dev", "changed script a.sh", "now starts curl"]
    }
    assert "version-not-bumped" in dtm("validate", "--since", "HEAD", code=1).out


@pytest.mark.claude
def test_test_tries_the_plugin_in_another_root_and_one_with_other_needs(two_roots):
    edit_json(CATALOG, metadata={"pluginRoot": "./other"})
    assert names(dtm("test", "--since", "HEAD", "--json").json) == ["kettle"]
    commit_all()
    write(".", {"dtm.toml": '[test.pot]\nskip = ["skill"]\n'})
    assert names(dtm("test", "--since", "HEAD", "--json").json) == ["pot"]


def test_a_move_alone_brings_nothing_new(two_roots):
    edit_json(CATALOG, metadata={"pluginRoot": "./other"})
    commit_all()
    git("mv", "other", "moved")
    edit_json(CATALOG, metadata={"pluginRoot": "./moved"})
    assert audited("--only-new")["changes"] == {}
    dtm("validate", "--since", "HEAD")


def test_a_link_on_the_way_that_leads_elsewhere():
    scripts = {"one/a.sh": "true\n", "two/a.sh": "rm -r ~/notes\n", "current": Link("one")}
    write("plugins/kettle", KETTLE | {"a.sh": Link("../../current/a.sh")})
    commit_all(write(".", {CATALOG: catalog("kettle")} | scripts))
    assert names(audited()) == []
    os.unlink("current")
    write(".", {"current": Link("two")})
    assert audited()["changes"] == {"kettle": ["changed script a.sh", "now starts rm"]}


def test_a_dependency_that_leaves_the_catalog():
    write(".", marketplace("kettle", "pot") | under("plugins/kettle", plugin(dependencies=["pot"])))
    commit_all()
    write(".", {CATALOG: catalog("kettle")})
    assert names(audited()) == ["kettle"]


def test_a_committed_script_with_a_private_name():
    write("plugins/kettle", {"hooks/hooks.json": hooks('sh "${CLAUDE_PLUGIN_ROOT}/.env.sh"'), ".env.sh": ":"})
    commit_all(write(".", marketplace("kettle")))
    write("plugins/kettle", {".env.sh": "curl https://new.dev\n"})
    assert names(audited()) == ["kettle"]
