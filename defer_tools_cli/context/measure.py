"""What the mod saves, from the requests that Claude Code really sends."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.probe import Probe
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.deferral.known import remember_tools
from defer_tools_cli.deferral.mod import Mod
from defer_tools_cli.deferral.releases import runs_only_bundled_code
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Files

# Claude's tokenizer is not public. /context counts about this many bytes of schema to a token.
BYTES_PER_TOKEN = 4
Placement = Literal["loaded", "deferred"]


@dataclass(frozen=True)
class Tool:
    """A tool's schema size, and whether it is loaded or deferred without the mod and with it."""

    name: str
    bytes: int
    before: Placement
    after: Placement


@dataclass(frozen=True)
class BeforeAndAfter:
    """The first request before and after something was added. `claude_code` is the version that sent it."""

    claude_code: str
    before: Request
    after: Request

    def as_json(self) -> dict[str, Any]:
        return {
            "claude_code": self.claude_code,
            "model": self.after.model,
            "before": self.before.totals(),
            "after": self.after.totals(),
        }


@dataclass(frozen=True)
class Saving(BeforeAndAfter):
    """The first request without the mod and with it, and what became of each tool."""

    tools: list[Tool]

    @property
    def saved(self) -> int:
        return self.before.tool_bytes - self.after.tool_bytes

    def __str__(self) -> str:
        before, after = self.before.tool_bytes, self.after.tool_bytes
        change = f"{abs(self.saved) / before:.0%} {'less' if self.saved >= 0 else 'more'}"
        tokens = abs(self.saved) // BYTES_PER_TOKEN
        return f"Loaded schemas: {before:,} -> {after:,} bytes, {change} (an estimated {tokens:,} tokens)."

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {
            "saved_bytes": self.saved,
            "estimated_tokens_saved": self.saved // BYTES_PER_TOKEN,
            "tools": [vars(tool) for tool in self.tools],
        }


class EditedModError(DtmError):
    """The mod's code differs from dtm's own, so running it needs --run-code."""


def measure_saving(probe: Probe, mod: Mod, run_code: bool = False) -> Saving:
    """Measure what `mod`, with its own lists, saves in a Claude Code that has nothing else."""
    before, after, everything = probe.side_by_side(
        [
            partial(probe.first_request, run_code=True),
            partial(request_with_mod, probe, mod, run_code),
            partial(probe.first_request, variables={"ENABLE_TOOL_SEARCH": "false"}),
        ]
    )
    if names.TOOL_SEARCH not in before.loaded:
        raise probe.failure(
            f"ToolSearch is off for {before.model}, so no tool can be deferred.", "Try another --model."
        )
    if stuck := [name for name in mod.lists.deferred if name in after.loaded and name != names.TOOL_SEARCH]:
        raise probe.failure(
            f"The mod loaded, but did not defer {', '.join(stuck)}.",
            "`dtm update defer-tools --force` restores it.",
        )
    sizes = everything.loaded | after.loaded | before.loaded
    present = [*before.loaded, *before.announced, *after.loaded]
    remember_tools([*sizes, *present])
    tools = [
        Tool(name, sizes.get(name, 0), _placement(name, before), _placement(name, after))
        for name in dict.fromkeys(present)
    ]
    return Saving(probe.version, before, after, sorted(tools, key=lambda tool: -tool.bytes))


def request_with_mod(probe: Probe, mod: Mod, run_code: bool) -> Request:
    """The first request of a Claude Code that has nothing but `mod`. Raises DtmError if that does not load."""
    request = probe.first_request([_files_to_run(mod, run_code)], run_code=True)
    if failure := request.mod_failure(mod.plugin.declared("name")):
        raise probe.failure(f"Claude Code did not load the mod: {failure}", "Run `dtm validate`.")
    return request


def _placement(name: str, request: Request) -> Placement:
    return "loaded" if name in request.loaded else "deferred"


def _files_to_run(mod: Mod, run_code: bool) -> Files:
    """The mod's files. Raises EditedModError if its code was edited and `run_code` is off."""
    if not run_code and not runs_only_bundled_code(mod):
        raise EditedModError(
            f"{mod.plugin.name} differs from the bundled mod in more than its lists, so dtm did not run it.",
            f"Allow that with --run-code, or restore it with `dtm update {mod.plugin.name} --force`.",
        )
    return list_contents(mod.plugin.tree, mod.plugin.local_folder()).read()
