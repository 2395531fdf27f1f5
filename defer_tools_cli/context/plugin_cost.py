"""What each plugin adds to every conversation's first request."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from defer_tools_cli.claude_code.probe import Probe
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.components.file_kinds import FileKind, ships_with
from defer_tools_cli.components.json_kinds import Mods
from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.components.registry import KINDS, RUNNING_PLACES, inventory
from defer_tools_cli.context.measure import BeforeAndAfter
from defer_tools_cli.deferral.mod import read_mod
from defer_tools_cli.deferral.releases import runs_only_bundled_code
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.reporting import DtmError, Progress, unreported
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.paths import relative_path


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


@dataclass(frozen=True)
class Costs(BeforeAndAfter):
    """What each plugin adds, and what all add together.

    `after` has all the plugins at once, so the total can differ from their sum.
    """

    plugins: list[Cost]
    over_budget: list[str]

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
    running = set(plugins) if run_code else _exempt(marketplace).intersection(plugins)
    local = [plugin for plugin in plugins if plugin.folder is not None]
    files = {plugin: loadable_files(plugin, plugin in running) for plugin in local}
    runs = [partial(probe.first_request, [files[plugin]], plugin in running) for plugin in local]
    together = partial(probe.first_request, list(files.values()), bool(running))
    before, *requests = probe.side_by_side(
        [probe.first_request, *runs, *([] if len(local) == 1 else [together])], progress
    )
    costs = [
        _cost(plugin, request, before, plugin in running)
        for plugin, request in zip(local, requests, strict=False)
    ]
    costs += [
        Cost(plugin.name, None, ["everything"], is_remote=True) for plugin in plugins if plugin.folder is None
    ]
    costs.sort(key=lambda cost: (cost.bytes is None, -(cost.bytes or 0)))
    total = requests[-1].size - before.size
    return Costs(probe.version, before, requests[-1], costs, _over_budget(marketplace, costs, total))


def _exempt(marketplace: Marketplace) -> set[Plugin]:
    """The plugins that may run without --run-code: the marketplace's copy of the mod, if it is unedited."""
    with suppress(DtmError):
        mod = read_mod(marketplace)
        if runs_only_bundled_code(mod):
            return {mod.plugin}
    return set()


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
    spent = [(cost.name, cost.bytes or 0, config.plugin_budget) for cost in costs]
    return [
        f"{name} adds {size:,} bytes, over the budget of {budget:,}."
        for name, size, budget in [*spent, ("The whole set", total, config.total_budget)]
        if budget is not None and size > budget
    ]
