"""Where this user's context goes in this project."""

from dataclasses import asdict, dataclass
from typing import Any

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.claude_code.probe import Probe
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.context.last_request import LastRequest, compare_with_last
from defer_tools_cli.context.meter import RequestMeter
from defer_tools_cli.context.parts import Part, total_of
from defer_tools_cli.context.replica import Variant
from defer_tools_cli.context.steps import SavingStep, saving_steps
from defer_tools_cli.deferral.scopes import read_layers
from defer_tools_cli.reporting import Progress, unreported


@dataclass(frozen=True)
class Breakdown:
    claude_code: str
    model: str
    parts: list[Part]
    steps: list[SavingStep]
    warnings: list[str]
    not_reproduced: list[str]
    last_request: LastRequest | None

    @property
    def request_bytes(self) -> int:
        return total_of(self.parts)

    def as_json(self) -> dict[str, Any]:
        return {"request_bytes": self.request_bytes} | asdict(self)


def break_down(probe: Probe, run_code: bool, progress: Progress = unreported) -> Breakdown:
    """Measure the user's first request by source, and try the steps that could shrink it."""
    meter = RequestMeter(probe, run_code)
    ((request, parts),) = meter.measure([Variant()])
    not_reproduced = meter.replica.not_reproduced()
    return Breakdown(
        probe.version,
        request.model,
        sorted(parts, key=lambda part: -part.bytes),
        saving_steps(meter, request, parts, progress),
        _warnings(meter, request, not_reproduced),
        not_reproduced,
        compare_with_last(
            settings.transcripts_folder(meter.setup.project), meter.setup, request.model, parts
        ),
    )


def _warnings(meter: RequestMeter, request: Request, not_reproduced: list[str]) -> list[str]:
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
    if settings.effective_value("disableAllHooks") is True:
        warnings.append(
            "disableAllHooks turns mods off here, so defer-tools saves nothing. `dtm doctor` finds the file."
        )
    if not_reproduced:
        warnings.append(f"Not reproduced, so your real request may differ: {'; '.join(not_reproduced)}.")
    return warnings
