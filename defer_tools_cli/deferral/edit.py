"""Moving entries into and out of the lists. Within a scope, an entry is in one list at most."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from defer_tools_cli.claude_code import names
from defer_tools_cli.deferral.entries import (
    HOOK_ENTRIES,
    REPEATING_EVENTS,
    Place,
    deciding_entry,
    expanded,
    is_extended,
    is_mcp_tool,
    standard_form,
)
from defer_tools_cli.deferral.known import OwnNames, known_tools, proper_spelling, resolve_entry
from defer_tools_cli.deferral.mod import ToolLists, read_mod
from defer_tools_cli.deferral.scopes import OWN_SCOPE, Combined, Layer, narrowest_with, own_layer, read_layers
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError, near_miss
from defer_tools_cli.system.host import HOST

_COMMANDS = {"deferred": "add-tool", "kept": "keep-tool", None: "remove-tool"}
_HOOKS_LEFT_ALONE = HOOK_ENTRIES - {f"Hook({event})" for event in ("*", *REPEATING_EVENTS)}

_ON_RESUME = "A resumed conversation may take it up too, and then pays once to rebuild its prompt cache."


class ListEdit(NamedTuple):
    """The entries to defer, keep and remove, as the user typed them.

    `own_names` is called only if an entry is not a built-in tool.
    """

    defer: Sequence[str] = ()
    keep: Sequence[str] = ()
    remove: Sequence[str] = ()
    force: bool = False
    own_names: Callable[[], OwnNames] | None = None


class _Move(NamedTuple):
    """An entry and the list that it goes to. `place` is None for a removal."""

    name: str
    place: Place | None


def move_tools(marketplace: Marketplace, edit: ListEdit) -> Plan:
    """Plan `edit` in the arrays of the marketplace's copy of the mod."""
    mod = read_mod(marketplace)
    before = Combined.of([own_layer(mod)])
    moves = _resolve(edit, known_tools(marketplace.config.known_tools), before)
    after = ToolLists(_moved(mod.lists.deferred, "deferred", moves), _moved(mod.lists.kept, "kept", moves))
    change = Change(marketplace.root)
    change.write(mod.path, after.written_into(mod.text), was=mod.text)
    layers = [Layer(OWN_SCOPE, marketplace.root / mod.path, after.deferred, after.kept), *read_layers()]
    notes = _notes(moves, before)
    applies = "It applies to new conversations; in a running one, after /reload-plugins and /clear."
    return Plan(
        change,
        notes + ([applies, _ON_RESUME] if change.steps else []),
        _warnings(edit, moves, layers) + _overrides(moves, before, layers, ["-m", str(marketplace.root)]),
        data={"deferred": after.deferred, "kept": after.kept},
    )


def move_in_scope(scope: str, own: Layer, edit: ListEdit) -> Plan:
    """Plan `edit` in the lists file of `scope`. `own` has the arrays of the copy that will read it."""
    layers = [own, *read_layers()]
    position = [layer.scope for layer in layers].index(scope)
    layer, wider = layers[position], Combined.of(layers[:position])
    if layer.fault:
        raise DtmError(layer.fault, "Fix or delete it. Nothing was changed.")
    before = Combined.of(layers[: position + 1])
    moves = _resolve(edit, known_tools(), before)
    taken_back = [
        _Move(move.name, "deferred" if not move.place and move.name in wider else None) for move in moves
    ]
    layers[position] = after = replace(
        layer,
        deferred=_moved(layer.deferred, "deferred", moves),
        kept=_moved(layer.kept, "kept", moves),
        removed=_moved(layer.removed, "deferred", taken_back),
    )
    real = locate.real(layer.path)
    change, notes = Change(real.parent), _notes(moves, before)
    if after != layer:
        change.write(real.name, after.as_text(), was=layer.text)
        notes.append(f"The {scope} lists, in {layer.path}, apply to new conversations and after /clear.")
        notes.append(_ON_RESUME)
    combined = Combined.of(layers)
    lists = {"deferred": combined.entries_in("deferred"), "kept": combined.entries_in("kept")}
    warnings = _warnings(edit, moves, layers) + _overrides(moves, before, layers, ["--scope", scope])
    return Plan(change, notes, warnings, data=lists | {"scope": scope, "file": str(layer.path)})


def _resolve(edit: ListEdit, known: frozenset[str], listed: Collection[str]) -> list[_Move]:
    """Turn what the user typed into moves, with each entry in its proper spelling."""

    def entry_for(typed: str, place: Place | None) -> str:
        if not place:
            return _name_to_remove(standard_form(typed), known, listed)
        entry = resolve_entry(typed, known, listed, edit.force)
        return edit.own_names().spelling_of(entry) if edit.own_names and _is_users_own(entry) else entry

    wanted: dict[Place | None, Sequence[str]] = {"deferred": edit.defer, "kept": edit.keep, None: edit.remove}
    moves = [
        _Move(entry_for(entry, place), place)
        for place in wanted
        for typed in wanted[place]
        for entry in expanded(typed)
    ]
    return list(dict.fromkeys(moves))


