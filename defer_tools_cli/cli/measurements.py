"""Showing what `measure` and `context` found."""

import os
from pathlib import Path

from defer_tools_cli.cli import output
from defer_tools_cli.cli.output import Styled, Text, say
from defer_tools_cli.context.breakdown import Breakdown, SavingStep
from defer_tools_cli.context.measure import Cost, Costs, Saving

_ESTIMATE = "Bytes are exact; tokens are estimates, at {:g} bytes each."
_TRUNCATED = "The skill listing overflows, so Claude Code truncates descriptions"


def show_saving(saving: Saving) -> None:
    """Print each tool's size and placement, and what the mod saves in total."""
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
    say(Styled(_ESTIMATE.format(saving.bytes_per_token), "dim"))
    say(
        Styled(
            "This is a bare Claude Code, with this copy's own lists. `dtm context` measures your set-up.",
            "dim",
        )
    )


def show_costs(costs: Costs, ran_code: bool) -> None:
    """Print how many bytes each plugin adds to the first request and, if its code ran, to later ones."""
    say(Styled(f"Claude Code {costs.claude_code}, {costs.after.model}", "dim"))
    largest = max((cost.bytes or 0 for cost in costs.plugins), default=0)
    local = [cost for cost in costs.plugins if not cost.is_remote]
    rows: list[list[Text]] = [
        [
            cost.name,
            _figure(cost.bytes),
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
    if ran_code:
        _show_recurring(local)
    how = "loaded together without the mod" if costs.leaves_out_mod else "loaded together"
    tokens = int(costs.total / costs.bytes_per_token)
    say(Styled(f"Total, {how}: {costs.total:,} bytes (an estimated {tokens:,} tokens).", "bold"))
    say(Styled(_ESTIMATE.format(costs.bytes_per_token), "dim"))
    if any(cost.unknown for cost in local):
        say("Code that did not run has an unknown cost; --run-code lets it run.")
    if remote := [cost.name for cost in costs.plugins if cost.is_remote]:
        which = ", ".join(remote) if len(remote) < 6 else f"{len(remote)} plugins"
        say(f"Unknown, because stored elsewhere: {which}.")
    if cut := [cost.name for cost in local if cost.listing_cut]:
        output.warn(f"{_TRUNCATED}, with {', '.join(cut)} alone.")
    elif costs.after.cut_skill_listing:
        output.warn(f"{_TRUNCATED}, when all these are loaded.")


def _show_recurring(costs: list[Cost]) -> None:
    rows: list[list[Text]] = [
        [cost.name, _figure(cost.per_prompt_bytes), _figure(cost.per_tool_call_bytes), ""]
        for cost in costs
        if (cost.per_prompt_bytes, cost.per_tool_call_bytes) != (0, 0)
    ]
    if rows:
        output.table(["Plugin", "With each prompt", "Most with a tool call", ""], rows, numbers=[1, 2])
    else:
        say("No plugin added anything to the plain prompts and tool calls that were tried.")
    for cost in costs:
        if cost.hooks_not_tried:
            say(Styled(f"Not tried in {cost.name}: {'; '.join(dict.fromkeys(cost.hooks_not_tried))}.", "dim"))
    say()


def _figure(size: int | None) -> str:
    return "unknown" if size is None else f"{size:,}"


def show_breakdown(breakdown: Breakdown) -> None:
    """Print the first request's size by source, and the steps that would save most."""
    is_probed = not breakdown.not_measured
    origin = f"Claude Code {breakdown.claude_code}" if is_probed else "From your last transcript"
    say(Styled(f"{origin}, {breakdown.model}, in {os.getcwd()}", "dim"))
    total, home = breakdown.request_bytes, str(Path.home())
    largest = max(part.bytes for part in breakdown.parts)
    rows: list[list[Text]] = [
        [
            Styled(part.kind, "dim"),
            part.name.replace(f"{os.getcwd()}{os.sep}", "").replace(home, "~"),
            "unknown"
            if part.basis == "unknown"
            else f"{part.bytes:,}{'*' if is_probed and part.basis == 'transcripts' else ''}",
            Styled(output.bar(part.bytes, largest), "yellow"),
        ]
        for part in breakdown.parts
    ]
    output.table(["Kind", "Source", "Bytes", ""], rows, numbers=[2])
    say()
    tokens = int(total / breakdown.bytes_per_token)
    say(Styled(f"First request: {total:,} bytes (an estimated {tokens:,} tokens).", "bold"))
    if is_probed and any(part.basis == "transcripts" for part in breakdown.parts):
        say(Styled("* From your last conversations here.", "dim"))
    if is_probed and any(part.basis != "measured" for part in breakdown.parts):
        say(
            Styled(
                "Servers and hooks start only with --run-code. What is unknown is not in the total.", "dim"
            )
        )
    if last := breakdown.last_request:
        say(f"Your last conversation here, on {last.sent_at[:10]}, began with {last.bytes:,} bytes.")
        if last.differences:
            say("Your set-up may have changed since. Beside the figure above:")
        for difference in last.differences:
            say(f"  {difference}")
    _show_steps(breakdown.steps)
    if hooked := breakdown.plugins_with_recurring_hooks:
        say()
        say(
            f"Hooks of {', '.join(hooked)} run with prompts or tool calls, and may add to every later request."
        )
        say("`dtm cost` shows what they cost over whole conversations.")
    for warning in breakdown.warnings:
        output.warn(warning)


def _show_steps(steps: list[SavingStep]) -> None:
    first = [step for step in steps if step.comes_first]
    heading = (
        "Then, what each step alone would save on top of that:"
        if first
        else "What each step alone would save:"
    )
    for title, group in {"First:": first, heading: steps[len(first) :]}.items():
        if group:
            say()
            say(Styled(title, "bold"))
        for step in group:
            advice = step.command.removeprefix("# ").replace(f"{os.getcwd()}{os.sep}", "")
            text = advice if step.command.startswith("#") else step.command
            say(Styled(f"{step.saved_bytes:>8,}  ", "green"), text)
