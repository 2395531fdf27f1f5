"""Which entry decides about a name. The mod's tests/lists.test.ts holds it to the same rule."""

from itertools import permutations
from pathlib import Path

import pytest

from defer_tools_cli.deferral.entries import deciding_entry
from defer_tools_cli.deferral.mod import read_mod
from defer_tools_cli.deferral.releases import runs_only_bundled_code
from defer_tools_cli.marketplace.catalog import Marketplace
from tests.support.commands import dtm
from tests.support.files import MANIFEST, edit_json, write


@pytest.mark.parametrize(
    ("name", "deciding"),
    [
        ("Skill(git:push)", "Skill(git:push)"),
        ("Skill(git:commit)", "Skill(git:*)"),
        ("Skill(init)", "Skill(*)"),
        ("mcp__db__query", "mcp__db__*"),
        ("mcp__db2__query", "mcp__*"),
        ("Agent(Plan)", None),
    ],
)
def test_an_exact_name_wins_and_then_the_longest_pattern_in_any_order(name, deciding):
    entries = ["Skill(*)", "Skill(git:*)", "Skill(git:push)", "mcp__*", "mcp__db__*"]
    assert {deciding_entry(order, name) for order in permutations(entries)} == {deciding}


def test_a_removal_names_the_longest_pattern_that_still_applies(market):
    dtm("add-tool", "mcp__*", "mcp__db__*", "mcp__db__query")
    assert "mcp__db__*" in dtm("remove-tool", "mcp__db__query").err


def test_a_name_is_no_pattern_for_the_names_that_start_with_it():
    assert deciding_entry(["mcp__db__query", "Skill(git)"], "mcp__db__query_all") is None


def test_removing_what_is_not_listed_says_so(market):
    assert "Monitor is not listed" in dtm("remove-tool", "Monitor").out


def test_a_scopes_kept_list_and_each_entrys_file_are_shown(market):
    dtm("keep-tool", "WebFetch", "--scope", "user")
    shown = dtm("list-tools", "--json").json
    assert shown["kept"] == ["WebFetch"]
    assert {Path(entry["file"]).name for entry in shown["entries"]} == {"register.ts", "defer-tools.json"}


def test_the_mod_is_found_under_another_name():
    dtm("init", "team", "--empty")
    dtm("add", "defer-tools", "--name", "lean", cwd="team")
    assert "Agent" in dtm("add-tool", "Agent", "--json", cwd="team").json["deferred"]


def test_a_copy_that_can_run_other_code_is_not_taken_for_the_bundled_one(market):
    def is_bundled():
        return runs_only_bundled_code(read_mod(Marketplace(market)))

    assert is_bundled()
    write("plugins/defer-tools", {".mcp.json": {}})
    assert not is_bundled()
    Path("plugins/defer-tools/.mcp.json").unlink()
    edit_json(f"plugins/defer-tools/{MANIFEST}", mcpServers={})
    assert not is_bundled()
