"""Moving copies and pins to their upstream's newest state."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from defer_tools_cli.authoring.bump import unmet_ranges
from defer_tools_cli.authoring.compare import Comparison, Copy, Pin
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.replacing import replace_files
from defer_tools_cli.authoring.upstream.downloads import Downloads, GoneError
from defer_tools_cli.deferral.mod import mod_name
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.origin import BUNDLED, Origin
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.progress import Progress
from defer_tools_cli.system.concurrency import run_concurrently

_AT_ONCE = 6
_MOST_FILES_SHOWN = 15


def plan_update(
    marketplace: Marketplace,
    downloads: Downloads,
    names: Sequence[str] = (),
    check: bool = False,
    force: bool = False,
) -> Plan:
    comparisons, failures = _compare_all(marketplace, downloads, names)
    # A downloaded zip gets deleted, and a teammate has other folders.
    gone = {name for name, error in failures.items() if isinstance(error, GoneError) and not names}
    warnings = [
        f"{name}: {error.cause}{' It is skipped.' if name in gone else ''}"
        for name, error in failures.items()
    ]
    failed = [name for name in failures if name not in gone]
    if failed and not check:
        others = "" if len(names) == 1 else "Nothing was changed. To update only others, name them."
        raise DtmError("\n".join(warnings), others or failures[failed[0]].next_step)
    moving = [each for each in comparisons if each.is_behind or (force and each.is_edited and not check)]
    notes = [line for each in moving for line in _described(each, check)]
    if current := len(comparisons) - len(moving):
        subject = (
            comparisons[0].plugin.name
            if len(comparisons) == 1
            else f"{current} of {len(comparisons)} plugins"
        )
        notes.append(f"{subject} {'is' if current == 1 else 'are'} up to date.")
    if not comparisons and not failures:
        notes.append("No plugin here is a copy or a pin that dtm can update.")
    data = {
        "plugins": [_as_json(each) for each in comparisons],
        "behind": [each.plugin.name for each in comparisons if each.is_behind],
        "failed": failed,
    }
    if check:
        return Plan(Change(marketplace.root), notes, warnings, "Run `dtm update`." if moving else "", data)

    edit = Edit(marketplace)
    for comparison in moving:
        warnings += _move(edit, comparison, force)
    for comparison in comparisons:
        name = comparison.plugin.name
        if comparison.plugin.folder is not None and comparison.origin != marketplace.config.origins.get(name):
            edit.config.set_origin(name, comparison.origin)
    warnings += unmet_ranges(
        marketplace, {each.plugin.name: each.assessment.version for each in moving if each.assessment}
    )
    return Plan(edit.save(), notes, warnings, data=data)


def fetch_for_update(
    marketplace: Marketplace, downloads: Downloads, names: Sequence[str], progress: Progress
) -> None:
    """The slow part, to be done before the lock. Planning meets the failures again, and reports them."""

    def fetch(updatable: Copy | Pin) -> None:
        with suppress(DtmError):
            updatable.fetch(downloads)

    run_concurrently([partial(fetch, each) for each in _updatable(marketplace, names)], _AT_ONCE, progress)


def _compare_all(
    marketplace: Marketplace, downloads: Downloads, names: Sequence[str]
) -> tuple[list[Comparison], dict[str, DtmError]]:
    comparisons, failures = [], {}
    for updatable in _updatable(marketplace, names):
        try:
            comparisons.append(updatable.compare(downloads))
        except DtmError as error:
            failures[updatable.plugin.name] = error
    return comparisons, failures


def _updatable(marketplace: Marketplace, names: Sequence[str]) -> list[Copy | Pin]:
    """The named plugins, or all that have an upstream."""
    found: list[Copy | Pin] = []
    for plugin in marketplace.named_or_all(names):
        remote, origin = remote_of(plugin), marketplace.config.origins.get(plugin.name)
        if not origin and names and plugin.name == mod_name(marketplace):
            origin = Origin(BUNDLED)
        if remote and remote.source and remote.pin:
            found.append(Pin(marketplace, plugin, remote, remote.source))
        elif origin and not remote:
            found.append(Copy(marketplace, plugin, origin))
        elif names:
            raise DtmError(
                f"{plugin.name} has no upstream: it is no copy made by `dtm add`, and no pinned link."
            )
    return found


def _move(edit: Edit, comparison: Comparison, force: bool) -> list[str]:
    plugin, assessment = comparison.plugin, comparison.assessment
    assert assessment
    if comparison.is_edited and not force:
        raise DtmError(
            f"{plugin.name} has local edits, which the update would overwrite. Nothing was changed.",
            "With --force they move to a backup.",
        )
    warnings = assessment.refuse_errors(force) + comparison.warnings
    entry = edit.entry(plugin)
    entry.clear()
    entry.update(comparison.entry)
    if plugin.folder is not None:
        replace_files(edit.change, plugin, comparison.old_files, comparison.new_files)
    if assessment.version and assessment.version == comparison.version and comparison.changed_files:
        remedy = f"`dtm bump {plugin.name}`" if plugin.folder is not None else "its author raises it"
        warnings.append(
            f"{plugin.name} is still at {assessment.version}, so installed copies stay as they are until {remedy}."
        )
    return warnings


def _described(comparison: Comparison, check: bool) -> list[str]:
    name, files = comparison.plugin.name, comparison.changed_files
    old, new = comparison.version, comparison.assessment.version if comparison.assessment else ""
    version = f" {old or 'no version'} -> {new}" if old != new else f" {old}".rstrip()
    commit = f" ({comparison.origin.commit[:12]})" if comparison.origin.commit else ""
    lines = [f"{name} is behind:{version}{commit}" if check else f"Updated {name}{version}{commit}"]
    lines += [f"  {how:8}{path}" for path, how in list(files.items())[:_MOST_FILES_SHOWN]]
    if len(files) > _MOST_FILES_SHOWN:
        lines.append(f"  and {len(files) - _MOST_FILES_SHOWN} more files")
    lines += [f"  now runs {each}" for each in comparison.new_runs]
    return [*lines, "  It has local edits."] if check and comparison.is_edited else lines


def _as_json(comparison: Comparison) -> dict[str, Any]:
    is_moving = comparison.is_behind and comparison.assessment
    return {
        "name": comparison.plugin.name,
        "behind": comparison.is_behind,
        "edited": comparison.is_edited,
        "from": comparison.version or None,
        "to": (comparison.assessment.version if comparison.assessment else comparison.version) or None,
        "commit": comparison.origin.commit or None,
        "files": comparison.changed_files if is_moving else {},
        "new_runs": comparison.new_runs,
    }
