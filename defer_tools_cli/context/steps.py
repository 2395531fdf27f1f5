"""The steps that would shrink the user's first request, each with its measured saving."""

from collections import Counter
from dataclasses import dataclass

from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.context.meter import RequestMeter
from defer_tools_cli.context.parts import Part, total_of
from defer_tools_cli.context.replica import Variant
from defer_tools_cli.context.replica_files import auto_memory_file
from defer_tools_cli.deferral.known import PRESETS
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.deferral.releases import reads_scopes
from defer_tools_cli.marketplace.locate import update_command
from defer_tools_cli.reporting import Progress
from defer_tools_cli.system.host import HOST

# Each one that is tried takes a run of Claude Code.
_MOST_TRIED, _MOST_MEMORY_FILES = 3, 8
_LEAST_SAVING, _LARGE_PART = 300, 2000
_MEMORY_NAMES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")


@dataclass(frozen=True)
class SavingStep:
    """A shell command, or advice as a comment, and the bytes that it saves.

    A step that `comes_first` sets up the mod. Each other saving is that step's alone, on top of it.
    """

    command: str
    saved_bytes: int
    comes_first: bool = False


def saving_steps(
    meter: RequestMeter, request: Request, parts: list[Part], progress: Progress
) -> list[SavingStep]:
    """The first step, if one is needed, and then the others by their saving."""
    set_up, in_use = _set_up_command(meter), meter.replica.in_use
    start = Variant(has_mod=bool(set_up))
    edits = _list_edits(meter, request, start) if set_up or (in_use and reads_scopes(in_use.mod)) else {}
    candidates = ({set_up: start} if set_up else {}) | edits | _removals(meter, parts, start)
    trials = meter.measure(list(candidates.values()), progress) if candidates else []
    sizes = {command: total_of(after) for command, (_, after) in zip(candidates, trials, strict=True)}
    base = sizes.pop(set_up, total_of(parts))
    steps = [SavingStep(command, base - size) for command, size in sizes.items()] + _advice(
        meter, request, parts
    )
    steps = sorted(
        (step for step in steps if step.saved_bytes >= _LEAST_SAVING), key=lambda step: -step.saved_bytes
    )
    first = SavingStep(set_up, total_of(parts) - base, comes_first=True)
    is_of_use = first.saved_bytes >= _LEAST_SAVING or any(step.command in edits for step in steps)
    return [first, *steps] if set_up and is_of_use else steps


def _set_up_command(meter: RequestMeter) -> str:
    """The command that installs a mod which reads the user's lists. Empty if there is one, or no such command."""
    in_use = meter.replica.in_use
    if not in_use:
        return "dtm install"
    folder = in_use.installed.marketplace
    return update_command(folder, in_use.mod.plugin.name) if folder and not reads_scopes(in_use.mod) else ""


def _list_edits(meter: RequestMeter, request: Request, start: Variant) -> dict[str, Variant]:
    servers = (f"{prefix}*" for prefix, _ in meter.loaded_servers(request).most_common(_MOST_TRIED))
    edits = {f"--preset {name}": PRESETS[name] for name in ("max", "lean")}
    edits |= {HOST.quote(pattern): (pattern,) for pattern in ("Skill(*)", "Agent(*)", *servers)}
    return {
        f"dtm add-tool --scope user {arguments}": start._replace(defer=entries)
        for arguments, entries in edits.items()
        if not set(entries) <= set(meter.replica.lists_with(start))
    }


def _removals(meter: RequestMeter, parts: list[Part], start: Variant) -> dict[str, Variant]:
    """The largest plugins and memory files, each as a variant that lacks it."""
    by_plugin = Counter(
        {
            installed.id: total_of([part for part in parts if _is_of(part, plugin.declared("name"))])
            for installed, plugin in meter.setup.plugins.items()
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
        f"# {_memory_advice(path)}": start._replace(without_memory=path)
        for path, _ in memory.most_common(_MOST_MEMORY_FILES)
    }


def _memory_advice(path: str) -> str:
    if path == str(auto_memory_file()):
        return f"Shorten {path}: move its details to other files in that folder, which load on demand."
    if "/rules/" in path.replace("\\", "/"):
        return f"Give {path} a `paths:` list in its frontmatter, so that it loads only with matching files."
    if path.endswith(_MEMORY_NAMES):
        return f"Move the contents of {path}, with its imports, to skills or to rules with `paths:`."
    return f"Drop the @import of {path}, and make it a skill or a rule with `paths:`."


def _advice(meter: RequestMeter, request: Request, parts: list[Part]) -> list[SavingStep]:
    """Steps for the large parts that no list can defer. Each saves its own size."""
    deferrable = {meter.setup.servers[prefix] for prefix in meter.loaded_servers(request)}
    steps = []
    for part in (part for part in parts if part.bytes >= _LARGE_PART):
        if part.kind == "hooks":
            steps.append(
                SavingStep("# Have your SessionStart and UserPromptSubmit hooks print nothing.", part.bytes)
            )
        elif part.kind == "mcp" and part.name not in deferrable:
            steps.append(
                SavingStep(
                    f"# Turn the server {part.name} off with /mcp where you do not need it.", part.bytes
                )
            )
    return steps


def _is_of(part: Part, plugin: str) -> bool:
    """Whether `part` comes from the plugin called `plugin`."""
    return (
        part.name == plugin
        if part.kind in ("skills", "agents")
        else part.name.startswith(f"plugin:{plugin}:")
    )
