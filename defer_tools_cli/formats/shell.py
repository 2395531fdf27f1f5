"""The commands in shell code, as tree-sitter-bash parses it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from defer_tools_cli.formats import syntax

if TYPE_CHECKING:
    from tree_sitter import Node

ROOT = "${CLAUDE_PLUGIN_ROOT}"
FOLDER_VARIABLES = ("CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_PROJECT_DIR")
_COMMANDS = ("command", "declaration_command", "unset_command", "test_command")
_REDIRECTS = ("file_redirect", "herestring_redirect", "heredoc_redirect")
_OPERATORS = ("&&", "||", ";", "&", "|", "|&")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
# Whether the commands in these run depends on a test, a loop or a call.
_BRANCHES = ("if_statement", "case_statement", "while_statement", "for_statement", "function_definition")
# In a word, this stands for each character of a substitution.
_COMPUTED = "\0"
_VARIABLE = r"\$(?:\{(?P<braced>\w+)\}|(?P<bare>\w+))"
_PIECE = re.compile(
    rf"""'(?P<single>[^']*)'|"(?P<double>(?:\\.|[^"\\])*+)"|\\(?P<escaped>.)|{_VARIABLE}|[\w./-]+|.""", re.S
)
_PLAIN_WORD = re.compile(r"[\w./:=@,+-]+")
_QUOTED_PIECE = re.compile(rf"""\\(?P<escaped>[$`"\\])|{_VARIABLE}|[^$\\\0]+|.""", re.S)


@dataclass
class Word:
    """One word of a command, without its quotes.

    `text` has each variable as ${NAME}, and a lone $ for anything else that is computed. `is_dynamic` means
    that more than the plugin root is filled in at run time.
    """

    text: str = ""
    is_dynamic: bool = False
    has_unexpanded_root: bool = False
    # The variable that it starts with, if it has no default.
    first_variable: str = ""
    start: int = 0
    end: int = 0
    # The commands whose output is part of it, as in $(date).
    substituted: list["Command"] = field(default_factory=list)


@dataclass
class Command:
    """A program with its arguments. `then` is the operator that follows it."""

    words: list[Word] = field(default_factory=list)
    then: str = ""
    start: int = 0
    end: int = 0
    # Each is NAME=VALUE.
    assignments: list[Word] = field(default_factory=list)
    # The file that it reads, or the text of its here-document.
    input: Word | None = None
    # The file that it writes to.
    output: Word | None = None
    piped_from: "Command | None" = field(default=None, repr=False, compare=False)
    is_conditional: bool = False
    is_substituted: bool = False

    def as_written(self, script: str) -> str:
        """Its words as they stand in the text `script`, without assignments and redirections."""
        return " ".join(script[word.start : word.end] for word in self.words)


class Variable(NamedTuple):
    name: str
    start: int
    end: int


@dataclass
class Script:
    """Parsed shell code.

    `commands` leaves out those inside substitutions, and `all_commands` does not. From `error_at` on, both
    may be incomplete.
    """

    commands: list[Command] = field(default_factory=list)
    all_commands: list[Command] = field(default_factory=list)
    unquoted_folders: list[Variable] = field(default_factory=list)
    comments: list[range] = field(default_factory=list)
    functions: set[str] = field(default_factory=set)
    error_at: int | None = None


def literal_word(text: str) -> Word:
    """The `Word` for an argument that no shell reads, in which Claude Code expands only ${...}."""
    unexpanded = text.startswith("$CLAUDE_PLUGIN_ROOT")
    variable = re.match(r"\$\{?(\w+)\}?/", text)
    is_dynamic = not unexpanded and "$" in text.replace(ROOT, "")
    return Word(text, is_dynamic, unexpanded, first_variable=variable[1] if variable else "")


def with_values(text: str, values: Mapping[str, str]) -> str:
    """A word's `text` with each ${NAME} that `values` has filled in."""
    return re.sub(r"\$\{(\w+)\}", lambda used: values.get(used[1], used[0]), text)


def read_script(text: str) -> Script:
    root = syntax.parse_text(_for_the_grammar(text), "bash")
    reader = _Reader(text)
    script = reader.script
    try:
        script.commands = reader.sequence(root)
    except RecursionError:
        return Script(error_at=0)
    script.all_commands.sort(key=lambda command: command.start)
    script.unquoted_folders.sort(key=lambda variable: variable.start)
    script.error_at = syntax.first_error(root)
    if script.error_at is not None:
        # Nothing is certain of such code, not even which parts are quoted.
        script.unquoted_folders.clear()
        for command in script.commands:
            command.is_conditional = True
    return script


def _for_the_grammar(text: str) -> str:
    """`text` with what the grammar misreads replaced by an equivalent of the same length."""
    escapes = {"\\\r\n": " \\\n", "\\ ": "__"}
    text = re.sub(r"\\(?:\r\n|.)", lambda escape: escapes.get(escape[0], escape[0]), text)
    text = re.sub(r"(\$\{\w+:)\$(?=\w+:)", r"\1_", text)
    equivalents = {"\r\n": "\n\n", "${user_config.": "${user_config_", "10#$": "10+$", "<>": "> "}
    for misread, equivalent in equivalents.items():
        text = text.replace(misread, equivalent)
    return text


