from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from defer_tools_cli.formats import yamltext
from defer_tools_cli.formats.frontmatter import parse_block
from tests.support.strategies import made_of

YAML = (
    "a",
    "b: ",
    "\n",
    "\r\n",
    " ",
    "\t",
    ":",
    "-",
    "#",
    '"',
    "'",
    "[",
    "]",
    "{",
    "}",
    "&",
    "*",
    "!",
    "|",
    ">",
    "%",
    "\\",
    "?",
    "é",
    "\x85",
    "\udcff",
    "1",
    "null",
    ",",
    "...",
)


@given(made_of(*YAML))
def test_frontmatter_gives_a_mapping_or_a_yaml_error(block):
    with suppress(yamltext.YamlError):
        assert isinstance(parse_block(block), dict)


@given(made_of("a", " ", ":", "#", '"', "'", "[", "\\", ",", "-", "true", "\t", "é"))
def test_the_quick_path_for_frontmatter_agrees_with_yaml(value):
    with suppress(yamltext.YamlError):
        expected = yamltext.load(f"key: {value}\n")
        assert parse_block(f"key: {value}\n") == expected


@given(st.text("ab: []{}*@`#|\\\"'é", min_size=1, max_size=10))
def test_a_repaired_value_stays_its_own_text(tail):
    assert parse_block(f"description: Use when: {tail}x\n") == {"description": f"Use when: {tail}x"}
