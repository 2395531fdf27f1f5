"""Where this user's context goes in this project, and the steps that would shrink it."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.claude_code.guard import why_forbidden
from defer_tools_cli.claude_code.probe import Probe, RedirectedError
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.context.measure import own_bytes_per_token
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.context.parts import OTHER_HOOKS, Part, divide, total_of
from defer_tools_cli.context.recurring import recurring_hooks
from defer_tools_cli.context.setup_probe import SetupProbe, Variant
from defer_tools_cli.context.transcripts import latest_first_request
from defer_tools_cli.deferral.known import PRESETS
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.deferral.releases import old_copy_warning
from defer_tools_cli.reporting import Progress, unreported
from defer_tools_cli.system.host import HOST

# Transcripts give a request to within 1%.
_LARGE_DIFFERENCE, _WORTH_NAMING = 0.03, 300
_WHY_IT_DIFFERS = {
    "tools": "built-in tools (an interactive or signed-in conversation has more)",
    "system": "the system prompt",
    "hooks": "hooks' output",
    "other": "the prompt and its framing",
}
# Each one that is tried takes a run of Claude Code.
_MOST_TRIED, _MOST_MEMORY_FILES = 3, 8
_LEAST_SAVING, _LARGE_PART = 300, 2000
_NEEDS_OF_MOD = ("sideloading", "mod")
_MEMORY_NAMES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")


@dataclass(frozen=True)
class LastRequest:
    """When it was sent, its size and, if that is far from the measured one, where they differ."""

    sent_at: str
    bytes: int
    differences: list[str]


@dataclass(frozen=True)
class SavingStep:
    """A shell command, or advice as a comment, and the bytes that it saves.

    A step that `comes_first` sets up the mod. Each other saving is that step's alone, on top of it.
    """

    command: str
    saved_bytes: int
    comes_first: bool = False


@dataclass(frozen=True)
class Breakdown:
    """If `not_measured` says why no probe ran, the parts are those of `last_request`."""

    claude_code: str | None
    model: str
    parts: list[Part]
    steps: list[SavingStep]
    warnings: list[str]
    not_reproduced: list[str]
    last_request: LastRequest | None
    bytes_per_token: float
    plugins_with_recurring_hooks: list[str]
    not_measured: str | None = None

    @property
    def request_bytes(self) -> int:
        return total_of(self.parts)

    def as_json(self) -> dict[str, Any]:
        return {"request_bytes": self.request_bytes} | asdict(self)


def break_down(model: str | None, run_code: bool, progress: Progress = unreported) -> Breakdown:
    """The user's first request by source: from a probe or, where none is allowed, from the last transcript."""
    setup = OwnSetup()
    try:
        return _measured(SetupProbe(Probe.prepare(model, run_code), setup, run_code), progress)
    except RedirectedError as refusal:
        return _from_last_transcript(setup, refusal)


def _from_last_transcript(setup: OwnSetup, refusal: RedirectedError) -> Breakdown:
    latest = latest_first_request(setup.transcripts)
    if not latest:
        cause = f"{refusal.cause} This folder has no recent transcript to answer from."
        raise RedirectedError(cause, f"{refusal.next_step} Or talk to Claude here, and try again.")
    sent_at, request = latest
    parts = [replace(part, basis="transcripts") for part in divide(request, setup)]
    return Breakdown(
        claude_code=None,
        model=request.model,
        parts=sorted(parts, key=lambda part: -part.bytes),
        steps=[],
        warnings=[f"Not measured, and no saving was tried. {refusal.cause} {refusal.next_step}"],
        not_reproduced=[],
        last_request=LastRequest(sent_at, request.size, []),
        bytes_per_token=own_bytes_per_token(),
        plugins_with_recurring_hooks=_with_recurring_hooks(setup),
        not_measured=refusal.cause,
    )


def _with_recurring_hooks(setup: OwnSetup) -> list[str]:
    return [installed.name for installed, plugin in setup.plugins.items() if recurring_hooks(plugin)]


