import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from defer_tools_cli.formats.shell import ROOT, read_script
from tests.support.strategies import made_of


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


@pytest.mark.parametrize("opening", ["<<END", "<<-END", "<< 'END'"])
def test_the_lines_of_a_here_document_are_not_commands(opening):
    script = read_script(f"cat {opening}\n{ROOT}/absent.sh\nEND\n")
    assert [command.words[0].text for command in script.commands if command.words] == ["cat"]
    assert script.unquoted_folders == []
