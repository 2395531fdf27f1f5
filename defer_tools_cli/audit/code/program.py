"""Python, JavaScript and TypeScript: what is done with a string, and the commands that strings hold."""

import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from defer_tools_cli.audit.code.base import RISKY_PROGRAM, Code, Use
from defer_tools_cli.audit.code.shell import commands_at
from defer_tools_cli.formats import syntax
from defer_tools_cli.formats.shell import Command

if TYPE_CHECKING:
    from tree_sitter import Node

# With this many plain words on its line, a string is a prompt or a message.
_WORDS_OF_PROSE = 8
_STRINGS = ("string", "template_string")
_LISTS = ("list", "tuple", "array")
_JOINED = ("binary_operator", "binary_expression", "concatenated_string")
_WITHOUT_EFFECT = ("expression_statement", "comparison_operator", "literal_type", "property_signature")
_CALLS = ("call", "call_expression", "new_expression")
# The field of a node that says what its strings are for: the function that gets them, or the name that they have.
_PURPOSE_FIELDS = ("function", "constructor", "left", "name", "key")
_CONNECTS = re.compile(
    r"(?:^|\.)(?:urlopen|urlretrieve|[Rr]equest|fetch|get|post|put|patch|delete|head|stream|connect|goto|axios|got"
    r"|WebSocket|EventSource|\w*Connection|\w*Client|download\w*)$"
)
_ONLY_READS = re.compile(
    r"(?:^|\.)(?:print\w*|log|debug|info|warn(?:ing)?|error|exit|echo|\w*(?:Error|Exception)|help|description|epilog"
    r"|(?:starts|ends)[wW]ith|includes|re\.\w+|replace|removeprefix|assert\w*|expect|toBe|toEqual)$"
    r"|(?i:(?:^|[\W_])(?:ns|nsmap|xmlns)(?:$|[\W_])|namespace|\$schema|\$id|\$ref|@context|user.agent|referer)|[a-z]NS$"
)
_STARTS_A_COMMAND = re.compile(
    r"(?:^|\.)(?:run|call|check_call|check_output|Popen|system|popen|getoutput|create_subprocess_shell"
    r"|exec(?:Sync|Async|a)?|spawn(?:Sync)?|sh|shell|\$)$|(?i:(?:^|_|[a-z])(?:cmd|command)$)"
)
_CAN_START = re.compile(
    r"subprocess|child_process|execa|\b(?:os\.(?:system|popen|exec|kill)|Bun\.|Deno\.|process\.kill)|\$`"
)
# The end of a function's name, in a call that may start a process. A plugin's own wrappers are named alike.
_STARTING_CALL = re.compile(
    r"(?:\b_?(?:run|exec|spawn)\w*|\b(?:call|check_call|check_output|[Pp]open|system|getoutput|Command|sh|kill(?:pg)?)"
    r"|create_subprocess_\w+)(?=\()|\$(?=`)"
)
# These take a command as a string too. Any other function is known to start one only by its list of words.
_TAKES_A_STRING = re.compile(
    r"(?:subprocess|os|child_process|cp|Bun|Deno)\.\w+|.*create_subprocess_\w+|.*\bexec(?:File\w*|Sync|Async|a)|.*\bspawn(?:Sync)?"
    r"|exec|Popen|check_\w+|(?:Bun\.)?\$|require\(.*child_process.\)\.\w+"
)