def _measured(setup_probe: SetupProbe, progress: Progress) -> Breakdown:
    """Measure the user's first request by source, and try the steps that could shrink it."""
    request, parts = setup_probe.measure(Variant())
    not_reproduced = setup_probe.not_reproduced()
    return Breakdown(
        claude_code=setup_probe.probe.version,
        model=request.model,
        parts=sorted(parts, key=lambda part: -part.bytes),
        steps=_saving_steps(setup_probe, request, parts, progress),
        warnings=_warnings(setup_probe, request, not_reproduced),
        not_reproduced=not_reproduced,
        last_request=_compare_with_last(setup_probe.setup, request.model, parts),
        bytes_per_token=own_bytes_per_token(),
        plugins_with_recurring_hooks=_with_recurring_hooks(setup_probe.setup),
    )


def _warnings(setup_probe: SetupProbe, request: Request, not_reproduced: list[str]) -> list[str]:
    setup = setup_probe.setup
    warnings = [f"{layer.fault} It is ignored." for layer in setup.layers if layer.fault]
    warnings += [
        f"{file.path} {file.fault}. None of it applies." for file in setup.settings_files if file.fault
    ]
    if setup.in_use and (old := old_copy_warning(setup.in_use.mod, setup.in_use.how_to_update)):
        warnings.append(old)
    if request.cut_skill_listing and setup_probe.lists.place_of("Skill()") != "deferred":
        warnings.append(
            "The skill listing is at its cap: Claude sees many skills by name alone, and removing some saves little."
        )
    if names.TOOL_SEARCH not in request.loaded:
        warnings.append("ToolSearch is off, so no tool is deferred. `dtm doctor` finds the cause.")
    if setup.setting("disableAllHooks") is True:
        warnings.append(
            "disableAllHooks turns mods off here, so defer-tools saves nothing. `dtm doctor` finds the file."
        )
    if refusal := why_forbidden(_NEEDS_OF_MOD):
        warnings.append(f"What defer-tools would save was not measured. {refusal.cause}")
    if not_reproduced:
        warnings.append(f"Not reproduced, so your real request may differ: {'; '.join(not_reproduced)}.")
    return warnings


def _compare_with_last(setup: OwnSetup, model: str, measured: list[Part]) -> LastRequest | None:
    """The first request of the latest real conversation here, as a check on the measured one."""
    latest = latest_first_request(setup.transcripts)
    if not latest:
        return None
    sent_at, request = latest
    if abs(request.size - total_of(measured)) <= _LARGE_DIFFERENCE * request.size:
        return LastRequest(sent_at, request.size, [])
    growth: Counter[str] = Counter()
    for sign, parts in ((1, divide(request, setup)), (-1, measured)):
        for part in parts:
            growth[_WHY_IT_DIFFERS.get(part.kind, f"{part.kind}: {part.name}")] += sign * part.bytes
    largest = sorted(growth.items(), key=lambda item: -abs(item[1]))[:5]
    differences = [f"{size:+,} bytes in {source}" for source, size in largest if abs(size) >= _WORTH_NAMING]
    if request.model != model:
        differences.insert(0, f"it used the model {request.model}")
    return LastRequest(sent_at, request.size, differences)


def _saving_steps(
    setup_probe: SetupProbe, request: Request, parts: list[Part], progress: Progress
) -> list[SavingStep]:
    """The first step, if one is needed, and then the others by their saving."""
    can_try_mod = not why_forbidden(_NEEDS_OF_MOD)
    set_up = "" if setup_probe.setup.in_use or not can_try_mod else "dtm install"
    start = Variant(has_mod=bool(set_up))
    edits = _list_edits(setup_probe, request, start) if can_try_mod else {}
    candidates = ({set_up: start} if set_up else {}) | edits | _removals(setup_probe.setup, parts, start)
    sizes = dict(zip(candidates, setup_probe.sizes(list(candidates.values()), progress), strict=True))
    base = sizes.pop(set_up, total_of(parts))
    steps = [SavingStep(command, base - size) for command, size in sizes.items()]
    steps = [step for step in steps if step.saved_bytes >= _LEAST_SAVING] + _advice(
        setup_probe, request, parts
    )
    steps.sort(key=lambda step: -step.saved_bytes)
    first = SavingStep(set_up, total_of(parts) - base, comes_first=True)
    is_of_use = first.saved_bytes >= _LEAST_SAVING or any(step.command in edits for step in steps)
    return [first, *steps] if set_up and is_of_use else steps


