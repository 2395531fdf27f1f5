"""Where this user's context goes in this project, and the steps that would save most."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.claude_code.probe import Probe
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.context.parts import Part, divide
from defer_tools_cli.context.recent import read_recent
from defer_tools_cli.context.replica import Replica, Variant
from defer_tools_cli.deferral.entries import is_mcp_tool
from defer_tools_cli.deferral.known import PRESETS, remember_tools
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.deferral.releases import reads_scopes, update_command
from defer_tools_cli.deferral.scopes import read_layers
from defer_tools_cli.reporting.progress import Progress, unreported
from defer_tools_cli.system.host import HOST

_MOST_STEPS, _MOST_TRIED = 5, 3
_LEAST_SAVING = 300


@dataclass(frozen=True)
class SavingStep:
    """A command to suggest, and the bytes that it alone would save."""

    command: str
    saved_bytes: int


@dataclass(frozen=True)
class Breakdown:
    claude_code: str
    model: str
    parts: list[Part]
    steps: list[SavingStep]
    warnings: list[str]

    @property
    def request_bytes(self) -> int:
        return total_of(self.parts)

    def as_json(self) -> dict[str, Any]:
        return {"request_bytes": self.request_bytes} | asdict(self)


class RequestMeter:
    """Measures the user's first request as it is, or with a change. Transcripts fill in for code that may not run."""

    def __init__(self, probe: Probe, run_code: bool) -> None:
        self.setup = OwnSetup()
        self.replica = Replica(probe, self.setup, run_code)
        self._recent = read_recent([settings.transcripts_folder(self.setup.project)])

    def measure(
        self, variants: Sequence[Variant], progress: Progress = unreported
    ) -> list[tuple[Request, list[Part]]]:
        """The first request of each variant, with its parts."""
        runs = [partial(self.replica.first_request, variant) for variant in variants]
        requests = self.replica.probe.side_by_side(runs, progress)
        remember_tools(filter(is_mcp_tool, [*requests[0].loaded, *requests[0].announced]))
        return [
            (request, divide(request, self.setup) + self._not_run(request, variant))
            for request, variant in zip(requests, variants, strict=True)
        ]

    def loaded_servers(self, request: Request) -> Counter[str]:
        """The bytes of each server's loaded tools, by their prefix."""
        sizes: Counter[str] = Counter()
        schemas = request.loaded if self.replica.run_code else self._recent.schemas
        for tool, size in schemas.items():
            prefix = next((prefix for prefix in self.setup.servers if tool.startswith(prefix)), None)
            if prefix and self.replica.lists.place_of(tool) != "deferred":
                sizes[prefix] += size
        return sizes

    def _not_run(self, request: Request, variant: Variant) -> list[Part]:
        """The parts that `request` lacks because their MCP servers or hooks did not run or answer.

        Their sizes come from transcripts, or are unknown.
        """
        if self.replica.run_code:
            present = [*request.loaded, *request.announced]
            silent = (
                name
                for prefix, name in self.setup.servers.items()
                if not any(tool.startswith(prefix) for tool in present)
            )
            return [Part("mcp", name, 0, "unknown") for name in silent]
        lists, recent, parts = self.replica.lists_with(variant), self._recent, []
        can_defer = names.TOOL_SEARCH in request.loaded
        for prefix, name in self.setup.servers.items():
            if variant.without and name.startswith(f"plugin:{variant.without.partition('@')[0]}:"):
                continue
            tools = [tool for tool in recent.tools if tool.startswith(prefix)]
            loaded = {
                tool
                for tool in tools
                if tool in recent.schemas and not (can_defer and lists.place_of(tool) == "deferred")
            }
            # Two more for a comma and a space, or for an escaped line end.
            size = sum((recent.schemas[tool] if tool in loaded else len(tool)) + 2 for tool in tools)
            parts.append(Part("mcp", name, size, "transcripts" if tools else "unknown"))
        if self.setup.has_hooks:
            parts.append(
                Part(
                    "hooks",
                    "hooks' output",
                    recent.hook_bytes or 0,
                    "unknown" if recent.hook_bytes is None else "transcripts",
                )
            )
        return parts


