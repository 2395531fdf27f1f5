"""Finding misuses of a mod's `$` parameter.

Claude Code lists a mod's calls from its source text, so `$` may only be called, or passed to a top-level
function.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from defer_tools_cli.formats import typescript
from defer_tools_cli.formats.syntax import descendants
from defer_tools_cli.formats.typescript import parts, text_of

if TYPE_CHECKING:
    from tree_sitter import Node as Syntax

_NAMES = ("identifier", "shorthand_property_identifier")
# Types and casts vanish in compiling, as does `void $`.
_PASSED_OVER = (
    "type_query",
    "unary_expression",
    "as_expression",
    "non_null_expression",
    "instantiation_expression",
)


def misuses_of_engine(module: "Syntax", hook: "Syntax") -> Iterator["Syntax"]:
    """The places that use `$` as a value, in `hook` and in the functions of `module` that it passes `$` to."""
    # Each function, with the position of the parameter that holds `$`. The list grows as it is read.
    holders = [(hook, 0)]
    for function, position in holders:
        for use in _uses_of_parameter(function, position):
            steps = _member_chain(use)
            call = use.parent.parent if use.parent and use.parent.type == "arguments" else None
            callee = call.child_by_field_name("function") if call else None
            if callee and callee.type == "identifier":
                helper = typescript.top_level_value(module, text_of(callee))
                if helper and (holder := (helper, parts(use.parent).index(use))) not in holders:
                    holders.append(holder)
                elif not helper and not _is_imported(module, text_of(callee)):
                    yield use
            elif not _is_proper_use(steps):
                yield steps[-1]


def _is_imported(module: "Syntax", name: str) -> bool:
    imports = (statement for statement in parts(module) if statement.type == "import_statement")
    return any(text_of(node) == name for statement in imports for node in descendants(statement))


def _uses_of_parameter(function: "Syntax", position: int) -> list["Syntax"]:
    name, body = typescript.parameter(function, position), function.child_by_field_name("body")
    uses = (
        [node for node in descendants(body) if node.type in _NAMES and text_of(node) == name] if body else []
    )
    # Where the name is declared again, telling which one is meant would need scope analysis.
    return [] if any(map(_is_declaration, uses)) else uses


def _is_declaration(name: "Syntax") -> bool:
    parent = name.parent
    fields = ("name", "pattern", "parameter")
    return parent is not None and any(parent.child_by_field_name(field) == name for field in fields)


def _member_chain(name: "Syntax") -> list["Syntax"]:
    """The nodes for `$`, `$.a`, `$.a.b` and so on, as far as they are written with plain dots."""
    steps = [name]
    while (parent := steps[-1].parent) and parent.type == "member_expression":
        if parent.child_by_field_name("optional_chain"):
            break
        steps.append(parent)
    return steps


def _is_proper_use(steps: list["Syntax"]) -> bool:
    """Whether a member chain is an allowed use of `$`: a call `$.a.b()`, under `$.plugin`, or a type."""
    parent = steps[-1].parent
    if not parent or parent.type in _PASSED_OVER:
        return True
    if len(steps) < 3:
        return False
    return text_of(steps[1]).endswith("plugin") or (len(steps) == 3 and parent.type == "call_expression")
