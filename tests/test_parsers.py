"""Fuzzing the other parsers that dtm has of its own."""

import gzip
import shlex
import subprocess
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from defer_tools_cli import versions
from defer_tools_cli.addresses import without_credentials
from defer_tools_cli.marketplace import yamltext
from defer_tools_cli.marketplace.frontmatter import parse_block
from defer_tools_cli.serving import protocol
from defer_tools_cli.validation.shell import ROOT, read_script


def made_of(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map(pieces[0][:0].join)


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


@given(
    made_of(
        "a",
        " ",
        '"',
        "'",
        "\\",
        ";",
        "&&",
        "|",
        "$(",
        ")",
        "`",
        "\n",
        "#",
        ">",
        "<<",
        "${",
        "}",
        "$",
        ROOT,
        "$CLAUDE_PLUGIN_DATA",
    )
)
def test_any_shell_text_is_read_and_quoting_it_leaves_nothing_to_quote(text):
    found = read_script(text).unquoted_folders
    for variable in reversed(found):
        assert variable.name in text[variable.start : variable.end]
        text = f'{text[: variable.start]}"{text[variable.start : variable.end]}"{text[variable.end :]}'
    assert read_script(text).unquoted_folders == []


@given(
    st.lists(
        made_of("a", "/", "'b c'", '"d e"', "\\ ", '"\\""', "'\"'", "''", f'"{ROOT}"', most=4).filter(bool),
        min_size=1,
        max_size=3,
    )
)
def test_words_are_split_as_a_real_shell_splits_them(words):
    script = f"CLAUDE_PLUGIN_ROOT={shlex.quote(ROOT)}; printf '%s\\n' {' '.join(words)}"
    expected = subprocess.check_output(["sh", "-c", script], text=True).split("\n")[:-1]
    assert [word.text for word in read_script(" ".join(words)).commands[0].words] == expected


WANT = b"0032want " + b"a" * 40 + b"\n"


@given(
    made_of(
        WANT,
        b"0000",
        b"0009done\n",
        b"000cdeepen 1",
        b"0001",
        b"0004",
        b"ffff",
        b"-001",
        b"0x05",
        b"\xff",
        b"0005 ",
    ),
    st.booleans(),
)
@example(WANT + b"00000009done\n", True)
def test_a_git_request_is_understood_or_refused(body, is_zipped):
    try:
        request = protocol.read_request(gzip.compress(body) if is_zipped else body, "gzip" * is_zipped)
    except protocol.BadRequestError as error:
        assert 400 <= error.status < 500
    else:
        assert (request.commit, request.is_done) == ("a" * 40, b"done" in body)


@pytest.mark.parametrize(
    ("url", "clean"),
    [
        ("https://user:p@ss@example.com/a.git", "https://example.com/a.git"),
        ("https://token@example.com/a@1.zip", "https://example.com/a@1.zip"),
        ("ssh://git:secret@example.com/a", "ssh://git@example.com/a"),
        ("https://example.com/a.zip?ref=1&private_token=secret", "https://example.com/a.zip?ref=1"),
        ("git@example.com:a/b.git", "git@example.com:a/b.git"),
        ("https://example.com/a?author=b&design=2&sig=c", "https://example.com/a?author=b&design=2"),
    ],
)
def test_credentials_are_taken_out(url, clean):
    assert without_credentials(url) == clean


@pytest.mark.parametrize(
    ("version", "level", "expected"),
    [
        ("1.2.9", "patch", "1.2.10"),
        ("1.2.3+b", "major", "2.0.0"),
        ("1.3.0-rc.1", "minor", "1.3.0"),
        ("1.3.1-rc.1", "minor", "1.4.0"),
        ("2026-01", "patch", None),
    ],
)
def test_raising_a_version(version, level, expected):
    assert versions.raised(version, level) == expected
