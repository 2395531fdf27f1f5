"""What the parsers say of broken text, and where."""

import pytest

from defer_tools_cli.formats import jsontext, yamltext
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.system.tree import Tree
from tests.support.files import write


def test_an_unclosed_json_string():
    with pytest.raises(UnreadableError, match=r"unterminated string\.$"):
        jsontext.parse('{"a": "b', "a.json")


def test_an_unclosed_yaml_quote_is_shown_where_it_starts():
    with pytest.raises(yamltext.YamlError) as raised:
        yamltext.load("a: 1\nb: 'open\n  and\n  on\n")
    assert (raised.value.line, raised.value.column) == (1, 3)


def test_a_value_is_labelled_by_its_path(tmp_path):
    root = JsonDocument(Tree(str(write(tmp_path, {"a.json": {"a": [{"b": 1}]}}))), "a.json").root
    assert (root.label, root["a"].elements()[0]["b"].label) == ("The file", "a[0].b")
