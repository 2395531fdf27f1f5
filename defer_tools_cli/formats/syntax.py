"""Syntax trees of shell, Python and TypeScript, from tree-sitter's grammars."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Grammar = Literal["bash", "python", "typescript", "tsx"]


def parse(source: bytes, grammar: Grammar) -> "Node":
    from tree_sitter import Parser

    return Parser(_language(grammar)).parse(source).root_node


def parse_text(text: str, grammar: Grammar) -> "Node":
    """The tree of `text`, in which a node's byte offsets are its offsets in `text`."""
    return parse(re.sub(r"[^\0-\x7f]", "_", text.replace("\ufeff", " ")).encode("ascii"), grammar)


def descendants(root: "Node") -> Iterator["Node"]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children)


def first_error(root: "Node") -> int | None:
    """The offset of the first part of the tree that did not parse, or None if all of it did."""
    if not root.has_error:
        return None
    return next((node.start_byte for node in descendants(root) if node.is_error or node.is_missing), 0)


@cache
def _language(grammar: Grammar) -> "Language":
    from tree_sitter import Language

    if grammar in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{grammar}")())
    return Language(import_module(f"tree_sitter_{grammar}").language())
