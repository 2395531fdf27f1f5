"""What the mod saves and what each plugin adds, from the first request of a Claude Code that has nothing else."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.claude_code.probe import Probe, RedirectedError, require
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.components.file_kinds import FileKind, ships_with
from defer_tools_cli.components.json_kinds import Mods
from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.components.registry import KINDS, RUNNING_PLACES, inventory
from defer_tools_cli.context.recurring import measure_recurring
from defer_tools_cli.context.transcripts import bytes_per_token
from defer_tools_cli.deferral.known import remember_tools
from defer_tools_cli.deferral.mod import Mod, read_mod
from defer_tools_cli.deferral.releases import runs_only_bundled_code
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.reporting import DtmError, Progress, unreported
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.paths import relative_path

# Claude's tokenizer is not public. /context counts about this many bytes of schema to a token.
BYTES_PER_TOKEN = 4
Placement = Literal["loaded", "deferred"]


def own_bytes_per_token() -> float:
    """The ratio in the user's latest conversations, or else BYTES_PER_TOKEN."""
    return round(bytes_per_token(settings.config_folder() / "projects") or BYTES_PER_TOKEN, 2)


@dataclass(frozen=True)
class MeasuredTool:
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
    bytes_per_token: float = field(default_factory=own_bytes_per_token, kw_only=True)

    def as_json(self) -> dict[str, Any]:
        return {
            "claude_code": self.claude_code,
            "model": self.after.model,
            "bytes_per_token": self.bytes_per_token,
            "before": self.before.totals(),
            "after": self.after.totals(),
        }


@dataclass(frozen=True)
class Saving(BeforeAndAfter):
    """The first request without the mod and with it, and what became of each tool."""

    tools: list[MeasuredTool]

    @property
    def saved(self) -> int:
        return self.before.tool_bytes - self.after.tool_bytes

    def __str__(self) -> str:
        before, after = self.before.tool_bytes, self.after.tool_bytes
        change = f"{abs(self.saved) / before:.0%} {'less' if self.saved >= 0 else 'more'}"
        tokens = int(abs(self.saved) / self.bytes_per_token)
        return f"Loaded schemas: {before:,} -> {after:,} bytes, {change} (an estimated {tokens:,} tokens)."

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {
            "saved_bytes": self.saved,
            "estimated_tokens_saved": int(self.saved / self.bytes_per_token),
            "tools": [vars(tool) for tool in self.tools],
        }


class EditedModError(DtmError):
    """The mod's code differs from dtm's own, so running it needs --run-code."""


def measure_saving(probe: Probe, mod: Mod, run_code: bool = False) -> Saving:
    """Measure what `mod`, with its own lists, saves in a Claude Code that has nothing else."""
    require_measurable(mod.plugin, runs=True)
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
        MeasuredTool(name, sizes.get(name, 0), _placement(name, before), _placement(name, after))
        for name in dict.fromkeys(present)
    ]
    return Saving(probe.version, before, after, sorted(tools, key=lambda tool: -tool.bytes))


def request_with_mod(probe: Probe, mod: Mod, run_code: bool) -> Request:
    """The first request of a Claude Code that has nothing but `mod`. Raises DtmError if that does not load."""
    require_measurable(mod.plugin, runs=True)
    request = probe.first_request([_files_to_run(mod, run_code)], run_code=True)
    if failure := request.mod_failure(mod.plugin.declared("name")):
        raise probe.failure(f"Claude Code did not load the mod: {failure}", "Run `dtm validate`.")
    return request


def require_measurable(plugin: Plugin, runs: bool) -> None:
    """Raise RedirectedError if managed settings keep some of `plugin` out of a probe, or put it in every one."""
    kinds = [component.kind for component in inventory(plugin)] if runs else []
    require(["sideloading", *kinds])
    for plugin_id, scope in settings.enabled_plugins().items():
        if scope == "managed" and plugin_id.rpartition("@")[0] == plugin.declared("name"):
            raise RedirectedError(
                f"The managed settings have {plugin_id} in enabledPlugins, so no probe can be without it.",
                "Use another machine, or `dtm context`.",
            )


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


@dataclass(frozen=True)
class Cost:
    """The bytes that one plugin adds to the first request.

    `bytes` is None if nothing could be measured. `unknown` names the kinds that it leaves out.
    """

    name: str
    bytes: int | None
    unknown: list[str]
    listing_cut: bool = False
    is_remote: bool = False
    # As in `Recurring`.
    per_prompt_bytes: int | None = None
    per_tool_call_bytes: int | None = None
    hooks_not_tried: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Costs(BeforeAndAfter):
    """What each plugin adds, and what all add together.

    `after` has all the plugins but the mod at once, so the total can differ from their sum.
    """

    plugins: list[Cost]
    over_budget: list[str]
    leaves_out_mod: bool

    @property
    def total(self) -> int:
        return self.after.size - self.before.size

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {
            "tools": [],
            "plugins": [vars(cost) for cost in self.plugins],
            "total_bytes": self.total,
            "listing_cut": self.after.cut_skill_listing,
            "over_budget": self.over_budget,
        }