class _Reader:
    """Collects a `Script` from the syntax tree of `text`."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.script = Script()

    def sequence(self, node: "Node") -> list[Command]:
        """The commands in a whole script or a substitution, in order."""
        commands: list[Command] = []
        for child in node.children:
            self._read(child, commands, is_conditional=False)
        for before, command in pairwise(commands):
            command.piped_from = before if before.then in ("|", "|&") else None
        for command in commands:
            command.is_substituted = node.type in _SUBSTITUTIONS
        self.script.all_commands += commands
        return commands

    def _read(self, node: "Node", commands: list[Command], is_conditional: bool) -> None:
        """Add what `node` says to `commands`: a command, or an operator or redirection for the last one."""
        if node.type in _COMMANDS or node.type == "variable_assignment":
            commands.append(Command(start=node.start_byte, end=node.end_byte, is_conditional=is_conditional))
            self._read_command(node, commands)
        elif node.type in _REDIRECTS and commands:
            self._read_redirect(node, commands)
        elif node.type in _OPERATORS and commands:
            commands[-1].then = node.type
        elif node.type in _SUBSTITUTIONS:
            self.sequence(node)
        elif node.type == "comment":
            self.script.comments.append(range(node.start_byte, node.end_byte))
        else:
            if node.type == "function_definition" and (name := node.child_by_field_name("name")):
                self.script.functions.add(self._text[name.start_byte : name.end_byte])
            for child in node.children:
                self._read(child, commands, is_conditional or node.type in _BRANCHES)

    def _read_command(self, node: "Node", commands: list[Command]) -> None:
        command, parts = commands[-1], [node] if node.type == "variable_assignment" else node.children
        command.assignments = self._words([part for part in parts if part.type == "variable_assignment"])
        arguments = [part for part in parts if part.type not in ("variable_assignment", *_REDIRECTS)]
        command.words = self._words(arguments)
        for redirect in (part for part in parts if part.type in _REDIRECTS):
            self._read_redirect(redirect, commands)

    def _read_redirect(self, node: "Node", commands: list[Command]) -> None:
        command = commands[-1]
        command.end = max(command.end, node.end_byte)
        if node.type == "heredoc_redirect":
            # The rest of the line, such as a pipe, is inside this node.
            for child in node.children:
                self._read(child, commands, command.is_conditional)
                if child.type == "heredoc_body":
                    start, end = child.start_byte, child.end_byte
                    command.input = Word(self._text[start:end], start=start, end=end)
            return
        words = self._words([child for child in node.named_children if child.type != "file_descriptor"])
        operator = next((child.type for child in node.children if not child.is_named), "")
        if words and operator.startswith("<"):
            command.input = words[0]
        elif words and not operator.endswith("&") and not self._text.startswith("2", node.start_byte):
            command.output = words[0]
        # The grammar counts the arguments after a redirection among its targets.
        command.words += words[1:]

    def _words(self, nodes: list["Node"]) -> list[Word]:
        # The grammar splits some words, such as ${A}/b$C.d, into nodes that touch.
        groups: list[list[Node]] = []
        for node in nodes:
            if groups and groups[-1][-1].end_byte == node.start_byte:
                groups[-1].append(node)
            elif node.type != "comment":
                groups.append([node])
        return [self._word(group) for group in groups]

    def _word(self, nodes: list["Node"]) -> Word:
        word = Word(start=nodes[0].start_byte, end=nodes[-1].end_byte)
        written = self._text[word.start : word.end]
        if _PLAIN_WORD.fullmatch(written):
            word.text = written
            return word
        pending = list(nodes)
        while pending:
            node = pending.pop()
            if node.type in _SUBSTITUTIONS:
                word.substituted += self.sequence(node)
            else:
                pending += node.children
            if node.type in _SUBSTITUTIONS or (node.type == "expansion" and node.child_count > 3):
                start, end = node.start_byte - word.start, node.end_byte - word.start
                written = written[:start] + _COMPUTED * (end - start) + written[end:]
        for piece in _PIECE.finditer(written):
            if piece.lastgroup == "double":
                for inner in _QUOTED_PIECE.finditer(piece["double"]):
                    _extend(word, inner, is_quoted=True)
                continue
            _extend(word, piece, is_quoted=False)
            if (name := piece["braced"] or piece["bare"]) in FOLDER_VARIABLES:
                variable = Variable(name, word.start + piece.start(), word.start + piece.end())
                self.script.unquoted_folders.append(variable)
        word.text = re.sub(f"{_COMPUTED}+", "$", word.text)
        return word


def _extend(word: Word, piece: re.Match[str], is_quoted: bool) -> None:
    """Add a variable, an escaped character, a string in single quotes or plain text to `word`."""
    text = piece[piece.lastgroup or 0]
    if piece.lastgroup in ("braced", "bare"):
        word.first_variable = word.first_variable if word.text else text
        word.is_dynamic |= text != "CLAUDE_PLUGIN_ROOT"
        text = f"${{{text}}}"
    elif piece.lastgroup == "single":
        word.has_unexpanded_root |= not word.text and text.startswith((ROOT, "$CLAUDE_PLUGIN_ROOT"))
    else:
        is_pattern = not is_quoted and not piece.lastgroup and text in "*?[{~"
        word.is_dynamic |= is_pattern or text in ("$", _COMPUTED)
    word.text += text
