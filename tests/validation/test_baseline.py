import pytest

from defer_tools_cli.validation.baseline import new_among
from defer_tools_cli.validation.findings import Finding


def found(line, **text):
    return Finding("script-missing", "error", "A script is missing.", file="hooks.json", line=line, **text)


@pytest.mark.parametrize("field", ["excerpt", "details"])
@pytest.mark.parametrize("order", [("added", "kept"), ("kept", "added")])
def test_of_two_alike_the_one_with_unchanged_text_is_inherited(field, order):
    now = [found(line, **{field: text}) for line, text in enumerate(order, 1)]
    assert new_among(now, [found(9, **{field: "kept"})]) == [now[order.index("added")]]


def test_indenting_a_line_does_not_change_its_text():
    added, kept = found(1, excerpt="added"), found(2, excerpt="    kept")
    assert new_among([added, kept], [found(1, excerpt="kept")]) == [added]


def test_a_finding_on_an_edited_line_is_inherited_only_once():
    first, second = found(1, excerpt="edited"), found(2, excerpt="another")
    assert new_among([first, second], [found(1, excerpt="original")]) == [second]
