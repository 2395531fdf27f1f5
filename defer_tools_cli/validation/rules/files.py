"""Whether a file can be read at all."""

import re

from defer_tools_cli.formats.document import Document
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
    if not document.text.isascii() and (stray := _STRAY_BYTE.search(document.text)):
        checker.in_text(INVALID_UTF8, document, stray.start(), "The file has bytes that are not UTF-8.")
    return True


def report_unreadable(checker: Checker, rule: Rule, document: Document, error: UnreadableError) -> None:
    checker.in_text(rule, document, error.offset, f"The file {error.reason}.")


def forbid_bom(checker: Checker, document: Document) -> None:
    if document.text.startswith(BOM):
        message = "The file starts with a byte order mark (BOM), which Claude Code refuses here."
        checker.in_text(JSON_BOM, document, 0, message, repair=Repair("replace", 0, 1))
