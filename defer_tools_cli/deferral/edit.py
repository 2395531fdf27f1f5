"""Moving names into and out of the mod's lists. A name is in one list at most."""

from collections.abc import Sequence
from dataclasses import dataclass

from defer_tools_cli.claude_code import names
from defer_tools_cli.deferral.known import known_tools, proper_spelling, resolve_tool
from defer_tools_cli.deferral.mod import ToolLists, read_mod
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.spelling import near_miss


def move_tools(
    marketplace: Marketplace,
    defer: Sequence[str] = (),
    keep: Sequence[str] = (),
    remove: Sequence[str] = (),
    force: bool = False,
) -> Plan:
    mod = read_mod(marketplace)
    before = mod.lists
    listed = [*before.deferred, *before.kept]
    known = known_tools(marketplace.config.known_tools)
    moves = [_Move(resolve_tool(typed, known, listed, force), "deferred") for typed in defer]
    moves += [_Move(resolve_tool(typed, known, listed, force), "kept") for typed in keep]
    moves += [_Move(_name_to_remove(typed, known, listed), None) for typed in remove]
    moves = list(dict.fromkeys(moves))
    after = ToolLists(_moved(before.deferred, "deferred", moves), _moved(before.kept, "kept", moves))
    change = Change(marketplace.root)
    change.write(mod.path, after.written_into(mod.text), was=mod.text)
    warnings = [
        f"Claude uses {move.name} in most conversations, and each now spends an extra round trip to load it."
        for move in moves
        if move.place == "deferred" and move.name in names.EVERYDAY_TOOLS
    ]
    notes = [_describe(move, before) for move in moves]
    return Plan(change, notes, warnings, data={"deferred": after.deferred, "kept": after.kept})


@dataclass(frozen=True)
class _Move:
    name: str
    place: str | None


def _moved(tools: list[str], place: str, moves: list[_Move]) -> list[str]:
    # A hand-typed name in the wrong case does nothing, so the proper spelling replaces it.
    moved = {move.name.lower() for move in moves}
    arriving = [move.name for move in moves if move.place == place]
    staying = [name for name in tools if name in arriving or name.lower() not in moved]
    return list(dict.fromkeys(staying + arriving))


def _name_to_remove(typed: str, known: frozenset[str], listed: list[str]) -> str:
    name = proper_spelling(typed, listed) or proper_spelling(typed, known)
    meant = None if name or typed.startswith("mcp__") else near_miss(typed, listed)
    if meant:
        raise DtmError(f"{typed} is not in the lists.", f"Did you mean {meant}?")
    return name or typed


def _describe(move: _Move, before: ToolLists) -> str:
    was = "deferred" if move.name in before.deferred else "kept" if move.name in before.kept else None
    anyway = " Claude Code defers it anyway." if move.name in names.DEFERRED_BY_CLAUDE_CODE else ""
    if move.place is None:
        return (
            f"Removed {move.name} from the {was} list." if was else f"{move.name} is not listed."
        ) + anyway
    if move.place == was:
        return f"{move.name} is already in the {was} list."
    return f"Deferred {move.name}.{anyway}" if move.place == "deferred" else f"Keeping {move.name} loaded."
