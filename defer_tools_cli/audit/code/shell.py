"""Shell scripts and commands, Makefiles, and the languages that are read line by line as if they were shell."""

import re
import subprocess
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from defer_tools_cli.audit.code.base import RISKY_PROGRAM, Code, Use
from defer_tools_cli.audit.packages import TOOLS
from defer_tools_cli.claude_code.names import words
from defer_tools_cli.claude_code.script_starts import FETCHERS, SHELLS, calls_in, takes_shell_code
from defer_tools_cli.formats.shell import Command, Script, Word, read_script
from defer_tools_cli.system.host import HOST

CONNECTING_PROGRAMS = FETCHERS | TOOLS.keys() | words("git ssh scp rsync nc psql mysql redis-cli http")
_PRINTERS = re.compile(
    r"echo|printf|cat|write-\w+|(?:log|print|warn(?:ing)?|err(?:or)?|die|fail)(?:_\w+)?|info|usage"
)
_STARTS_A_FETCHER = re.compile(
    rf"""(?:^\W*|[;|=&`]|\(["']?)\s*(?:{"|".join(sorted(FETCHERS))})\b""", re.IGNORECASE
)
_SEARCHERS = words("grep egrep rg [ [[ test")
_TAKE_MESSAGES = words("jq git gh logger notify-send osascript")
_MOST_NESTING = 3


class ShellCode(Code):
    @property
    def _shell(self) -> str:
        return self.text

    @cached_property
    def _script(self) -> Script:
        return read_script(self._shell)

    @cached_property
    def commands(self) -> list[Command]:
        commands = _with_nested(self._script.all_commands)
        if self._script.error_at is None:
            return commands
        start = self.text.rfind("\n", 0, self._script.error_at) + 1
        # Blanks keep the offsets, and join the lines of one command.
        rest = re.sub(r"\\\r?\n|(?<=\|) *\r?\n", _blank, self.text[start:])
        return commands + OtherScript(" " * start + rest).commands

    @property
    def functions(self) -> set[str]:
        return self._script.functions

    @cached_property
    def read_by_line_at(self) -> int | None:
        gap = self._script.error_at
        return gap if gap is not None and _bash_accepts(self._shell) else None

    @property
    def error_at(self) -> int | None:
        return self._script.error_at if self.read_by_line_at is None else None

    def is_inert(self, offset: int) -> bool:
        command = self._command_at(offset)
        is_searched = command and any(word.text in _SEARCHERS for word in command.words[:1])
        return self._is_comment(offset) or bool(is_searched and self.line_before(offset).endswith(("'", '"')))

    def _is_comment(self, offset: int) -> bool:
        comments = self._script.comments
        place = bisect_right(comments, offset, key=lambda comment: comment.start)
        return bool(place) and offset in comments[place - 1]

    def _command_at(self, offset: int) -> Command | None:
        commands = self._script.all_commands
        earlier = range(bisect_right(commands, offset, key=lambda command: command.start))
        return next((commands[index] for index in reversed(earlier) if offset < commands[index].end), None)

    def use_at(self, offset: int) -> Use:
        if self._is_comment(offset):
            return Use.MENTION
        command = self._command_at(offset)
        programs = [call.program for call in calls_in(command)] if command else []
        if command and programs and _is_only_text(command, programs[0], offset):
            is_passed_on = command.then in ("|", "|&") or command.output or command.is_substituted
            return Use.UNKNOWN if is_passed_on else Use.MENTION
        return Use.UNKNOWN if CONNECTING_PROGRAMS.isdisjoint(programs) else Use.CONNECTION


class Recipes(ShellCode):
    """A Makefile or justfile, whose indented lines are shell."""

    @property
    def _shell(self) -> str:
        # Blanks keep the offsets. What goes is the other lines, a recipe's @ or -, and the first $ of $$.
        shell = re.sub(r"(?m)^[^\s#].*|^(?<!\\\n)(?<!\\\r\n)[ \t]+[@+-]+|\{\{|\}\}", _blank, self.text)
        # Without the name of make's own function, what it holds reads as a command substitution.
        return re.sub(r"\$(?=\$)|(?<=[^$]\$\()(?:if|shell) ", _blank, shell)


class OtherScript(Code):
    """A script in a language that dtm has no grammar for, such as PowerShell or Ruby."""

    @cached_property
    def commands(self) -> list[Command]:
        found = []
        for line in re.finditer(r"(?m)^.+", self.text):
            program = RISKY_PROGRAM.search(line[0])
            if program and self.use_at(line.start() + program.start()) != Use.MENTION:
                started = re.search(r"""\b(?:system|exec\w*|popen)[( ] *(["'])(.+?)\1""", line[0])
                # PowerShell's `iex (irm URL)` is a shell's `iex $(irm URL)`.
                found += commands_at(started[2] if started else line[0].replace(" (", " $("), line.start())
        return found

    def use_at(self, offset: int) -> Use:
        use = super().use_at(offset)
        is_fetched = _STARTS_A_FETCHER.search(self.line_before(offset))
        return Use.CONNECTION if use == Use.UNKNOWN and is_fetched else use


def commands_at(shell: str, offset: int, depth: int = 0) -> list[Command]:
    """The commands in a piece of shell code that another text holds at `offset`."""
    commands = _with_nested(read_script(shell).all_commands, depth)
    for command in commands:
        command.start += offset
    return commands


def _bash_accepts(script: str) -> bool:
    """Whether this machine has bash, and it finds no syntax error. With -n, it runs nothing."""
    bash = HOST.find_program("bash")
    if not bash:
        return False
    source = script.replace("\r\n", "\n").encode(errors="replace")
    checked = subprocess.run(
        [bash, "-n", "-O", "extglob"], input=source, capture_output=True, env={}, check=False
    )
    return checked.returncode == 0


def _with_nested(commands: list[Command], depth: int = 0) -> list[Command]:
    """`commands`, each followed by those that it hands to another shell, as with `sh -c`."""
    found = []
    for command in commands:
        found.append(command)
        if depth < _MOST_NESTING:
            for code in _handed_to_a_shell(command):
                found += commands_at(code.text, code.start, depth + 1)
    return found


def _is_only_text(command: Command, program: str, offset: int) -> bool:
    """Whether `program` only prints, stores or looks for the argument of `command` at `offset`."""
    text = next((word.text for word in command.words if word.start <= offset < word.end), "")
    is_sentence = " " in text.strip()
    # A function returns its result by printing it.
    is_result = (
        program in ("echo", "printf", "cat") and command.is_conditional and bool(text) and not is_sentence
    )
    return (
        (bool(_PRINTERS.fullmatch(program)) and not is_result)
        or program in _SEARCHERS
        or (program in _TAKE_MESSAGES and is_sentence)
    )


def _handed_to_a_shell(command: Command) -> Iterator[Word]:
    for program, arguments, _ in calls_in(command):
        if program in ("eval", "trap"):
            yield from arguments
        for option, code in pairwise(arguments):
            is_powershell = program in ("pwsh", "powershell") and option.text.lower() in ("-c", "-command")
            if is_powershell or takes_shell_code(program, option.text):
                yield code
        if program in SHELLS and all(word.text.startswith("-") for word in arguments):
            source = command.piped_from or command
            if source.input:
                yield source.input
            elif source.words[:1] and source.words[0].text == "echo":
                yield from source.words[1:]


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
