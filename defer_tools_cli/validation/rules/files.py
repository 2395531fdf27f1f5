"""Whether a file can be read, and whether its keys and values have the right shape."""

import re

from defer_tools_cli.formats.document import Document, Node
from defer_tools_cli.formats.shapes import MOST_FAULTS, Shape
from defer_tools_cli.reporting import did_you_mean
from defer_tools_cli.system.files import BOM, UnreadableError
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.findings import Repair
from defer_tools_cli.validation.rule import Example, Group, Rule

FILE_UNREADABLE = Rule(
    "file-unreadable",
    "error",
    Group.FILES,
    finds="A file or folder that cannot be read: binary, not a regular file, without read permission, or over a limit.",
    effect="Claude Code cannot load it.",
    fix="Replace it with a readable UTF-8 text file.",
)
JSON_SYNTAX = Rule(
    "json-syntax",
    "error",
    Group.FILES,
    finds="JSON with comments, trailing commas, NaN or another syntax error.",
    effect="Nothing in the file loads.",
    fix="Write strict JSON.",
    example=Example(".mcp.json", wrong='{"db": {"command": "db"},}', right='{"db": {"command": "db"}}'),
)
JSON_BOM = Rule(
    "json-bom",
    "error",
    Group.FILES,
    finds="A byte order mark in a hooks or MCP file. The other files may have one.",
    effect="Nothing in the file loads.",
    fix="Save the file as UTF-8 without a BOM.",
    fixable=True,
)
INVALID_UTF8 = Rule(
    "invalid-utf8",
    "warning",
    Group.FILES,
    finds="Bytes that are not UTF-8.",
    effect="They load as replacement characters.",
    fix="Save the file as UTF-8.",
)

_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def check_readable(checker: Checker, document: Document, syntax_rule: Rule = JSON_SYNTAX) -> bool:
    """Report a `document` that could not be read or parsed, and return whether it could."""
    checker.needed.add(document.path)
    if document.fault:
        if checker.tree.kind(document.path) != "dangling":
            rule = syntax_rule if document.was_read else FILE_UNREADABLE
            report_unreadable(checker, rule, document, document.fault)
        return False
    if stray := _STRAY_BYTE.search(document.text):
        checker.in_text(INVALID_UTF8, document, stray.start(), "The file has bytes that are not UTF-8.")
    return True


def report_unreadable(checker: Checker, rule: Rule, document: Document, error: UnreadableError) -> None:
    checker.in_text(rule, document, error.offset, f"The file {error.reason}.")


def forbid_bom(checker: Checker, document: Document) -> None:
    if document.text.startswith(BOM):
        message = "The file starts with a byte order mark (BOM), which Claude Code refuses here."
        checker.in_text(JSON_BOM, document, 0, message, repair=Repair("replace", 0, 1))


UNKNOWN_KEY = Rule(
    "unknown-key",
    "warning",
    Group.FILES,
    finds="A key that Claude Code does not know, or a likely misspelling of one that it does.",
    effect="The key is ignored.",
    fix="Correct or remove it. If it is new, add it to `known.keys` in dtm.toml.",
    example=Example(
        ".claude-plugin/plugin.json",
        wrong='{"name": "kettle", "licence": "MIT"}',
        right='{"name": "kettle", "license": "MIT"}',
    ),
)
IGNORED_KEY = Rule(
    "ignored-key",
    "warning",
    Group.FILES,
    finds="A known key in a place where it has no effect.",
    effect="The key is ignored.",
    fix="Remove it.",
)


def check_shape(checker: Checker, rule: Rule, node: Node, shape: Shape, fix: str = "") -> bool:
    """Report each way in which `node` does not match `shape`, and return whether none of them is fatal."""
    is_valid = True
    for mismatch in shape.faults(node.value)[:MOST_FAULTS]:
        place = Node(node.document, (*node.path, *mismatch.path), None)
        message = f"{place.label} {mismatch.problem}."
        if mismatch.known is None:
            checker.at_value(rule, place, message, fix)
        elif mismatch.path[-1] in checker.config.known_keys:
            continue
        else:
            allowed = f"Remove it. The keys are {', '.join(mismatch.known)}." if mismatch.is_fatal else ""
            hint = did_you_mean(str(mismatch.path[-1]), mismatch.known, allowed)
            checker.at_key(rule if mismatch.is_fatal else UNKNOWN_KEY, place, message, hint)
        is_valid = is_valid and not mismatch.is_fatal
    return is_valid