class ProgramCode(Code):
    def __init__(self, text: str, grammar: syntax.Grammar) -> None:
        super().__init__(text)
        self._grammar = grammar

    @cached_property
    def _root(self) -> "Node":
        return syntax.parse_text(self.text, self._grammar)

    @cached_property
    def commands(self) -> list[Command]:
        strings = (self._string_at(match.start()) for match in RISKY_PROGRAM.finditer(self.text))
        # One string of a list is enough to read all of it.
        distinct = {
            string.parent if string.parent and string.parent.type in _LISTS else string: string
            for string in strings
            if string
        }
        shells = dict(filter(None, map(self._as_shell, distinct.values())))
        return [command for offset, shell in shells.items() for command in commands_at(shell, offset)]

    @cached_property
    def started(self) -> list[Command]:
        if not _CAN_START.search(self.text):
            return []
        shells = (
            shell for name in _STARTING_CALL.finditer(self.text) for shell in self._started_at(name.start())
        )
        return [command for offset, shell in shells for command in commands_at(shell, offset)]

    def _started_at(self, offset: int) -> Iterator[tuple[int, str]]:
        """The offset and shell code of what is started by the call whose function is named at `offset`."""
        function = self._root.descendant_for_byte_range(offset, offset + 1)
        if function and function.parent and function.parent.type in ("attribute", "member_expression"):
            function = function.parent
        call = function.parent if function else None
        arguments = call.child_by_field_name("arguments") if call else None
        if not function or not arguments or not arguments.named_children:
            return
        name = self._source(function)
        if name in ("os.kill", "os.killpg", "process.kill"):
            # Signal 0 only asks whether the process is there.
            if self._source(arguments.named_children[-1]) != "0":
                yield offset, "kill"
            return
        first = arguments if arguments.type in _STRINGS else arguments.named_children[0]
        for value in self._values_of(first):
            if value.type in _LISTS:
                words = [self._value(word) for word in value.named_children if word.type != "comment"]
                yield value.start_byte, shlex.join(words)
            elif _TAKES_A_STRING.fullmatch(name):
                listed = self._as_shell(value) if value.type in _STRINGS else None
                yield listed or (value.start_byte, self._value(value))

    def _values_of(self, argument: "Node") -> Iterator["Node"]:
        """`argument`, or all that is assigned to it if it is a variable. Of joined lists, only the first."""
        values = [argument]
        if argument.type == "identifier":
            # A pattern that starts with the name itself is searched for far faster than one that starts with \b.
            name = re.escape(self._source(argument))
            assignments = re.finditer(rf"{name}(?<![\w.]{name})(?:: [^=\n]+)? ?= ?", self.text)
            starts = (
                self._root.descendant_for_byte_range(found.end(), found.end() + 1) for found in assignments
            )
            values = [start.parent for start in starts if start and start.parent]
        for value in values:
            lists = [
                part for part in value.named_children[:1] if value.type in _JOINED and part.type in _LISTS
            ]
            yield lists[0] if lists else value

    def is_inert(self, offset: int) -> bool:
        node = self._string_at(offset) or self._root.descendant_for_byte_range(offset, offset + 1)
        if not node or not node.parent:
            return False
        user = node.parent.parent if node.parent.type in (*_LISTS, "set") else node.parent
        operator = user.child_by_field_name("operator") if user else None
        is_compared = operator is not None and operator.type in ("==", "===", "!=", "!==")
        return is_compared or node.type == "comment" or (user is not None and user.type in _WITHOUT_EFFECT)

    def use_at(self, offset: int) -> Use:
        string = self._string_at(offset)
        # Outside a string it is in a comment or a regular expression, unless the grammar lost its way.
        if not string:
            node = self._root.descendant_for_byte_range(offset, offset + 1)
            is_text = node and node.type in ("comment", "regex_pattern", "jsx_text")
            return Use.MENTION if is_text else super().use_at(offset)
        if string.parent and string.parent.type in ("expression_statement", "comparison_operator"):
            return Use.MENTION
        for purpose in self._purposes_of(string):
            if _ONLY_READS.search(purpose):
                return Use.MENTION
            if _CONNECTS.search(purpose) or _STARTS_A_COMMAND.search(purpose):
                return Use.CONNECTION
        before = self.text[max(string.start_byte, offset - 300) : offset].rpartition("\n")[2]
        after = self.text[offset : min(string.end_byte, offset + 300)].partition("\n")[0]
        is_prose = sum(map(str.isalpha, f"{before} {after}".split())) >= _WORDS_OF_PROSE
        return Use.MENTION if is_prose else Use.UNKNOWN

    def _string_at(self, offset: int) -> "Node | None":
        node = self._root.descendant_for_byte_range(offset, offset + 1)
        if node and node.type not in _STRINGS:
            node = node.parent
        return node if node and node.type in _STRINGS else None

    def _purposes_of(self, string: "Node") -> Iterator[str]:
        """The functions that `string` is passed to and the names that it gets, from the innermost outwards."""
        node = string.parent
        while node and not node.type.endswith(("statement", "block", "function")):
            named = next(filter(None, map(node.child_by_field_name, _PURPOSE_FIELDS)), None)
            is_operator = node.type.startswith(("binary", "boolean"))
            if named and not is_operator and named.end_byte <= string.start_byte:
                yield self._source(named)[-80:].strip("\"'")
                # What a function returns is no longer the string.
                if node.type in _CALLS:
                    return
            node = node.parent

    def _as_shell(self, string: "Node") -> tuple[int, str] | None:
        """The offset and shell code of the command that `string` is, or is a word of."""
        parent, following = string.parent, string.next_named_sibling
        if parent and parent.type in _LISTS:
            before = parent.prev_named_sibling
            # As in spawn("npx", ["-y", "tidy"]).
            if before and before.type in _STRINGS and parent.parent and parent.parent.type == "arguments":
                return self._from_words([before, *parent.named_children])
            return self._from_words(parent.named_children)
        if following and following.type in _LISTS and parent and parent.type == "arguments":
            return self._from_words([string, *following.named_children])
        if _STARTS_A_COMMAND.search(next(self._purposes_of(string), "")):
            while string.parent and string.parent.type in _JOINED:
                string = string.parent
            return string.start_byte, self._value(string)
        return None

    def _from_words(self, nodes: list["Node"]) -> tuple[int, str] | None:
        words = [self._value(node) for node in nodes if node.type != "comment"]
        # ["npx", "uvx"] is a list of programs.
        if len(words) > 1 and all(map(RISKY_PROGRAM.fullmatch, words[:2])) and words[0] != "uv":
            return None
        return nodes[0].start_byte, shlex.join(words)

    def _value(self, node: "Node") -> str:
        """A string's text, with $X for each part that is computed."""
        if node.type in _JOINED:
            inner = (part for part in syntax.descendants(node) if part.parent and part.parent.type in _JOINED)
            return "".join(self._value(part) for part in inner if part.is_named and part.type not in _JOINED)
        if node.type not in _STRINGS:
            return "python" if self._source(node) == "sys.executable" else "$X"
        parts = (
            "$X" if part.type in ("interpolation", "template_substitution") else self._source(part)
            for part in node.named_children
            if part.type not in ("string_start", "string_end")
        )
        return re.sub(r"""\\(["'])""", r"\1", "".join(parts))

    def _source(self, node: "Node") -> str:
        return self.text[node.start_byte : node.end_byte]
