"""Moving copies and pins to their upstream's newest state."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from defer_tools_cli.authoring.bump import unmet_ranges
from defer_tools_cli.authoring.compare import Standing, compare_copy, compare_pin
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.replacing import replace_files
from defer_tools_cli.authoring.upstream.fetch import GoneError
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.deferral.mod import mod_name
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import Origin
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.progress import Progress, unreported

_AT_ONCE = 6
_MOST_FILES_SHOWN = 15


def plan_update(
    marketplace: Marketplace,
    names: Sequence[str] = (),
    check: bool = False,
    force: bool = False,
    progress: Progress = unreported,
) -> Plan:
    standings, failures = _standings(marketplace, names, progress)
    # A downloaded zip gets deleted, and a teammate has other folders.
    gone = {name for name, error in failures.items() if isinstance(error, GoneError) and not names}
    warnings = [
        f"{name}: {error.cause}{' It is skipped.' * (name in gone)}" for name, error in failures.items()
    ]
    failed = [name for name in failures if name not in gone]
    if failed and not check:
        others = "Nothing was changed. To update only others, name them." * (len(names) != 1)
        raise DtmError("\n".join(warnings), others or failures[failed[0]].next_step)
    moving = [each for each in standings if each.is_behind or (force and each.is_edited and not check)]
    notes = [line for each in moving for line in _described(each, check)]
    if current := len(standings) - len(moving):
        subject = (
            standings[0].plugin.name if len(standings) == 1 else f"{current} of {len(standings)} plugins"
        )
        notes.append(f"{subject} {'is' if current == 1 else 'are'} up to date.")
    if not standings and not failures:
        notes.append("No plugin here is a copy or a pin that dtm can update.")
    data = {
        "plugins": [_as_json(each) for each in standings],
        "behind": [each.plugin.name for each in standings if each.is_behind],
        "failed": failed,
    }
    if check:
        return Plan(Change(marketplace.root), notes, warnings, "Run `dtm update`." * bool(moving), data)

    edit = Edit(marketplace)
    for standing in moving:
        warnings += _move(edit, standing, force)
    for standing in standings:
        name = standing.plugin.name
        if standing.plugin.folder is not None and standing.origin != marketplace.config.origins.get(name):
            edit.config.set_origin(name, standing.origin)
    warnings += unmet_ranges(
        marketplace, {each.plugin.name: each.trial.version for each in moving if each.trial}
    )
    return Plan(edit.save(), notes, warnings, data=data)


def _standings(
    marketplace: Marketplace, names: Sequence[str], progress: Progress
) -> tuple[list[Standing], dict[str, DtmError]]:
    plugins = [marketplace.plugin(name) for name in dict.fromkeys(names)] or marketplace.plugins
    mod = mod_name(marketplace) if names else None
    comparisons = {plugin.name: _comparison(marketplace, plugin, plugin.name == mod) for plugin in plugins}
    for name in names:
        if not comparisons[name]:
            raise DtmError(f"{name} has no upstream: it is no copy made by `dtm add`, and no pinned link.")
    pool, standings, failures = ThreadPoolExecutor(_AT_ONCE), [], {}
    try:
        started = {name: pool.submit(compare) for name, compare in comparisons.items() if compare}
        for name, future in started.items():
            try:
                standings.append(future.result())
            except DtmError as error:
                failures[name] = error
            progress(len(standings) + len(failures), len(started))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return standings, failures


def _comparison(marketplace: Marketplace, plugin: Plugin, is_mod: bool) -> Callable[[], Standing] | None:
    if remote := remote_of(plugin):
        origin = remote.origin
        return partial(compare_pin, marketplace, plugin, remote, origin) if origin and remote.pin else None
    origin = marketplace.config.origins.get(plugin.name) or (Origin("bundled") if is_mod else None)
    return partial(compare_copy, marketplace, plugin, origin) if origin else None


def _move(edit: Edit, standing: Standing, force: bool) -> list[str]:
    plugin, trial = standing.plugin, standing.trial
    assert trial
    if standing.is_edited and not force:
        raise DtmError(
            f"{plugin.name} has local edits, which the update would overwrite. Nothing was changed.",
            "With --force they move to a backup.",
        )
    warnings = trial.require_sound(force) + standing.warnings
    entry = edit.entry(plugin)
    entry.clear()
    entry.update(standing.entry)
    if plugin.folder is not None:
        replace_files(edit.change, plugin, standing.old_files, standing.new_files)
    if trial.version and trial.version == standing.version and standing.changed_files:
        remedy = f"`dtm bump {plugin.name}`" if plugin.folder is not None else "its author raises it"
        warnings.append(
            f"{plugin.name} is still at {trial.version}, so installed copies stay as they are until {remedy}."
        )
    return warnings


def _described(standing: Standing, check: bool) -> list[str]:
    name, files = standing.plugin.name, standing.changed_files
    old, new = standing.version, standing.trial.version if standing.trial else ""
    version = f" {old or 'no version'} -> {new}" if old != new else f" {old}".rstrip()
    commit = f" ({standing.origin.commit[:12]})" if standing.origin.commit else ""
    lines = [f"{name} is behind:{version}{commit}" if check else f"Updated {name}{version}{commit}"]
    lines += [f"  {how:8}{path}" for path, how in list(files.items())[:_MOST_FILES_SHOWN]]
    lines += [f"  and {len(files) - _MOST_FILES_SHOWN} more files"] * (len(files) > _MOST_FILES_SHOWN)
    lines += [f"  now runs {each}" for each in standing.new_runs]
    return lines + ["  It has local edits."] * (check and standing.is_edited)


def _as_json(standing: Standing) -> dict[str, Any]:
    is_moving = standing.is_behind and standing.trial
    return {
        "name": standing.plugin.name,
        "behind": standing.is_behind,
        "edited": standing.is_edited,
        "from": standing.version or None,
        "to": (standing.trial.version if standing.trial else standing.version) or None,
        "commit": standing.origin.commit or None,
        "files": standing.changed_files if is_moving else {},
        "new_runs": standing.new_runs,
    }
