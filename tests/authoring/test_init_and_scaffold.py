from pathlib import Path

import pytest

from defer_tools_cli.authoring.scaffold import TEMPLATE_KINDS
from tests.support.claude import claude_plugin
from tests.support.commands import dtm, refused
from tests.support.files import CATALOG, MANIFEST, edit_json, hooks, read_json, skill, state_of, write


@pytest.mark.claude
def test_init_names_the_marketplace_after_its_folder_and_never_overwrites():
    dtm("init", "Équipe Thé")
    assert read_json(f"Équipe Thé/{CATALOG}")["name"] == "equipe-the"
    claude_plugin("validate", "--strict", "Équipe Thé")
    before = state_of(".")
    assert "already" in refused("init", "Équipe Thé", "--name", "other")
    assert state_of(".") == before


def test_init_empty_then_the_bundled_mod():
    dtm("init", "--empty", "--name", "team")
    assert dtm("list", "--json").json == []
    assert "dtm add defer-tools" in refused("add-tool", "Agent")
    dtm("add", "defer-tools")
    assert "already" in dtm("add", "defer-tools").out
    dtm("add-tool", "Agent")
    dtm("remove", "defer-tools")
    dtm("add", "defer-tools")
    assert "Agent" in dtm("list-tools", "--json").json["deferred"]


@pytest.mark.parametrize("name", ["agent-skills", "claude-official", "inline", "a b", "../up", ""])
def test_init_refuses_a_name_before_writing(name):
    refused("init", "new", f"--name={name}")
    assert state_of(".") == {}


@pytest.mark.parametrize(
    "name", ["../up", "claude-tea", "a b", "Tea", "con", "tea-claude", "DEFER-TOOLS", "a" * 200]
)
def test_scaffold_refuses_a_name_before_writing(market, name):
    before = state_of("..")
    refused("scaffold", name)
    assert state_of("..") == before


@pytest.mark.claude
@pytest.mark.parametrize("kind", TEMPLATE_KINDS)
def test_each_kind_passes_both_strict_validators(market, kind):
    description = 'Says: "thé" --- {{name}}'
    dtm("scaffold", "123", "--with", kind, "--description", description)
    claude_plugin("validate", "--strict", "plugins/123")
    dtm("validate", "--strict")
    shown = dtm("show", "123", "--json").json
    assert ([part["kind"] for part in shown["components"]], shown["description"]) == ([kind], description)


def test_scaffold_adds_to_a_plugin_and_overwrites_nothing(market):
    dtm("scaffold", "tea")
    mine = {"skills/tea/SKILL.md": skill("Mine."), "own/a.md": skill()}
    write("plugins/tea", mine | {"hooks/hooks.json": hooks("true"), ".mcp.json": {"own": {"command": "x"}}})
    edit_json(f"plugins/tea/{MANIFEST}", commands="./own")
    dtm("scaffold", "tea", "--with", "skill,command,hook,mod,mcp")
    assert Path("plugins/tea/skills/tea/SKILL.md").read_text() == skill("Mine.")
    names = {f"{part['kind']} {part['name']}" for part in dtm("show", "tea", "--json").json["components"]}
    assert names == {
        "skill tea",
        "command a",
        "command hello",
        "hook Stop",
        "hook SessionStart",
        "mod ./register.ts",
        "mcp own",
        "mcp tea",
    }
    dtm("validate", "--strict")
    assert dtm("scaffold", "tea", "--with", "skill,command,hook,mod,mcp", "--json").json["changed"] is False
