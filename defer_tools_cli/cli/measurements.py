"""Showing what `measure` found."""

from defer_tools_cli.cli import output
from defer_tools_cli.cli.output import Styled, Text, say
from defer_tools_cli.context.measure import BYTES_PER_TOKEN, Saving
from defer_tools_cli.context.plugin_cost import Costs

_ESTIMATE = f"Bytes are exact; tokens are estimates, at {BYTES_PER_TOKEN} bytes each."
_CUT = "The skill listing overflows, so Claude Code cuts descriptions short"


def show_saving(saving: Saving) -> None:
    say(Styled(f"Claude Code {saving.claude_code}, {saving.after.model}", "dim"))
    largest = max(tool.bytes for tool in saving.tools)
    places = {
        ("loaded", "loaded"): Styled("loaded", "yellow"),
        ("loaded", "deferred"): Styled("deferred by the mod", "green"),
        ("deferred", "loaded"): Styled("kept by the mod", "cyan"),
        ("deferred", "deferred"): Styled("deferred anyway", "dim"),
    }
    rows: list[list[Text]] = [
        [tool.name, f"{tool.bytes:,}", place, Styled(output.bar(tool.bytes, largest), place.style)]
        for key, place in places.items()
        for tool in saving.tools
        if (tool.before, tool.after) == key
    ]
    output.table(["Tool", "Bytes", "Placement", ""], rows, numbers=[1])
    say()
    say(Styled(str(saving), "bold"))
    say(f"Whole first request: {saving.before.size:,} -> {saving.after.size:,} bytes.")
    say(Styled(_ESTIMATE, "dim"))
    say(Styled("A signed-in, interactive conversation can have more tools than this probe sees.", "dim"))


def show_costs(costs: Costs) -> None:
    say(Styled(f"Claude Code {costs.claude_code}, {costs.after.model}", "dim"))
    largest = max((cost.bytes or 0 for cost in costs.plugins), default=0)
    local = [cost for cost in costs.plugins if not cost.is_remote]
    rows: list[list[Text]] = [
        [
            cost.name,
            "unknown" if cost.bytes is None else f"{cost.bytes:,}",
            Styled(output.bar(cost.bytes or 0, largest, 12), "yellow"),
            Styled(f"unknown: {', '.join(cost.unknown)}" if cost.unknown else "", "dim"),
        ]
        for cost in local
    ]
    output.table(
        ["Plugin", "Bytes", "", "Not counted" if any(cost.unknown for cost in local) else ""],
        rows,
        numbers=[1],
    )
    say()
    tokens = int(costs.total / BYTES_PER_TOKEN)
    say(Styled(f"Total, loaded together: {costs.total:,} bytes (an estimated {tokens:,} tokens).", "bold"))
    say(Styled(_ESTIMATE, "dim"))
    if any(cost.unknown for cost in local):
        say("Code that did not run has an unknown cost; --run-code lets it run.")
    if remote := [cost.name for cost in costs.plugins if cost.is_remote]:
        which = ", ".join(remote) if len(remote) < 6 else f"{len(remote)} plugins"
        say(f"Unknown, because stored elsewhere: {which}.")
    if cut := [cost.name for cost in local if cost.listing_cut]:
        output.warn(f"{_CUT}, with {', '.join(cut)} alone.")
    elif costs.after.cut_skill_listing:
        output.warn(f"{_CUT}, when all these are loaded.")
