"""From a user's history to changes in the lists."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.probe import Probe, RedirectedError
from defer_tools_cli.context.measure import MeasuredTool, measure_saving
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.context.setup_probe import SetupProbe, Variant
from defer_tools_cli.context.transcripts import ToolUsage
from defer_tools_cli.deferral.edit import ListEdit
from defer_tools_cli.deferral.entries import is_mcp_tool, is_tool_name, server_of
from defer_tools_cli.deferral.known import PRESETS
from defer_tools_cli.deferral.mod import Mod
from defer_tools_cli.deferral.scopes import Combined, own_layer

FEWEST_CONVERSATIONS = 10
RESTORE_ABOVE = 0.5
KEEP_FROM = 0.9
_NEVER_DEFERRED = names.EVERYDAY_TOOLS | {names.TOOL_SEARCH, "Skill"}

Action = Literal["defer", "restore", "keep"]
ACTIONS: tuple[Action, ...] = ("defer", "restore", "keep")


@dataclass(frozen=True)
class Proposal:
    """One proposed change to the lists, with the usage behind it.

    `tool` is an entry for the lists. `bytes` is None where neither the probe nor the transcripts show them.
    """

    action: Action
    tool: str
    conversations: int
    calls: int
    bytes: int | None

    @classmethod
    def of(cls, action: Action, tool: str, usage: ToolUsage, size: int | None = None) -> "Proposal":
        return cls(action, tool, conversations=usage.used_in[tool], calls=usage.calls[tool], bytes=size)


@dataclass(frozen=True)
class Tuning:
    """The proposals that come from a user's history.

    `probe` is None if there are too few conversations, or if `not_measured` says why none is allowed.
    `request_bytes` is the size of the user's own first request, before and after.
    """

    usage: ToolUsage
    proposals: list[Proposal]
    probe: Probe | None
    request_bytes: tuple[int, int] | None = None
    not_measured: str | None = None

    def tools(self, action: Action) -> list[str]:
        return [proposal.tool for proposal in self.proposals if proposal.action == action]

    @property
    def edit(self) -> ListEdit:
        return ListEdit(self.tools("defer"), self.tools("keep"), self.tools("restore"), force=True)

    def as_json(self) -> dict[str, Any]:
        before, after = self.request_bytes or (0, 0)
        return {
            "conversations": self.usage.conversations,
            **{str(action): self.tools(action) for action in ACTIONS},
            "enough_evidence": self.usage.conversations >= FEWEST_CONVERSATIONS,
            "not_measured": self.not_measured,
            "proposals": [vars(proposal) for proposal in self.proposals],
            "skipped": self.usage.skipped,
            "saved_bytes": None if self.not_measured else before - after,
        }


def tune(mod: Mod, usage: ToolUsage, threshold: float, model: str | None, run_code: bool) -> Tuning:
    """Propose changes to the lists from `usage`.

    `threshold` is the share of conversations below which something is deferred.
    """
    if usage.conversations < FEWEST_CONVERSATIONS:
        return Tuning(usage, [], None)
    setup = OwnSetup()
    lists = Combined.of([own_layer(mod), *setup.layers])
    try:
        probe = Probe.prepare(model, run_code, needs=["sideloading"])
        proposals = _propose(usage, measure_saving(probe, mod, run_code).tools, lists, threshold)
    except RedirectedError as refusal:
        return Tuning(usage, _propose(usage, [], lists, threshold), None, not_measured=refusal.cause)
    tuning = Tuning(usage, proposals, probe)
    return _with_savings(tuning, SetupProbe(probe, setup, run_code), lists) if proposals else tuning


def _propose(
    usage: ToolUsage, measured: list[MeasuredTool], lists: Combined, threshold: float
) -> list[Proposal]:
    for_tools = _for_tools(usage, measured, lists, threshold)
    return _by_server(for_tools, usage) + _for_skills_and_agents(usage, lists, threshold)


def _with_savings(tuning: Tuning, setup_probe: SetupProbe, lists: Combined) -> Tuning:
    """`tuning` with the bytes that it saves, measured in the user's own set-up and starting from `lists`."""

    def variant(proposals: list[Proposal]) -> Variant:
        edit = replace(tuning, proposals=proposals).edit
        moved = {*edit.defer, *edit.keep, *edit.remove}
        staying = Combined({entry: listed for entry, listed in lists.items() if entry not in moved})
        return Variant(
            defer=(*staying.entries_in("deferred"), *edit.defer),
            keep=(*staying.entries_in("kept"), *edit.keep),
            # The probe starts from the lists of the copy in use, which may be another.
            remove=(*setup_probe.lists, *PRESETS["default"], *edit.remove),
        )

    patterns = [proposal for proposal in tuning.proposals if proposal.tool.endswith("(*)")]
    variants = [variant([]), variant(tuning.proposals), *(variant([proposal]) for proposal in patterns)]
    before, after, *alone = setup_probe.sizes(variants)
    saved = {proposal: before - size for proposal, size in zip(patterns, alone, strict=True)}
    proposals = [
        replace(proposal, bytes=saved.get(proposal, proposal.bytes)) for proposal in tuning.proposals
    ]
    proposals.sort(key=lambda proposal: (ACTIONS.index(proposal.action), -(proposal.bytes or 0)))
    return replace(tuning, proposals=proposals, request_bytes=(before, after))