def total_of(parts: list[Part]) -> int:
    return sum(part.bytes for part in parts)


def break_down(probe: Probe, run_code: bool, progress: Progress = unreported) -> Breakdown:
    """Measure the user's first request by source, and try the steps that could shrink it."""
    meter = RequestMeter(probe, run_code)
    ((request, parts),) = meter.measure([Variant()])
    candidates = _candidates(meter, request, parts)
    trials = meter.measure(list(candidates.values()), progress) if candidates else []
    steps = [
        SavingStep(command, total_of(parts) - total_of(after))
        for command, (_, after) in zip(candidates, trials, strict=True)
    ]
    steps = sorted(
        (step for step in steps if step.saved_bytes >= _LEAST_SAVING), key=lambda step: -step.saved_bytes
    )
    warnings = [f"{layer.fault} It is ignored." for layer in read_layers() if layer.fault]
    warnings += [
        f"{file.path} {file.fault}. None of it applies." for file in settings.settings_files() if file.fault
    ]
    if request.cut_skill_listing and meter.replica.lists.place_of("Skill()") != "deferred":
        warnings.append(
            "The skill listing is at its cap: Claude sees many skills by name alone, and removing some saves little."
        )
    if names.TOOL_SEARCH not in request.loaded:
        warnings.append("ToolSearch is off, so no tool is deferred. `dtm doctor` finds the cause.")
    hooks_off = [
        file.values["disableAllHooks"]
        for file in settings.settings_files()
        if "disableAllHooks" in file.values
    ]
    if hooks_off[-1:] == [True]:
        warnings.append(
            "disableAllHooks turns mods off here, so defer-tools saves nothing. `dtm doctor` finds the file."
        )
    return Breakdown(
        probe.version,
        request.model,
        sorted(parts, key=lambda part: -part.bytes),
        steps[:_MOST_STEPS],
        warnings,
    )


def _candidates(meter: RequestMeter, request: Request, parts: list[Part]) -> dict[str, Variant]:
    """The changes that are worth measuring, by the command that makes each."""
    in_use, lists = meter.replica.in_use, meter.replica.lists
    first = "" if in_use else "dtm install && "
    if in_use and not reads_scopes(in_use.mod):
        folder = in_use.installed.marketplace
        first = f"{update_command(folder, in_use.mod.plugin.name).strip('`')} && " if folder else ""
    edits = {f"--preset {name}": PRESETS[name] for name in ("max", "lean")}
    patterns = [
        "Skill(*)",
        "Agent(*)",
        *(f"{prefix}*" for prefix, _ in meter.loaded_servers(request).most_common(_MOST_TRIED)),
    ]
    edits |= {HOST.quote(pattern): (pattern,) for pattern in patterns}
    candidates = {
        f"{first}dtm add-tool --scope user {arguments}": Variant(defer=entries)
        for arguments, entries in edits.items()
        if not set(entries) <= set(lists) and (first or (in_use and reads_scopes(in_use.mod)))
    }
    by_plugin = Counter(
        {
            installed: total_of([part for part in parts if _is_of(part, plugin.declared("name"))])
            for installed, plugin in meter.setup.plugins.items()
            if installed.name != MOD_NAME and installed.scope != "managed"
        }
    )
    for installed, size in by_plugin.most_common(_MOST_TRIED):
        if size >= _LEAST_SAVING:
            # In this project alone, and without touching a shared file.
            candidates[as_typed(["disable", installed.id, "--scope", "local"])] = Variant(
                without=installed.id
            )
    return candidates


def _is_of(part: Part, plugin: str) -> bool:
    """Whether `part` comes from the plugin called `plugin`."""
    return (
        part.name == plugin
        if part.kind in ("skills", "agents")
        else part.name.startswith(f"plugin:{plugin}:")
    )
