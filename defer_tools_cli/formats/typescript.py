"""Syntax trees of mods, in which comments and lookalikes in strings cannot mislead."""

from typing import TYPE_CHECKING

from defer_tools_cli.formats import syntax
from defer_tools_cli.formats.syntax import descendants
from defer_tools_cli.system.files import decode

if TYPE_CHECKING:
    from tree_sitter import Node

_TYPES = (
    "type_annotation",
    "type_query",
    "type_parameters",
    "type_arguments",
    "type_alias_declaration",
    "interface_declaration",
)
_DEEPEST_TYPE = 20


def parse(source: bytes, jsx: bool = False) -> "Node":
    return syntax.parse(source, "tsx" if jsx else "typescript")


def parts(node: "Node | None") -> list["Node"]:
    """The named children of `node`, without comments."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def text_of(node: "Node | None") -> str:
    return decode(node.text or b"") if node else ""


def offset_of(source: bytes, node: "Node") -> int:
    """Where `node` starts, in characters rather than bytes."""
    return len(decode(source[: node.start_byte]))


def literal(node: "Node") -> str | None:
    """The text of a string with nothing computed in it."""
    is_string = node.type in ("string", "template_string")
    if not is_string or any(part.type == "template_substitution" for part in node.children):
        return None
    return text_of(node)[1:-1]


def unwrapped(node: "Node | None") -> "Node | None":
    """`node` without brackets, `as const` and their like."""
    while node and node.type in ("as_expression", "satisfies_expression", "parenthesized_expression"):
        node = parts(node)[0]
    return node


def top_level_value(root: "Node", name: str) -> "Node | None":
    """The function, or the value of the variable, that a module declares as `name`."""
    for statement in parts(root):
        declaration = statement.child_by_field_name("declaration") or statement
        for candidate in (declaration, *parts(declaration)):
            if text_of(candidate.child_by_field_name("name")) != name:
                continue
            if candidate.type == "function_declaration":
                return candidate
            if candidate.type == "variable_declarator":
                return unwrapped(candidate.child_by_field_name("value"))
    return None


def is_in_type(node: "Node | None") -> bool:
    """Whether `node` is part of a type annotation or a type declaration."""
    for _ in range(_DEEPEST_TYPE):
        if not node:
            return False
        exports_types = node.type == "export_statement" and text_of(node).startswith("export type *")
        if exports_types or node.type in _TYPES:
            return True
        node = node.parent
    return False


def first_error(root: "Node") -> "Node | None":
    """The first syntax error that is not inside a type, if there is one."""
    # The grammar lags behind TypeScript in types, so what it cannot read there does not count.
    errors = (node for node in descendants(root) if node.is_error or node.is_missing)
    return next((node for node in errors if not is_in_type(node)), None)


def parameter(function: "Node", position: int = 0) -> str:
    """The name, or the destructuring pattern, of a function's parameter at `position`."""
    listed = parts(function.child_by_field_name("parameters"))
    if position < len(listed):
        return text_of(listed[position].child_by_field_name("pattern"))
    return text_of(function.child_by_field_name("parameter"))


def calls_of(scope: "Node", name: str) -> list["Node"]:
    """The calls of the function `name` anywhere in `scope`."""
    calls = (node for node in descendants(scope) if node.type == "call_expression")
    functions = ((call, call.child_by_field_name("function")) for call in calls)
    return [
        call
        for call, function in functions
        if function and function.type in ("identifier", "import") and text_of(function) == name
    ]
