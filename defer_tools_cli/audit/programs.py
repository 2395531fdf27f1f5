"""Which programs a shell command starts, also behind wrappers such as sudo."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from defer_tools_cli.claude_code.names import words
from defer_tools_cli.formats.shell import Command, Word

FETCHERS = words("curl wget iwr irm invoke-webrequest invoke-restmethod")
# These start a command that is among their arguments.
_WRAPPERS = words(
    "sudo doas env exec nohup time timeout nice xargs stdbuf command cmd wsl retry watch"
    " npx bunx uvx uv pipx poetry docker podman"
)
_MOST_WRAPPED_WORDS = 40


class Call(NamedTuple):
    """A program, named in lower case without its folder, version or .exe, and its arguments."""

    program: str
    arguments: list[Word]
    # The word that names the program.
    word: Word


def calls_in(command: Command) -> Iterator[Call]:
    """The command's own call, and each that it may wrap: `sudo -u me sh` gives `sudo`, `me` and `sh`."""
    wraps = False
    for index, word in enumerate(command.words[:_MOST_WRAPPED_WORDS]):
        if not index or (wraps and not word.text.startswith("-")):
            yield Call(program_name(word.text), command.words[index + 1 :], word)
        if not index:
            is_script = re.search(r"\.(?:sh|py|js)$", word.text)
            wraps = program_name(word.text) in _WRAPPERS or bool(is_script)
        # `command -v npx` only looks for the program.
        wraps = (wraps or word.text == "--") and not (
            index == 1 and word.text in ("-v", "-V") and command.words[0].text == "command"
        )


def program_name(text: str) -> str:
    name = re.split(r"[/\\]", text)[-1].lower().removesuffix(".exe").removesuffix(".cmd")
    return re.sub(r"^(python|pip)[0-9.]+$", r"\1", name)
