"""Moving copies and pins to their upstream's newest state, or to a named one."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from defer_tools_cli.authoring.bump import unmet_ranges
from defer_tools_cli.authoring.compare import Comparison, Copy, Pin
from defer_tools_cli.authoring.conflicts import ConflictFolder
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.folders import replacement
from defer_tools_cli.authoring.following import later_tag
from defer_tools_cli.authoring.update_advice import advice_after_check, advice_after_rollback
from defer_tools_cli.authoring.update_summary import as_json, summary
from defer_tools_cli.authoring.upstream.downloads import Downloads, GoneError
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.deferral.mod import mod_name
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.diff import diff_files
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.marketplace.locate import update_command
from defer_tools_cli.marketplace.origin import BUNDLED, Origin, PinnedSource
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting import DtmError, Progress, first_few
from defer_tools_cli.system.concurrency import run_concurrently
from defer_tools_cli.system.host import HOST
from defer_tools_cli.vcs.remotes import is_commit

_AT_ONCE = 6


class UpdateRequest(NamedTuple):
    """The options of `dtm update`. No `names` means every copy and pin, and with `check` nothing changes.

    `hold` is the reason to hold the named plugins for.
    """

    names: Sequence[str] = ()
    check: bool = False
    force: bool = False
    to: str = ""
    is_dry_run: bool = False
    hold: str = ""
    unhold: bool = False
    is_continued: bool = False

    @property
    def changes_holds(self) -> bool:
        return bool(self.hold or self.unhold)

    @property
    def only_changes_holds(self) -> bool:
        return self.changes_holds and not (self.to or self.is_continued)


class _Failure(NamedTuple):
    """Why a plugin could not be updated. `is_gone` means that its local folder or zip no longer exists."""

    cause: str
    next_step: str
    is_gone: bool = False

    def about(self, name: str) -> str:
        """The failure as a message about the plugin `name`."""
        cause = self.cause if self.cause.startswith(f"{name} ") else f"{name}: {self.cause}"
        return ("\n" if "\n" in cause else " ").join([cause, self.next_step]).strip()


def fetch_for_update(
    marketplace: Marketplace, downloads: Downloads, request: UpdateRequest, progress: Progress
) -> None:
    """Download the upstreams ahead of `plan_update`, before the lock is taken.

    Failures are ignored here: planning meets them again, and reports them.
    """

    def fetch(updatable: Copy | Pin) -> None:
        with suppress(DtmError):
            updatable.fetch(downloads)

    run_concurrently(
        [partial(fetch, updatable) for updatable in _updatable(marketplace, request)], _AT_ONCE, progress
    )


def plan_update(marketplace: Marketplace, downloads: Downloads, request: UpdateRequest) -> Plan:
    """Plan the update of the requested plugins. One that cannot be updated stays as it is; the rest go on."""
    # With --continue, --force accepts validation errors and keeps the resolved patch.
    edit, is_forced = Edit(marketplace), request.force and not (request.check or request.is_continued)
    comparisons, failures = _compare_all(marketplace, downloads, request, is_forced)
    moving = []
    for comparison in comparisons:
        if comparison.is_behind or (is_forced and comparison.is_edited):
            try:
                if not request.check:
                    _update_one(edit, comparison, request)
                moving.append(comparison)
            except DtmError as error:
                failures[comparison.name] = _Failure(error.cause, error.next_step)
    failed, problems = _problems_of(marketplace, failures, are_named=bool(request.names))
    if (
        failed
        and not request.check
        and not moving
        and not any(comparison.conflicts for comparison in comparisons)
    ):
        raise DtmError("\n".join(problems))
    succeeded = [comparison for comparison in comparisons if comparison.name not in failures]
    for comparison in () if request.check else succeeded:
        if comparison.origin and comparison.origin != marketplace.config.origins.get(comparison.name):
            edit.config.set_origin(comparison.name, comparison.origin)
    later = {comparison.name: later_tag(downloads, comparison.upstream.source) for comparison in succeeded}
    notes = summary(succeeded, moving, later, request.check) + _apply_holds(edit, request)
    notes = notes or ([] if failures else ["No plugin here is a copy or a pin that dtm can update."])
    data: dict[str, Any] = {
        "plugins": [
            as_json(comparison) | {"later_tag": later.get(comparison.name) or None}
            for comparison in comparisons
        ],
        "behind": [comparison.name for comparison in comparisons if comparison.is_behind],
        "failed": failed,
        "held": {
            name: reason
            for name, reason in _holds_after(marketplace, request).items()
            if name in (request.names or marketplace.by_name)
        },
    }
    if request.check:
        return Plan(
            Change(marketplace.root),
            notes,
            problems,
            advice_after_check(marketplace, moving, request.names, request.to),
            data,
        )
    if request.is_dry_run:
        data["commands"] = [
            command for comparison in moving if (command := _exact_command(marketplace, comparison, request))
        ]
        notes += _preview(edit, moving, data["commands"])
    new_versions = {
        comparison.name: comparison.assessment.version for comparison in moving if comparison.assessment
    }
    warnings = problems + edit.warnings + unmet_ranges(marketplace, new_versions)
    is_unheld_move = request.to and not request.hold and moving
    next_step = advice_after_rollback(marketplace, downloads, moving[0]) if is_unheld_move else ""
    return Plan(edit.save(), notes, warnings, next_step, data)


def _problems_of(
    marketplace: Marketplace, failures: dict[str, _Failure], are_named: bool
) -> tuple[list[str], list[str]]:
    """The names of the plugins that count as failed, and a message on every failure, in the catalog's order."""
    ordered = {name: failures[name] for name in marketplace.by_name if name in failures}
    # A missing local source is only skipped: downloaded zips get deleted, and teammates have other folders.
    gone = {name for name, failure in ordered.items() if failure.is_gone and not are_named}
    messages = [
        (failure._replace(next_step="It is skipped.") if name in gone else failure).about(name)
        for name, failure in ordered.items()
    ]
    return [name for name in ordered if name not in gone], messages


