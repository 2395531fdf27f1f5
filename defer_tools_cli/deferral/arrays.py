"""Reading and editing an array of names in register.ts, in the file's own style."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from defer_tools_cli.formats import typescript
from defer_tools_cli.formats.syntax import descendants
from defer_tools_cli.system.files import UnreadableError, decode, encode, newline_of

if TYPE_CHECKING:
    from tree_sitter import Node

DEFERRED = "DEFERRED_TOOLS"
KEPT = "KEPT_TOOLS"
MODULE = "hooks/register.ts"


@dataclass(frozen=True)
class Listed:
    """A name in an array, with its offset in the module's text."""

    name: str
    offset: int


def declares_lists(text: str) -> bool:
    """Whether the module `text` declares DEFERRED_TOOLS."""
    return typescript.top_level_value(typescript.parse(encode(text)), DEFERRED) is not None


def read_array(text: str, array: str) -> list[Listed]:
    """The names in `array`. A module may do without KEPT_TOOLS."""
    source = encode(text)
    root = _parse(source)
    if array == KEPT and not typescript.top_level_value(root, KEPT):
        return []
    items = typescript.parts(_find(source, root, array))
    return [Listed(typescript.literal(item) or "", typescript.offset_of(source, item)) for item in items]


def set_array(text: str, array: str, names: list[str]) -> str:
    """`text` with `array` holding `names`: others are removed, and missing ones added at the end."""
    present = [listed.name for listed in read_array(text, array)]
    source = encode(text)
    for index in reversed(range(len(present))):
        if present[index] not in names:
            source = _remove(source, _find(source, _parse(source), array), index)
    for name in dict.fromkeys(names):
        if name not in present:
            root = _parse(source)
            source = _append(source, _find(source, root, array), _quoted(root, array, name))
    return decode(source)


def with_arrays_of(text: str, donor: str) -> str:
    """`text` with the lists of `donor`, comments and all."""
    source, donor_source = encode(text), encode(donor.replace("\r\n", "\n"))
    donor_root = _parse(donor_source)
    for array in (DEFERRED, KEPT):
        if array == DEFERRED or typescript.top_level_value(donor_root, array):
            theirs = _find(donor_source, donor_root, array)
            ours = _find(source, _parse(source), array)
            source = source[: ours.start_byte] + (theirs.text or b"") + source[ours.end_byte :]
    return decode(source)


def code_outside_arrays(text: str) -> list[str]:
    """The module's tokens without the lists' names, so that reformatted copies of it compare equal."""
    source = encode(text)
    root = _parse(source)
    arrays = [
        _find(source, root, name) for name in (DEFERRED, KEPT) if typescript.top_level_value(root, name)
    ]
    return [
        typescript.text_of(node)
        for node in descendants(root)
        if not node.children
        and node.type not in ("comment", ";", ",", "'", '"')
        and not any(array.start_byte < node.start_byte < array.end_byte for array in arrays)
    ]


def _parse(source: bytes) -> "Node":
    root = typescript.parse(source)
    if error := typescript.first_error(root):
        line = source.count(b"\n", 0, error.start_byte) + 1
        raise UnreadableError(
            MODULE, f"has a syntax error in line {line}", typescript.offset_of(source, error)
        )
    return root


def _find(source: bytes, root: "Node", array: str) -> "Node":
    """The node of the array called `array`. Raises UnreadableError unless it is a list of quoted names."""
    node = typescript.top_level_value(root, array)
    if not node or node.type != "array":
        raise UnreadableError(MODULE, f"has no `const {array} = [...]`")
    for item in typescript.parts(node):
        if typescript.literal(item) is None:
            reason = (
                f"has `{typescript.text_of(item)[:40]}` in {array}, where only quoted names can be managed"
            )
            raise UnreadableError(MODULE, reason, typescript.offset_of(source, item))
    return node


def _quoted(root: "Node", array: str, name: str) -> bytes:
    """`name` in the kind of quotes that the array, or else the module, already uses."""
    models = typescript.parts(typescript.top_level_value(root, array))[-1:]
    models += [node for node in descendants(root) if node.type == "string" and node.is_named]
    quote = typescript.text_of(models[0])[0] if models else "'"
    return encode(quote + name + quote)


def _comma_after(item: "Node") -> "Node | None":
    node = item.next_sibling
    while node and node.type == "comment":
        node = node.next_sibling
    return node if node and node.type == "," else None


def _line_start(source: bytes, offset: int) -> int:
    return source.rfind(b"\n", 0, offset) + 1


def _margin(source: bytes, offset: int) -> bytes:
    """The indentation of the line that `offset` is in."""
    line = source[_line_start(source, offset) : offset]
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _starts_line(source: bytes, offset: int) -> bool:
    """Whether only white space comes before `offset` in its line."""
    return not source[_line_start(source, offset) : offset].strip()


def _append(source: bytes, array: "Node", item: bytes) -> bytes:
    """`source` with `item` added at the end of `array`, laid out like the items before it."""
    items = typescript.parts(array)
    closing = array.end_byte - 1
    newline = encode(newline_of(decode(source)))
    if not items:
        if not _starts_line(source, closing):
            return source[:closing] + item + source[closing:]
        indented = re.search(rb"\n([ \t]+)[^\s*]", source[array.start_byte :])
        margin = _margin(source, closing) + (indented[1] if indented else b"  ")
        at = _line_start(source, closing)
        return source[:at] + margin + item + b"," + newline + source[at:]

    last = items[-1]
    comma = _comma_after(last)
    margin = _margin(source, last.start_byte)
    if _starts_line(source, last.start_byte) and _starts_line(source, closing):
        # On a line of its own, after any comment that ends the last name's line.
        at = _line_start(source, closing)
        between = b"" if comma else b","
        added = margin + item + (b"," if comma else b"") + newline
        return source[: last.end_byte] + between + source[last.end_byte : at] + added + source[at:]
    gap = newline + margin if _starts_line(source, last.start_byte) else b" "
    if len(items) > 1 and source[items[-2].end_byte : last.start_byte] == b",":
        gap = b""
    return source[: last.end_byte] + b"," + gap + item + source[last.end_byte :]


def _remove(source: bytes, array: "Node", index: int) -> bytes:
    """`source` without the item at `index` of `array`, and without its comma."""
    items = typescript.parts(array)
    item = items[index]
    own_comma = _comma_after(item)
    comma = own_comma or (_comma_after(items[index - 1]) if index else None)
    spans = [(node.start_byte, node.end_byte) for node in (item, comma) if node]
    for start, end in sorted(spans, reverse=True):
        is_name = start == item.start_byte
        source = _cut(source, start, end) if is_name else source[:start] + source[end:]
    return source


def _cut(source: bytes, start: int, end: int) -> bytes:
    """Cut out a name with the space around it, and its line if nothing else is there."""
    rest = source[end:].lstrip(b" \t")
    ends_line = rest.startswith((b"\n", b"\r\n"))
    if _starts_line(source, start) and ends_line:
        return source[: _line_start(source, start)] + rest.partition(b"\n")[2]
    before = source[:start].rstrip(b" \t")
    if _starts_line(source, start) or (before.endswith(b"[") and not ends_line):
        return source[:start] + rest
    return before + source[end:]
