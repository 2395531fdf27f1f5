import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from defer_tools_cli.formats import jsonedit, jsontext
from defer_tools_cli.system.files import Lines, UnreadableError
from tests.validation.samples import ABSENT, paths_in, with_value

KEYS = st.text('ab"\\é茶\n{', max_size=2)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.text('a",]}\\é\U0001f375\ud800', max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=10,
)
STYLES = st.sampled_from(
    [
        {},
        {"indent": 2},
        {"indent": "\t"},
        {"separators": (",", ":")},
        {"indent": 4, "separators": (" ,", " : ")},
    ]
)


@st.composite
def saved(draw):
    value = draw(st.dictionaries(KEYS, VALUES, max_size=4))
    text = json.dumps(value, ensure_ascii=draw(st.booleans()), **draw(STYLES)) + draw(
        st.sampled_from(["", "\n"])
    )
    return value, draw(st.sampled_from(["", "\ufeff"])) + text.replace(
        "\n", draw(st.sampled_from(["\n", "\r\n"]))
    )


@pytest.mark.large
@given(saved(), VALUES | st.just(ABSENT), st.data())
def test_an_edit_gives_the_new_value_and_keeps_the_form(document, replacement, data):
    value, text = document
    assert jsonedit.rewrite(text, value) == text
    new = with_value(value, data.draw(st.sampled_from(list(paths_in(value)))), replacement)
    edited = jsonedit.rewrite(text, new)
    assert json.dumps(jsontext.parse(edited, ""), sort_keys=True) == json.dumps(new, sort_keys=True)
    assert (edited[0] == "\ufeff", edited[-1] == "\n") == (text[0] == "\ufeff", text[-1] == "\n")
    assert edited.count("\r\n") == (edited.count("\n") if "\r\n" in text else 0)


@pytest.mark.large
@given(saved())
def test_every_value_is_located(document):
    value, text = document
    locator = jsontext.Locator(text)
    for path in paths_in(value):
        member, expected = locator.find(path), value
        for key in path:
            expected = expected[key]
        assert json.loads(text[member.value_start : member.end]) == expected


@pytest.mark.large
@given(st.text('{}[]",:\\ \n1aN/\ufeff', max_size=12))
def test_any_text_parses_or_has_a_fault_within_it(text):
    try:
        assert jsontext.parse(text, "") == json.loads(text.removeprefix("\ufeff"))
    except UnreadableError as error:
        line, column = Lines(text).position(error.offset)
        assert column <= len(text.split("\n")[line - 1]) + 1


@pytest.mark.parametrize(
    ("before", "new", "after"),
    [
        ('{"a": [1,  2], "b": "\\u00e9"}', {"a": [1, 2, 3], "b": "é"}, '{"a": [1,  2,  3], "b": "\\u00e9"}'),
        ('{\n\t"a": []\n}', {"a": [{"b": "é"}]}, '{\n\t"a": [\n\t\t{\n\t\t\t"b": "é"\n\t\t}\n\t]\n}'),
        ('{"a":1,"a":2,"n":1.50}', {"a": 3, "n": 1.5}, '{"a":1,"a":3,"n":1.50}'),
        ('[{"a": 1}, { "b" : 2 }, {"c":3}]', [{"b": 2}, {"c": 3}], '[{ "b" : 2 }, {"c":3}]'),
    ],
)
def test_only_what_changed_changes(before, new, after):
    assert jsonedit.rewrite(before, new) == after