def _is_users_own(entry: str) -> bool:
    """Whether `entry` names particular MCP tools, skills or agents, which differ between users."""
    return (
        (is_mcp_tool(entry) or is_extended(entry)) and not entry.endswith("(*)") and entry not in HOOK_ENTRIES
    )


def _warnings(edit: ListEdit, moves: list[_Move], layers: list[Layer]) -> list[str]:
    warnings = [f"{layer.fault} It is ignored." for layer in layers if layer.fault]
    for name, place in moves:
        if place == "deferred" and name in names.EVERYDAY_TOOLS:
            warnings.append(
                f"Claude uses {name} in most conversations, and each now spends an extra round trip to load it."
            )
        if place == "deferred" and name in _HOOKS_LEFT_ALONE:
            warnings.append(
                f"{name} has no effect: only repeats of {', '.join(sorted(REPEATING_EVENTS))} are dropped."
            )
    for typed in [*edit.defer, *edit.keep]:
        entries = [standard_form(entry) for entry in expanded(typed)]
        if edit.own_names and _is_users_own(entries[0]):
            own = edit.own_names()
            doubts = [doubt for entry in entries if (doubt := own.doubt_about(own.spelling_of(entry)))]
            # A plugin need not have both skills and agents.
            if len(doubts) == len(entries):
                warnings.append(doubts[0])
    return warnings


def _overrides(moves: list[_Move], before: Combined, layers: list[Layer], edited: list[str]) -> list[str]:
    """Warnings for the moves that something else overrides, each with the command that would work.

    `edited` are the options that choose the list that was edited.
    """
    combined = Combined.of(layers)
    blocked: dict[tuple[str, ...], list[str]] = {}
    for name, place in moves:
        result = combined.place_of(name)
        was = before[name].place if name in before else None
        is_exception_undone = not place and name not in combined and was not in (None, result)
        if result == place or is_exception_undone:
            continue
        pattern = deciding_entry(combined.keys() - {name}, name)
        if not place and pattern and combined[pattern].place == result:
            # No removal takes a name out of a pattern; the other list does.
            place = "kept" if result == "deferred" else "deferred"
        layer = narrowest_with({name}, layers)
        options = ["--scope", layer.scope] if layer and layer.scope != OWN_SCOPE else edited
        deciding = deciding_entry(combined, name)
        source = combined[deciding].layer if deciding else layer
        assert source
        by_pattern = f"{deciding} in " if deciding not in (None, name) else ""
        cause = f"{result or 'unlisted'} all the same, by {by_pattern}{source.path}"
        blocked.setdefault((cause, _COMMANDS[place], *options), []).append(name)
    warnings = []
    for (cause, command, *options), entries in blocked.items():
        fix = HOST.command_line(["dtm", command, *entries, *options])
        warnings.append(f"{', '.join(entries)} {'are' if entries[1:] else 'is'} {cause}. Run `{fix}`.")
    return warnings


def _moved(tools: list[str], place: Place, moves: list[_Move]) -> list[str]:
    """The list for `place`, which now holds `tools`, after `moves`."""
    # A hand-typed name in the wrong case does nothing, so the proper spelling replaces it.
    moved = {move.name.lower() for move in moves}
    arriving = [move.name for move in moves if move.place == place]
    staying = [name for name in tools if name in arriving or name.lower() not in moved]
    return list(dict.fromkeys(staying + arriving))


def _name_to_remove(typed: str, known: frozenset[str], listed: Collection[str]) -> str:
    """The proper spelling of an entry to remove. Raises DtmError if it looks like a typo of a listed one."""
    name = proper_spelling(typed, listed) or proper_spelling(typed, known)
    meant = None if name or typed.startswith("mcp__") or is_extended(typed) else near_miss(typed, listed)
    if meant:
        raise DtmError(f"{typed} is not in the lists.", f"Did you mean {meant}?")
    return name or typed


def _notes(moves: list[_Move], before: Combined) -> list[str]:
    """A sentence for each move that changes something. Several that change nothing share one."""
    idle = [
        move for move in moves if move.place == (before[move.name].place if move.name in before else None)
    ]
    if len(idle) < 2:
        return [_describe(move, before) for move in moves]
    state = "already listed" if idle[0].place else "not listed"
    changes = [_describe(move, before) for move in moves if move not in idle]
    return [
        *changes,
        f"{len(idle)} others were {state}." if changes else f"Nothing changed: all {len(idle)} were {state}.",
    ]


def _describe(move: _Move, before: Combined) -> str:
    """The sentence that tells the user what `move` did."""
    was = before[move.name].place if move.name in before else None
    anyway = " Claude Code defers it anyway." if move.name in names.DEFERRED_BY_CLAUDE_CODE else ""
    if move.place is None:
        return (
            f"Removed {move.name} from the {was} list." if was else f"{move.name} is not listed."
        ) + anyway
    if move.place == was:
        return f"{move.name} is already in the {was} list."
    if move.name in HOOK_ENTRIES:
        return f"{'Dropping' if move.place == 'deferred' else 'Keeping'} the repeated output of {move.name}."
    return f"Deferred {move.name}.{anyway}" if move.place == "deferred" else f"Keeping {move.name} loaded."
