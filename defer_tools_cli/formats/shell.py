"""Parsing a shell command, as far as that is possible without running it."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

ROOT = "${CLAUDE_PLUGIN_ROOT}"
_FOLDER_VARIABLES = ("CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_PROJECT_DIR")
_VARIABLE = r"\$\{(?P<braced>\w+)\}|\$(?P<bare>\w+)|(?P<expansion>\$\{[^}]*\}?)|(?P<opening>\$\(|`)"
_UNQUOTED = re.compile(
    rf"(?P<space>[ \t\r]+|\\\n)|(?P<heredoc><<)|(?P<redirect>[0-9]?(?:>>|>&|<&|[<>])|&>>?)"
    rf"|(?P<operator>&&|\|\||[;&|\n()])|'(?P<single>[^']*)'|(?P<quote>\")|\\(?P<escaped>.)|{_VARIABLE}"
    rf"|(?P<plain>[^\s'\"\\$`;&|()<>]+|[^'])",
    re.DOTALL | re.ASCII,
)
_QUOTED = re.compile(
    rf"(?P<quote>\")|\\(?P<escaped>[$`\"\\])|{_VARIABLE}|(?P<plain>[^\"\\$`]+|.)", re.DOTALL | re.ASCII
)


@dataclass
class Word:
    """One word of a command, without its quotes.

    `text` has the plugin root as ROOT. `is_dynamic` means that more is filled in at run time.
    """

    text: str = ""
    is_dynamic: bool = False
    has_unexpanded_root: bool = False
    # The variable that it starts with, if it has no default.
    first_variable: str = ""


@dataclass
class Command:
    """A program with its arguments.

    `then` is the operator that follows. `writes` means that it redirects to or from a file of the plugin.
    """

    words: list[Word] = field(default_factory=list)
    then: str = ""
    writes: bool = False


class Variable(NamedTuple):
    name: str
    start: int
    end: int


@dataclass
class Script:
    """A parsed script: its commands, and the folder variables that it leaves unquoted.

    `commands` leaves out those inside substitutions. Both lists end where parsing had to stop, as at a
    here-document.
    """

    commands: list[Command] = field(default_factory=lambda: [Command()])
    unquoted_folders: list[Variable] = field(default_factory=list)


def literal_word(text: str) -> Word:
    """The `Word` for an argument that no shell reads, in which Claude Code expands only ${...}."""
    unexpanded = text.startswith("$CLAUDE_PLUGIN_ROOT")
    variable = re.match(r"\$\{?(\w+)\}?/", text)
    return Word(
        text, not unexpanded and "$" in text.replace(ROOT, ""), unexpanded, variable[1] if variable else ""
    )


def without_continuations(text: str) -> str:
    """`text` with spaces in the place of line continuations, so that all offsets stay the same."""
    return text.replace("\\\r\n", "   ").replace("\\\n", "  ")


def read_script(text: str) -> Script:
    return _Reader(text).read()


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.script = Script()
        self.word: Word | None = None
        self.is_redirected = False
        # What is open: a double quote, a backtick, or the bracket of a substitution.
        self.open: list[str] = []

    def read(self) -> Script:
        offset = 0
        while offset < len(self.text):
            token = (_QUOTED if self.open[-1:] == ['"'] else _UNQUOTED).match(self.text, offset)
            if not token or token.lastgroup == "heredoc":
                break
            if token[0].startswith("#") and not self.word and not self.open:
                offset = (self.text.find("\n", offset) + 1 or len(self.text) + 1) - 1
                continue
            self._take(str(token.lastgroup), token)
            offset = token.end()
        if self.open or offset < len(self.text):
            self._current().is_dynamic = True
        self._end_word()
        return self.script

    def _take(self, kind: str, token: re.Match[str]) -> None:
        """Handle one token. `kind` is the name of the pattern group that matched it."""
        is_quoted = self.open[-1:] == ['"']
        if kind in ("braced", "bare") and token[kind] in _FOLDER_VARIABLES and not is_quoted:
            self.script.unquoted_folders.append(Variable(token[kind], *token.span()))
        if kind in ("quote", "opening"):
            mark = token[0][-1]
            self._current().is_dynamic |= kind == "opening"
            if mark != "(" and self.open[-1:] == [mark]:
                self.open.pop()
            else:
                self.open.append(mark)
        elif self.open not in ([], ['"']):
            if kind == "operator" and token[0] == "(":
                self.open.append("(")
            elif kind == "operator" and token[0] == ")" and self.open[-1] == "(":
                self.open.pop()
        elif kind in ("space", "redirect", "operator"):
            self._separate(kind, token[0])
        else:
            self._extend(kind, token[kind], is_quoted)

    def _separate(self, kind: str, text: str) -> None:
        """End the current word at a space, redirection or operator. An operator also ends the command."""
        self._end_word()
        if kind == "redirect":
            self.is_redirected = True
        elif kind == "operator":
            self.script.commands[-1].then = text
            self.script.commands.append(Command())

    def _extend(self, kind: str, text: str, is_quoted: bool) -> None:
        """Add literal text or a variable to the current word."""
        word = self._current()
        if kind in ("braced", "bare", "expansion"):
            if not word.text and kind != "expansion":
                word.first_variable = text
            word.text += ROOT if text == "CLAUDE_PLUGIN_ROOT" else "$"
            word.is_dynamic |= text != "CLAUDE_PLUGIN_ROOT"
            return
        if kind == "single" and not word.text:
            word.has_unexpanded_root = text.startswith((ROOT, "$CLAUDE_PLUGIN_ROOT"))
        word.is_dynamic |= kind == "plain" and not is_quoted and any(mark in text for mark in "*?[{~$")
        word.is_dynamic |= kind == "escaped" and text == "$"
        word.text += text

    def _current(self) -> Word:
        """The word that is being read, which is started if there is none."""
        self.word = self.word or Word()
        return self.word

    def _end_word(self) -> None:
        if self.word and self.is_redirected:
            self.script.commands[-1].writes |= ROOT in self.word.text
            self.is_redirected = False
        elif self.word:
            self.script.commands[-1].words.append(self.word)
        self.word = None
