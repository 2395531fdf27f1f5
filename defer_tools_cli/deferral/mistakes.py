"""Keys and entries in a hand-edited lists file that do nothing, and their right spelling."""

from collections.abc import Iterator

from defer_tools_cli.claude_code import names
from defer_tools_cli.deferral.entries import is_extended, is_mcp_tool, is_tool_name, standard_form
from defer_tools_cli.deferral.known import known_tools, proper_spelling
from defer_tools_cli.deferral.scopes import KNOWN_KEYS, Layer
from defer_tools_cli.reporting import near_miss


def mistakes_in(layer: Layer) -> Iterator[tuple[str, str]]:
    """Each mistake in a scope's file, with its fix. A name that may be a new tool's is no mistake."""
    for key in layer.unknown_keys:
        if meant := near_miss(key, KNOWN_KEYS, 0.7):
            yield f'The key "{key}" in {layer.path} does nothing.', f'Write "{meant}".'
    known = known_tools()
    for entry in [*layer.deferred, *layer.kept, *layer.removed] if layer.text else ():
        if fix := _fix_for(entry, known):
            yield f'The entry "{entry}" in {layer.path} does nothing.', fix


def _fix_for(entry: str, known: frozenset[str]) -> str | None:
    tidy = standard_form(entry.strip())
    if is_extended(tidy) or is_mcp_tool(tidy):
        meant: str | None = tidy
    else:
        meant = proper_spelling(tidy, known) or ("Agent" if tidy == "Task" else near_miss(tidy, known, 0.88))
    if meant == names.TOOL_SEARCH:
        return "Remove it: ToolSearch is how Claude loads every deferred tool."
    if meant:
        return f'Write "{meant}".' if meant != entry else None
    return (
        None
        if is_tool_name(entry)
        else "Write a tool's name, or a pattern such as mcp__db__* or Skill(plugin:*)."
    )