def _preview(edit: Edit, moving: list[Comparison], commands: list[str]) -> list[str]:
    """Add what moved pins change to a dry run's diff, and return the lines that give its exact `commands`."""
    for pin in (comparison for comparison in moving if comparison.is_pin):
        edit.change.effects_elsewhere += diff_files(pin.name, pin.old_files, pin.new_files)
    return (
        ["To apply exactly this, even if upstream moves:", *(f"  {line}" for line in commands)]
        if commands
        else []
    )


def _holds_after(marketplace: Marketplace, request: UpdateRequest) -> dict[str, str]:
    """The reason of each hold, once `request` is carried out."""
    holds = marketplace.config.holds | dict.fromkeys(request.names if request.hold else (), request.hold)
    return {name: reason for name, reason in holds.items() if not (request.unhold and name in request.names)}


def _apply_holds(edit: Edit, request: UpdateRequest) -> list[str]:
    """Add the request's changes of holds to `edit`, and return a line on each plugin that is or was held."""
    before, after = edit.marketplace.config.holds, _holds_after(edit.marketplace, request)
    notes = []
    for name in request.names or edit.marketplace.by_name:
        if request.changes_holds:
            edit.config.set_hold(name, after.get(name))
        if name in after:
            is_skipped = not (request.hold or request.is_continued)
            notes.append(f"{name} is held{', and was skipped' if is_skipped else ''}: {after[name]}")
        elif request.unhold:
            notes.append(f"{name} is no longer held." if name in before else f"{name} was not held.")
    return notes


def _compare_all(
    marketplace: Marketplace, downloads: Downloads, request: UpdateRequest, is_forced: bool
) -> tuple[list[Comparison], dict[str, _Failure]]:
    """Compare each requested plugin with its upstream. Return the comparisons, and the failures by name."""
    updatables = _updatable(marketplace, request)
    # git reads its whole index for every question, so one question per copy would take quadratic time.
    wanted: list[str] = []
    for copy in (updatable for updatable in updatables if isinstance(updatable, Copy)):
        with suppress(DtmError):
            wanted += copy.wanted_paths(downloads)
    IgnoreRules.of(marketplace.tree).ask_ahead(wanted)

    comparisons, failures = [], {}
    for updatable in updatables:
        try:
            comparisons.append(updatable.compare(downloads, is_forced))
        except DtmError as error:
            is_gone = isinstance(error, GoneError)
            failures[updatable.plugin.name] = _Failure(error.cause, error.next_step, is_gone)
        updatable.plugin.forget_components()
    return comparisons, failures


