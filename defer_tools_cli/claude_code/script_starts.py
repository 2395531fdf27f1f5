"""Which programs and scripts a command starts, also behind wrappers such as sudo, as far as its text can tell."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from defer_tools_cli.claude_code.names import words
from defer_tools_cli.formats.shell import ROOT, Command, Word

FETCHERS = words("curl wget iwr irm invoke-webrequest invoke-restmethod")
# These start the command that follows them, on this machine.
_PREFIXES = words("sudo doas env exec nohup time timeout nice npx bunx")
# These may start a command that is among their arguments.
_WRAPPERS = _PREFIXES | words("xargs stdbuf command cmd wsl retry watch uvx uv pipx poetry docker podman")
_LAUNCHERS = (_PREFIXES - {"npx", "bunx"}) | words("xargs stdbuf command setsid")
_LAUNCHER_OPTIONS_WITH_VALUE = words("-u -g -s -I -C -d")
_MOST_WRAPPED_WORDS = 40
SHELLS = words("sh bash zsh dash ksh source .")
INTERPRETERS = SHELLS | words("python py node ruby perl php pwsh powershell")
_READERS = INTERPRETERS | words("bun deno tsx ts-node uv cat")
# An assignment, a duration or a confirmation, between a prefix and its command.
_PREFIX_ARGUMENT = re.compile(r"[A-Za-z_]\w*=.*|[0-9][0-9.]*[smh]?|-y|--yes", re.DOTALL)
_SHELL_CODE = re.compile(r"-[a-zA-Z]*c")
_OTHER_CODE = re.compile(r"-[a-zA-Z]*c|-[emp]|--(?:eval|print|cwd|directory|project)(?:=.*)?|-Command")
_TAKES_A_FILE = words("--env-file --import --require --loader --preload --with-requirements -r")
_TAKES_A_VALUE = _TAKES_A_FILE | words("--with --python -o -X -W")
# After any other program, a file may have been made or tested for.
_MAKES_NO_FILE = words("echo printf cd export set true : sleep cat jq")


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


def program_words(command: Command) -> Iterator[Word]:
    """The words that certainly name a program: `sudo -u me sh a` gives `sudo` and `sh`."""
    launcher = previous = ""
    for word in command.words:
        if launcher == "command" and word.text in ("-v", "-V"):
            return
        is_argument = word.text.startswith("-") or _PREFIX_ARGUMENT.fullmatch(word.text)
        if not launcher or not (is_argument or previous in _LAUNCHER_OPTIONS_WITH_VALUE):
            yield word
            launcher = program_name(word.text)
            if launcher not in _LAUNCHERS:
                return
        previous = word.text


@lru_cache(maxsize=4096)
def program_name(text: str) -> str:
    name = re.split(r"[/\\]", text)[-1].lower().removesuffix(".exe").removesuffix(".cmd")
    return re.sub(r"^(python|pip)[0-9.]+$", r"\1", name)


class Start(NamedTuple):
    """A script that a command starts or reads.

    `reader` is the program that reads it, and is empty if it is run directly. `in_project` means that no `cd`
    came before, and `has_fallback` that `||` follows.
    """

    script: Word
    reader: str
    in_project: bool
    must_exist: bool
    has_fallback: bool


def script_starts(commands: list[Command]) -> Iterator[Start]:
    is_certain = in_project = True
    for command in commands:
        is_certain = is_certain and not command.is_conditional
        arguments = [part for word in _without_prefixes(command.words) for part in _option_and_value(word)]
        if not arguments:
            continue
        program, has_fallback = posixpath.basename(arguments[0].text), command.then == "||"
        if program == "chmod":
            return
        script, reader = _script_of(program, arguments)
        if script:
            start = Start(
                script, reader, in_project=in_project, must_exist=is_certain, has_fallback=has_fallback
            )
            for option, value in pairwise(arguments[: arguments.index(script)]):
                if option.text in _TAKES_A_FILE and reader not in SHELLS:
                    yield start._replace(script=value)
            # Reading a file and going on without it is a common way to make it optional.
            is_optional = has_fallback and reader in ("cat", ".", "source")
            yield start._replace(must_exist=is_certain and not is_optional)
        is_harmless = program in _MAKES_NO_FILE or (script is not None and script.text.startswith(ROOT))
        writes_plugin = command.output is not None and ROOT in command.output.text
        is_certain = is_certain and is_harmless and not writes_plugin and not has_fallback
        in_project = in_project and program not in ("cd", "pushd")


def takes_shell_code(program: str, option: str) -> bool:
    """Whether `program` is a shell, and `option` makes it run its next argument, as in `sh -c`."""
    return posixpath.basename(program) in SHELLS and _SHELL_CODE.fullmatch(option) is not None


def _option_and_value(word: Word) -> list[Word]:
    """Split `--option=file` into two words. Any other word stays whole."""
    option, _, value = word.text.partition("=")
    return [Word(option), replace(word, text=value)] if value and option in _TAKES_A_FILE else [word]


def _without_prefixes(arguments: list[Word]) -> list[Word]:
    """`arguments` from the program on, without assignments and wrappers such as `env` and `timeout`."""
    for index, word in enumerate(arguments):
        if word.text not in _PREFIXES and not _PREFIX_ARGUMENT.fullmatch(word.text):
            return arguments[index:]
    return []


def _script_of(program: str, arguments: list[Word]) -> tuple[Word | None, str]:
    """The word that names a script, and the program that reads it, if it is not run directly."""
    is_own = "CLAUDE_PLUGIN_ROOT" in arguments[0].text
    if is_own or program_name(program) not in _READERS:
        return (arguments[0] if is_own or "/" in arguments[0].text else None), ""
    for before, word in pairwise(arguments):
        if (_SHELL_CODE if program in SHELLS else _OTHER_CODE).fullmatch(word.text):
            break
        if not word.text.startswith("-") and word.text != "run" and before.text not in _TAKES_A_VALUE:
            return word, program
    return None, program