def _list_edits(setup_probe: SetupProbe, request: Request, start: Variant) -> dict[str, Variant]:
    servers = (f"{prefix}*" for prefix, _ in setup_probe.loaded_servers(request).most_common(_MOST_TRIED))
    edits = {f"--preset {name}": PRESETS[name] for name in ("max", "lean")}
    edits |= {HOST.quote(pattern): (pattern,) for pattern in ("Skill(*)", "Agent(*)", *servers)}
    return {
        f"dtm add-tool --scope user {arguments}": start._replace(defer=entries)
        for arguments, entries in edits.items()
        if not set(entries) <= set(setup_probe.lists_with(start))
    }


def _removals(setup: OwnSetup, parts: list[Part], start: Variant) -> dict[str, Variant]:
    """The largest plugins and memory files, each as a variant that lacks it."""
    by_plugin = Counter(
        {
            installed.id: total_of([part for part in parts if _is_of(part, plugin.declared("name"))])
            for installed, plugin in setup.plugins.items()
            if installed.name != MOD_NAME and installed.scope != "managed"
        }
    )
    # In this project alone, and without touching a shared file.
    removals = {
        as_typed(["disable", plugin_id, "--scope", "local"]): start._replace(without=plugin_id)
        for plugin_id, size in by_plugin.most_common(_MOST_TRIED)
        if size >= _LEAST_SAVING
    }
    memory = Counter(
        {part.name: part.bytes for part in parts if part.kind == "memory" and part.bytes >= _LARGE_PART}
    )
    return removals | {
        f"# {_memory_advice(path, setup)}": start._replace(without_memory=path)
        for path, _ in memory.most_common(_MOST_MEMORY_FILES)
    }


def _memory_advice(path: str, setup: OwnSetup) -> str:
    if path == str(setup.auto_memory_file):
        return f"Shorten {path}: move its details to other files in that folder, which load on demand."
    if "/rules/" in path.replace("\\", "/"):
        return f"Give {path} a `paths:` list in its frontmatter, so that it loads only with matching files."
    if path.endswith(_MEMORY_NAMES):
        return f"Move the contents of {path}, with its imports, to skills or to rules with `paths:`."
    return f"Drop the @import of {path}, and make it a skill or a rule with `paths:`."


def _advice(setup_probe: SetupProbe, request: Request, parts: list[Part]) -> list[SavingStep]:
    """Steps for the large parts that no list can defer. Each saves its own size."""
    deferrable = {setup_probe.setup.servers[prefix] for prefix in setup_probe.loaded_servers(request)}
    steps = []
    for part in (part for part in parts if part.bytes >= _LARGE_PART):
        if (part.kind, part.name) == OTHER_HOOKS:
            advice = "# Have your SessionStart and UserPromptSubmit hooks print nothing."
            steps.append(SavingStep(advice, part.bytes))
        elif part.kind == "mcp" and part.name not in deferrable:
            advice = f"# Turn the server {part.name} off with /mcp where you do not need it."
            steps.append(SavingStep(advice, part.bytes))
    return steps


def _is_of(part: Part, plugin: str) -> bool:
    """Whether `part` comes from the plugin called `plugin`."""
    if part.kind in ("skills", "agents", "hooks"):
        return part.name == plugin
    return part.name.startswith(f"plugin:{plugin}:")
