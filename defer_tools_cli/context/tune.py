"""From a user's history to changes in the lists."""

from dataclasses import dataclass
from typing import Any, Literal

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.probe import Probe
from defer_tools_cli.claude_code.settings import config_folder
from defer_tools_cli.context.measure import Saving, Tool, measure_saving
from defer_tools_cli.context.transcripts import Usage, read_usage
from defer_tools_cli.deferral.edit import move_tools
from defer_tools_cli.deferral.known import is_mcp_tool, is_tool_name
from defer_tools_cli.deferral.mod import Mod, ToolLists
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting.progress import Progress

FEWEST_CONVERSATIONS = 10
RESTORE_ABOVE = 0.5
KEEP_FROM = 0.9
_NEVER_DEFERRED = names.EVERYDAY_TOOLS | {names.TOOL_SEARCH, "Skill"}

Action = Literal["defer", "restore", "keep"]
ACTIONS: tuple[Action, ...] = ("defer", "restore", "keep")


@dataclass(frozen=True)
class Proposal:
    """`bytes` is None for a tool whose schema neither the probe nor the transcripts show."""

    action: Action
    tool: str
    conversations: int
    calls: int
    bytes: int | None


@dataclass(frozen=True)
class Tuning:
    """`probe` is None when the evidence is too thin."""

    usage: Usage
    proposals: list[Proposal]
    probe: Probe | None

    def tools(self, action: Action) -> list[str]:
        return [each.tool for each in self.proposals if each.action == action]

    def plan(self, marketplace: Marketplace) -> Plan:
        return move_tools(
            marketplace, self.tools("defer"), self.tools("keep"), self.tools("restore"), force=True
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "conversations": self.usage.conversations,
            **{str(action): self.tools(action) for action in ACTIONS},
            "enough_evidence": self.probe is not None,
            "proposals": [vars(each) for each in self.proposals],
            "skipped": self.usage.skipped,
        }


def tune(
    mod: Mod, days: int, threshold: float, model: str | None, run_code: bool, progress: Progress
) -> Tuning:
    usage = read_usage(config_folder() / "projects", days, progress)
    if usage.conversations < FEWEST_CONVERSATIONS:
        return Tuning(usage, [], None)
    probe = Probe.prepare(model)
    return Tuning(usage, _propose(usage, measure_saving(probe, mod, run_code), mod.lists, threshold), probe)


def _propose(usage: Usage, saving: Saving, lists: ToolLists, threshold: float) -> list[Proposal]:
    """`threshold` is the share of conversations below which a loaded tool is deferred."""
    tools = {tool.name: tool for tool in saving.tools}
    # Real conversations have tools that the probe lacks.
    for name in filter(is_tool_name, (*usage.loaded, *usage.used_in, *lists.kept)):
        tools.setdefault(name, _unprobed(name, usage, lists))
    proposals = [
        Proposal(action, name, usage.used_in[name], usage.calls[name], tool.bytes or None)
        for name, tool in tools.items()
        if (action := _action(tool, usage, lists, threshold))
    ]
    return sorted(proposals, key=lambda each: (ACTIONS.index(each.action), -(each.bytes or 0)))


def _unprobed(name: str, usage: Usage, lists: ToolLists) -> Tool:
    by_claude_code = name in names.DEFERRED_BY_CLAUDE_CODE or (is_mcp_tool(name) and name not in usage.loaded)
    is_deferred = name in lists.deferred or (by_claude_code and name not in lists.kept)
    return Tool(
        name,
        usage.loaded.get(name, 0),
        "deferred" if by_claude_code else "loaded",
        "deferred" if is_deferred else "loaded",
    )


def _action(tool: Tool, usage: Usage, lists: ToolLists, threshold: float) -> Action | None:
    share = usage.share(tool.name)
    if tool.after == "loaded":
        is_present = tool.bytes or tool.name in lists.kept
        return "defer" if share < threshold and is_present and tool.name not in _NEVER_DEFERRED else None
    # A high threshold would otherwise move a tool back and forth.
    if share < threshold and tool.name not in _NEVER_DEFERRED:
        return None
    if tool.before == "loaded":
        return "restore" if share > RESTORE_ABOVE else None
    return "keep" if share >= KEEP_FROM else None
