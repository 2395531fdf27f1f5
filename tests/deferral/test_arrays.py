import pytest
from hypothesis import given
from hypothesis import strategies as st

from defer_tools_cli.deferral.arrays import DEFERRED, read_array, set_array

DECOYS = "// DEFERRED_TOOLS = ['Comment']\nconst text = \"DEFERRED_TOOLS = ['String']\" // é\nexport const DEFERRED_TOOLS = "


@pytest.mark.parametrize(
    ("before", "names", "after"),
    [
        ("['A']", "AB", "['A', 'B']"),
        ('["A","B"] as const', "ABC", '["A","B","C"] as const'),
        ("['A', 'B', 'C']", "AC", "['A', 'C']"),
        ("['A', 'B', 'A']", "B", "['B']"),
        ("['A', 'B']", "", "[]"),
        ("[\n\t'A' // why\n]", "AB", "[\n\t'A', // why\n\t'B'\n]"),
        ("[\n  'A', // why\n  // 'Off',\n  'B',\n]", "A", "[\n  'A', // why\n  // 'Off',\n]"),
        ("[\n  'A', // why\n]", "", "[\n  // why\n]"),
        ("[\r\n  'A',\r\n]", "AB", "[\r\n  'A',\r\n  'B',\r\n]"),
    ],
)
def test_edits_keep_style_and_comments(before, names, after):
    assert set_array(DECOYS + before, DEFERRED, list(names)) == DECOYS + after


GAPS = st.sampled_from(["", " ", "\n  ", "\r\n\t", " /* note ] */ ", " // note, 'X'\n"])


@given(
    st.lists(st.tuples(GAPS, st.sampled_from("ABCD"), GAPS), max_size=4),
    st.booleans(),
    GAPS,
    st.sets(st.sampled_from("ABCDE")),
)
def test_any_layout_ends_with_the_wanted_names_and_all_its_comments(items, has_last_comma, last_gap, wanted):
    inside = ",".join(f"{before}'{name}'{after}" for before, name, after in items)
    text = f"{DECOYS}[{inside}{',' * (has_last_comma and bool(items))}{last_gap}]\n"
    edited = set_array(text, DEFERRED, sorted(wanted))
    assert {entry.name for entry in read_array(edited, DEFERRED)} == wanted
    assert edited.count("note") == text.count("note")