def _for_skills_and_agents(usage: ToolUsage, lists: Combined, threshold: float) -> list[Proposal]:
    """Propose to defer all skills and agents, as most are never used, and to keep those in regular use."""
    proposals = []
    for tool in ("Skill", "Agent"):
        pattern, is_new = f"{tool}(*)", f"{tool}(*)" not in lists and threshold > 0
        if is_new:
            proposals.append(replace(Proposal.of("defer", tool, usage), tool=pattern))
        for name in sorted(
            entry for entry in {*usage.used_in, *lists} if entry.startswith(f"{tool}(") and "*" not in entry
        ):
            share, place = usage.share(name), lists.place_of(name)
            action: Action | None = None
            if place == "kept" and name in lists and share < threshold:
                action = "defer"
            elif share >= threshold and (
                (is_new and not place) or (place == "deferred" and share > RESTORE_ABOVE)
            ):
                action = "keep"
            if action:
                proposals.append(Proposal.of(action, name, usage))
    return proposals


def _by_server(proposals: list[Proposal], usage: ToolUsage) -> list[Proposal]:
    """`proposals` with one pattern for each MCP server whose tools are all to be deferred.

    The pattern also covers the tools that the server gains later.
    """
    deferring = {proposal.tool: proposal for proposal in proposals if proposal.action == "defer"}
    for server in sorted(filter(None, set(map(server_of, deferring)))):
        tools = {name for name in (*usage.loaded, *usage.used_in, *deferring) if server_of(name) == server}
        if tools <= usage.loaded.keys() & deferring.keys():
            parts = [deferring[name] for name in tools]
            whole = Proposal(
                action="defer",
                tool=f"mcp__{server}__*",
                conversations=max(part.conversations for part in parts),
                calls=sum(part.calls for part in parts),
                bytes=sum(part.bytes or 0 for part in parts),
            )
            proposals = [*(proposal for proposal in proposals if proposal.tool not in tools), whole]
    return proposals


def _for_tools(
    usage: ToolUsage, measured: list[MeasuredTool], lists: Combined, threshold: float
) -> list[Proposal]:
    """The proposals for single tools, built-in or MCP."""
    tools = {tool.name: tool for tool in measured}
    # Real conversations have tools that the probe lacks.
    for name in filter(is_tool_name, (*usage.loaded, *usage.used_in, *lists.entries_in("kept"))):
        is_deferred = name in names.DEFERRED_BY_CLAUDE_CODE or (
            is_mcp_tool(name) and name not in usage.loaded
        )
        tools.setdefault(
            name,
            MeasuredTool(name, usage.loaded.get(name, 0), "deferred" if is_deferred else "loaded", "loaded"),
        )
    return [
        Proposal.of(action, name, usage, tool.bytes or None)
        for name, tool in tools.items()
        if not name.endswith("__SkillSearch") and (action := _action(tool, usage, lists, threshold))
    ]


def _action(tool: MeasuredTool, usage: ToolUsage, lists: Combined, threshold: float) -> Action | None:
    """What to do with `tool`, given how often it is used. None to leave it as it is."""
    share, place = usage.share(tool.name), lists.place_of(tool.name)
    if place == "kept" or (not place and tool.before == "loaded"):
        is_present = tool.bytes or place
        return "defer" if share < threshold and is_present and tool.name not in _NEVER_DEFERRED else None
    # A high threshold would otherwise move a tool back and forth.
    if share < threshold and tool.name not in _NEVER_DEFERRED:
        return None
    if tool.before == "loaded":
        # Only an entry of its own can be taken out again.
        return None if share <= RESTORE_ABOVE else "restore" if tool.name in lists else "keep"
    return "keep" if share >= KEEP_FROM else None
