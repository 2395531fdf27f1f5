"""Which entry decides about a name. The mod's tests/lists.test.ts holds it to the same rule."""

from itertools import permutations

import pytest

from defer_tools_cli.deferral.entries import deciding_entry
from tests.support.commands import dtm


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
    dtm("add-tool", "mcp__*", "mcp__db__query")
    dtm("keep-tool", "mcp__db__*")
    assert "mcp__db__query is kept all the same, by mcp__db__*" in dtm("remove-tool", "mcp__db__query").err
