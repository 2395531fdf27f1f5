"""Markdown frontmatter in Claude Code's dialect: YAML 1.2, with a second try after quoting values."""

import re
from typing import Any

from defer_tools_cli.formats import yamltext
from defer_tools_cli.formats.document import Document, Node
from defer_tools_cli.formats.jsontext import JsonPath, Member
from defer_tools_cli.system.files import BOM, UnreadableError

MAX_FRONTMATTER_CHARACTERS = 256 * 2**10

_OPENING = re.compile(r"\ufeff?---[ \t\r]*\n")
_ONE_LINE_FIELD = re.compile(r"([A-Za-z_-]+):[ \t]+(\S.*)")
_NEEDS_QUOTES = re.compile(r"[{}\[\]*&#!|>%@`]|: ")
_TOOL_RULE = re.compile(r"(?:\([^)]*\)?|[^\s,(])+")


class Markdown(Document):
    """A Markdown file. `data` is its frontmatter's mapping, or None if Claude Code finds no frontmatter."""

    def _parse(self, name: str) -> Any:
        span = _block_span(self.text)
        if not span:
            return None
        start, end = span
        block = self.text[start:end]
        if len(block) > MAX_FRONTMATTER_CHARACTERS:
            raise UnreadableError(name, f"has over {MAX_FRONTMATTER_CHARACTERS:,} characters of frontmatter")
        try:
            return parse_block(block)
        except yamltext.YamlError as error:
            offset = start + sum(len(line) + 1 for line in block.split("\n")[: error.line])
            cut_short = "" if block.endswith("\n") or not block else " (three dashes end it in mid-line)"
            reason = f"has frontmatter that does not parse: {error.reason}{cut_short}"
            raise UnreadableError(name, reason, min(offset + error.column, end)) from error

    @property
    def is_unclosed(self) -> bool:
        """Whether the file opens a frontmatter block, but no frontmatter could be read from it."""
        return self.data is None and _OPENING.match(self.text) is not None

    def locate(self, path: JsonPath) -> Member:
        """The position of the last key of `path`, searched for by name.

        A path that is a single number is an offset in the text.
        """
        if len(path) == 1 and isinstance(path[0], int):
            return Member("", path[0], path[0], path[0])
        start = end = 0
        for depth, key in enumerate(path):
            if isinstance(key, str):
                margin = r"[ \t-]+" if depth else ""
                field = re.compile(rf"^{margin}({re.escape(key)})[ \t]*:", re.MULTILINE)
                found = field.search(self.text, end)
                start, end = found.span(1) if found else (start, end)
        return Member("", start, start, end)

    @property
    def body(self) -> str:
        """The text after the frontmatter."""
        has_frontmatter = self.data is not None or self.fault
        return (self.text.split("---", 2)[-1] if has_frontmatter else self.text).removeprefix(BOM)


def _block_span(text: str) -> tuple[int, int] | None:
    """The start and end offsets of the frontmatter, without its dashes. None if there is none."""
    opening = _OPENING.match(text)
    # The block ends at the next three dashes, even in the middle of a line.
    end = text.find("---", opening.end()) if opening else -1
    return (opening.end(), end) if opening and end >= 0 else None


def body_of(text: str) -> str:
    """The text after the frontmatter, or all of it if there is none."""
    span = _block_span(text)
    return text[span[1] + len("---") :].lstrip() if span else text


def parse_block(block: str) -> dict[str, Any]:
    """Parse frontmatter as Claude Code does: if it is not valid YAML, repair its lines and try again."""
    lines = block.replace("\r\n", "\n").split("\n")
    try:
        value = yamltext.load("\n".join(lines))
    except yamltext.YamlLimitError:
        raise
    except yamltext.YamlError:
        value = yamltext.load("\n".join(map(_repaired, lines)))
    if value is not None and not isinstance(value, dict):
        raise yamltext.YamlError("it is not a set of `key: value` lines")
    return value or {}


def _repaired(line: str) -> str:
    """`line` with its leading tabs as spaces, or its value quoted if it has YAML's special characters."""
    field = _ONE_LINE_FIELD.fullmatch(line)
    if not field:
        text = line.lstrip("\t")
        return "  " * (len(line) - len(text)) + text
    key, value = field.groups()
    is_quoted = value[0] in "\"'" and value[-1] == value[0]
    if is_quoted or not _NEEDS_QUOTES.search(value) or _is_list(value):
        return line
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    return f'{key}: "{escaped}"'


def _is_list(value: str) -> bool:
    try:
        return value[0] + value[-1] == "[]" and isinstance(yamltext.load(value), list)
    except yamltext.YamlError:
        return False


def field_span(text: str, key: str) -> tuple[int, int] | None:
    """The start and end offsets of a top-level field of the frontmatter, with all lines of its value."""
    block = _block_span(text)
    # Blank lines and comments may stand between the lines of a value.
    further_line = r"(?:\r?\n(?:#[^\r\n]*+)?)++(?<=\n)[ \t\]-][^\r\n]*"
    field = re.compile(rf"^{re.escape(key)}[ \t]*:[^\r\n]*(?:{further_line})*", re.MULTILINE)
    found = field.search(text, *block) if block else None
    return found.span() if found else None


def tool_rules(node: Node) -> list[str]:
    """The items of a field such as `allowed-tools: Read, Bash(git add:*)`, which may also be a list."""
    text = " ".join(node.strings()) if isinstance(node.value, list) else node.value
    return _TOOL_RULE.findall(text) if isinstance(text, str) else []


def is_true(node: Node) -> bool:
    """Whether a field such as `disable-model-invocation` is on, as a boolean or as a string."""
    return str(node.value).lower() == "true"


def is_false(node: Node) -> bool:
    return str(node.value).lower() == "false"