def measure_costs(
    probe: Probe,
    marketplace: Marketplace,
    plugins: Sequence[Plugin],
    run_code: bool,
    progress: Progress = unreported,
) -> Costs:
    mod, is_mod_exempt = _mod_of(marketplace)
    running = {plugin for plugin in plugins if run_code or (plugin == mod and is_mod_exempt)}
    local = [plugin for plugin in plugins if plugin.folder is not None]
    for plugin in local:
        require_measurable(plugin, plugin in running)
    files = {plugin: loadable_files(plugin, plugin in running) for plugin in local}
    # The mod's saving would hide the others' growth.
    counted = tuple(plugin for plugin in local if plugin != mod)
    groups = list(dict.fromkeys([(), *((plugin,) for plugin in local), counted]))
    runs = [
        partial(probe.first_request, [files[plugin] for plugin in group], not running.isdisjoint(group))
        for group in groups
    ]
    requests = dict(zip(groups, probe.side_by_side(runs, progress), strict=True))
    before, together = requests[()], requests[counted]
    costs = [_cost(plugin, requests[(plugin,)], before, plugin in running) for plugin in local]
    if run_code:
        recurring = measure_recurring(probe, files, progress)
        costs = [
            replace(cost, **recurring[plugin]._asdict()) for plugin, cost in zip(local, costs, strict=True)
        ]
    costs += [
        Cost(plugin.name, None, ["everything"], is_remote=True) for plugin in plugins if plugin.folder is None
    ]
    costs.sort(key=lambda cost: (cost.bytes is None, -(cost.bytes or 0)))
    return Costs(
        claude_code=probe.version,
        before=before,
        after=together,
        plugins=costs,
        over_budget=_over_budget(marketplace, costs, together.size - before.size),
        leaves_out_mod=mod in local,
    )


def _mod_of(marketplace: Marketplace) -> tuple[Plugin | None, bool]:
    """The marketplace's copy of the mod, and whether it is unedited, and so may run without --run-code."""
    with suppress(DtmError):
        mod = read_mod(marketplace)
        return mod.plugin, runs_only_bundled_code(mod)
    return None, False


def loadable_files(plugin: Plugin, runs: bool) -> Files:
    """The plugin as one folder, with what its entry declares, and with no code unless it `runs`."""
    files = {
        name: blob
        for name, blob in list_contents(plugin.tree, plugin.local_folder()).read().items()
        if ships_with(plugin, name) and (runs or name.lower().partition("/")[0] not in RUNNING_PLACES)
    }
    own = plugin.manifest.editable() if plugin.manifest else {}
    manifest = {key: value for key, value in own.items() if runs and key != "dependencies"}
    manifest["name"] = plugin.declared("name")
    for kind in KINDS:
        key, components = kind.manifest_key, kind.of(plugin)
        is_in_entry = any(value.document is not plugin.manifest for value in components.declared)
        if not key or not components.declared or (not is_in_entry if runs else kind.runs_on_load):
            continue
        values = [value.value for value in components.declared]
        # An entry's paths add to the default folder, where a manifest's would replace it.
        if isinstance(components, FileKind) and key.replaces_default and not components.overriding_values:
            in_default = components.files_at(plugin.path(kind.default_place))
            values += [f"./{relative_path(plugin.path(''), path)}" for path in in_default]
        manifest[key.name] = values[0] if len(values) == 1 and not key.shape.faults(values[0]) else values
    return files | {MANIFEST: Blob(encode(jsonedit.dump(manifest)))}


def _cost(plugin: Plugin, request: Request, before: Request, ran: bool) -> Cost:
    """What `plugin` adds to `before` in `request`. `ran` says whether its code ran.

    Raises DtmError if it did not load.
    """
    parts, name = inventory(plugin), plugin.declared("name")
    failure = request.plugin_failure()
    if ran and Mods.of(plugin).is_present:
        failure = failure or request.mod_failure(name)
    if failure:
        raise DtmError(f"Claude Code did not load {plugin.name}: {failure}", "Run `dtm validate`.")
    unmeasured = {kind.name for kind in KINDS if kind.runs_on_load and kind.adds_context}
    unknown = [] if ran else sorted(unmeasured.intersection(part.kind for part in parts))
    growth = request.size - before.size
    return Cost(plugin.name, None if unknown and not growth else growth, unknown, request.cut_skill_listing)


def _over_budget(marketplace: Marketplace, costs: list[Cost], total: int) -> list[str]:
    """A message for each plugin, and for the total, that is over its budget in dtm.toml."""
    config = marketplace.config
    spent = [(cost.name, cost.bytes, "", config.plugin_budget) for cost in costs]
    spent += [(cost.name, cost.per_prompt_bytes, " with each prompt", config.prompt_budget) for cost in costs]
    spent += [
        (cost.name, cost.per_tool_call_bytes, " with a tool call", config.tool_call_budget) for cost in costs
    ]
    spent.append(("The whole set", total, "", config.total_budget))
    return [
        f"{name} adds {size:,} bytes{when}, over the budget of {budget:,}."
        for name, size, when, budget in spent
        if budget is not None and (size or 0) > budget
    ]