def _updatable(marketplace: Marketplace, request: UpdateRequest) -> list[Copy | Pin]:
    """The named plugins, or all that have an upstream, less those that are held."""
    found: list[Copy | Pin] = []
    for plugin in marketplace.named_or_all(request.names):
        remote, origin = remote_of(plugin), marketplace.config.origins.get(plugin.name)
        if not origin and request.names and plugin.name == mod_name(marketplace):
            origin = Origin(BUNDLED)
        reason = marketplace.config.holds.get(plugin.name)
        if reason is not None and not (request.changes_holds or request.is_continued):
            if request.to:
                raise DtmError(
                    f"{plugin.name} is held: {reason}",
                    "To move it, add --unhold, or --hold REASON to hold it there.",
                )
        elif request.is_continued:
            ref, commit, _ = ConflictFolder(marketplace, plugin).waiting_update()
            if not origin:
                raise _no_upstream(plugin)
            to = f"{ref}@{commit}" if ref else commit
            found.append(Copy(marketplace, plugin, origin, to, is_continued=True))
        elif remote and remote.source and (remote.pin or request.to):
            found.append(
                Pin(marketplace, plugin, remote, PinnedSource(remote.source, remote.pin), request.to)
            )
        elif origin and not remote:
            found.append(Copy(marketplace, plugin, origin, request.to))
        elif request.names and not request.unhold:
            raise _no_upstream(plugin)
    return [] if request.only_changes_holds else found


def _no_upstream(plugin: Plugin) -> DtmError:
    return DtmError(
        f"{plugin.name} has no upstream: it was not copied here by `dtm add`, and is not a pinned remote entry."
    )


def _update_one(edit: Edit, comparison: Comparison, request: UpdateRequest) -> None:
    """Add one plugin's new files and entry to `edit`. Raise DtmError if they cannot be merged or accepted."""
    plugin, assessment, name = (
        edit.marketplace.by_name[comparison.name],
        comparison.assessment,
        HOST.quote(comparison.name),
    )
    conflicts = ConflictFolder(edit.marketplace, plugin)
    command = partial(update_command, edit.marketplace.root, plugin.name)
    forcing = f"`{command(*(('--to', request.to) if request.to else ()), '--force')}` drops the local edits, into a backup."
    if comparison.conflicts:
        raise DtmError(
            f"Its local edits conflict with upstream's in {first_few(list(comparison.conflicts), 10)}, so it stays as it is.",
            f"{conflicts.write(edit.change, comparison.conflicts, comparison.upstream)} "
            f"Resolve them there, and run `{command('--continue')}`. Or {forcing}",
        )
    if not assessment:
        raise DtmError(
            "It has local edits, and its source no longer has the files that it was copied from, so they cannot be merged.",
            forcing,
        )
    warnings = assessment.refuse_errors(
        request.force, "--continue --force" if request.is_continued else "--force"
    )
    conflicts.clear(edit.change)
    if not comparison.is_pin:
        edit.change.steps += replacement(
            edit.marketplace.root,
            plugin,
            comparison.old_files,
            comparison.new_files,
            comparison.changed_files,
        )
    edit.warnings += warnings + comparison.warnings
    entry = edit.entry(plugin)
    entry.clear()
    entry.update(comparison.entry)
    if assessment.version and assessment.version == comparison.version and comparison.changed_files:
        remedy = f"`dtm bump {name}`" if plugin.folder is not None else "its author raises it"
        edit.warnings.append(
            f"{plugin.name} is still at {assessment.version}, so installed copies stay as they are until {remedy}."
        )


def _exact_command(marketplace: Marketplace, comparison: Comparison, request: UpdateRequest) -> str | None:
    """The `dtm update` command that moves the plugin to exactly the compared commit or digest, if any."""
    source, commit = comparison.upstream
    if not commit:
        return None
    to = f"{source.ref}@{commit}" if source.ref and not is_commit(source.ref) and request.to else commit
    return update_command(
        marketplace.root,
        comparison.name,
        "--to",
        to,
        *(["--force"] if request.force else []),
        *(["--hold", request.hold] if request.hold else []),
    )
