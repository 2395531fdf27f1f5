"""Moving copies and pins to their upstream's newest state, or to a named one."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from defer_tools_cli.authoring.bump import unmet_ranges
from defer_tools_cli.authoring.compare import Copy, Fetched, Pin
from defer_tools_cli.authoring.conflicts import ConflictFolder
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.folders import replacement
from defer_tools_cli.authoring.outcomes import (
    Comparison,
    Conflicted,
    Failed,
    Ready,
    UpToDate,
    as_json,
    described,
)
from defer_tools_cli.authoring.upstream.downloads import Downloads, GoneError
from defer_tools_cli.authoring.upstream.fetch import DOWNLOADS_AT_ONCE, later_tag
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.deferral.mod import mod_name
from defer_tools_cli.editing.diff import diff_files
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.marketplace.locate import update_command
from defer_tools_cli.marketplace.origin import BUNDLED, Origin, PinnedSource
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting import DtmError, Progress, counted, first_few
from defer_tools_cli.system.concurrency import run_concurrently
from defer_tools_cli.system.host import HOST
from defer_tools_cli.vcs.remotes import is_commit

UpdateOutcome = UpToDate | Ready | Conflicted | Failed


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
    accepts_errors: bool = False

    @property
    def to_option(self) -> list[str]:
        return ["--to", self.to] if self.to else []

    @property
    def carried_options(self) -> list[str]:
        """The options, besides where to go, that a command which follows up on this one must repeat."""
        flags = {"--force": self.force, "--accept-errors": self.accepts_errors, "--unhold": self.unhold}
        hold = ["--hold", self.hold] if self.hold else []
        return [flag for flag, is_given in flags.items() if is_given] + hold

    @property
    def changes_holds(self) -> bool:
        return bool(self.hold or self.unhold)


def fetch_for_update(
    marketplace: Marketplace, downloads: Downloads, request: UpdateRequest, progress: Progress
) -> None:
    """Fill `downloads` before the lock is taken. It keeps failures too, for `plan_update` to report."""
    tasks = [partial(_fetch, updatable, downloads) for updatable in _updatable(marketplace, request)]
    run_concurrently(tasks, DOWNLOADS_AT_ONCE, progress)


def plan_update(marketplace: Marketplace, downloads: Downloads, request: UpdateRequest) -> Plan:
    """Plan the update of the requested plugins. One that cannot be updated stays as it is; the rest go on."""
    if request.is_continued and not request.changes_holds:
        waiting = ConflictFolder(marketplace, marketplace.plugin(request.names[0])).waiting_update()
        request = request._replace(hold=waiting.hold)
    edit, outcomes = Edit(marketplace), _outcomes(marketplace, downloads, request)
    compared = [outcome for outcome in outcomes.values() if not isinstance(outcome, Failed)]
    if not request.check:
        outcomes = {name: _write(edit, outcome, request) for name, outcome in outcomes.items()}
    moving = [outcome for outcome in outcomes.values() if isinstance(outcome, Ready | Conflicted)]
    failed, problems = _problems_of(marketplace, outcomes, are_named=bool(request.names))
    has_conflicts = any(isinstance(outcome, Conflicted) and outcome.conflicts for outcome in compared)
    if failed and not (request.check or moving or has_conflicts):
        raise DtmError("\n".join(problems))
    succeeded = [outcome.comparison for outcome in outcomes.values() if not isinstance(outcome, Failed)]
    later = {comparison.name: later_tag(downloads, comparison.upstream.source) for comparison in succeeded}
    # A hold on a plugin that did not move would keep the version that the user is leaving.
    holds = marketplace.config.holds if failed and request.hold else _holds_after(marketplace, request)
    notes = _summary(succeeded, moving, later, request.check) + _apply_holds(edit, request, holds)
    if not notes and not problems:
        notes = ["No plugin here is a copy or a pin that dtm can update."]
    requested = request.names or marketplace.by_name
    plugins = [as_json(outcome) for outcome in compared]
    data: dict[str, Any] = {
        "plugins": [plugin | {"later_tag": later.get(plugin["name"]) or None} for plugin in plugins],
        "behind": [plugin["name"] for plugin in plugins if plugin["behind"]],
        "failed": failed,
        "held": {name: reason for name, reason in holds.items() if name in requested},
    }
    if request.check:
        return Plan(edit.change, notes, problems, _advice_after_check(marketplace, moving, request), data)
    updated = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Ready)}
    if request.is_dry_run:
        pinnable = [outcome.comparison for outcome in moving if outcome.comparison.upstream.revision]
        data["commands"] = [_exact_command(marketplace, comparison, request) for comparison in pinnable]
        if pinnable:
            notes.append("To apply exactly this, even if upstream moves:")
            notes += [f"  {line}" for line in data["commands"]]
    new_versions = {name: outcome.assessment.version for name, outcome in updated.items()}
    warnings = problems + edit.warnings + unmet_ranges(marketplace, new_versions)
    is_unheld_move = request.to and not request.hold and moving
    next_step = _advice_after_rollback(marketplace, downloads, moving[0].comparison) if is_unheld_move else ""
    return Plan(edit.save(), notes, warnings, next_step, data)


def _outcomes(
    marketplace: Marketplace, downloads: Downloads, request: UpdateRequest
) -> dict[str, UpdateOutcome]:
    """The outcome for each requested plugin, by name. Nothing is written yet."""
    # Another dtm may have changed the marketplace before the lock was taken, so plugins are chosen afresh.
    found = [(updatable, _fetch(updatable, downloads)) for updatable in _updatable(marketplace, request)]
    # git reads its whole index for every question, so one question per copy would take quadratic time.
    new_paths: list[str] = []
    for updatable, fetched in found:
        if isinstance(fetched, Fetched) and updatable.plugin.folder is not None:
            new_paths += map(updatable.plugin.path, fetched.plugin.files)
    IgnoreRules.of(marketplace.tree).ask_ahead(new_paths)

    # With --continue, --force only accepts validation errors, and keeps the resolved patch.
    drops_edits = request.force and not (request.check or request.is_continued)
    outcomes: dict[str, UpdateOutcome] = {}
    for updatable, fetched in found:
        name = updatable.plugin.name
        if not isinstance(fetched, Fetched):
            outcomes[name] = fetched
            continue
        try:
            outcomes[name] = updatable.compare(downloads, fetched, drops_edits)
        except DtmError as error:
            outcomes[name] = Failed(error)
        updatable.plugin.forget_components()
    return outcomes


def _fetch(updatable: Copy | Pin, downloads: Downloads) -> Fetched | UpToDate | Failed:
    try:
        return updatable.fetch(downloads)
    except DtmError as error:
        return Failed(error)


def _problems_of(
    marketplace: Marketplace, outcomes: dict[str, UpdateOutcome], are_named: bool
) -> tuple[list[str], list[str]]:
    """The names of the plugins that count as failed, and a message on every failure, in the catalog's order."""
    failed, messages = [], []
    for name in marketplace.by_name:
        if not isinstance(outcome := outcomes.get(name), Failed):
            continue
        cause, next_step = outcome.error.cause, outcome.error.next_step
        # A missing local source is only skipped: downloaded zips get deleted, and teammates have other folders.
        if isinstance(outcome.error, GoneError) and not are_named:
            next_step = "It is skipped."
        else:
            failed.append(name)
        cause = cause if cause.startswith(f"{name} ") else f"{name}: {cause}"
        messages.append(("\n" if "\n" in cause else " ").join([cause, next_step]).strip())
    return failed, messages


def _holds_after(marketplace: Marketplace, request: UpdateRequest) -> dict[str, str]:
    """The reason of each hold, once `request` is carried out."""
    holds = marketplace.config.holds | dict.fromkeys(request.names if request.hold else (), request.hold)
    return {name: reason for name, reason in holds.items() if not (request.unhold and name in request.names)}


def _apply_holds(edit: Edit, request: UpdateRequest, after: dict[str, str]) -> list[str]:
    """Add the holds `after` the request to `edit`, and return a line on each plugin that is or was held."""
    before = edit.marketplace.config.holds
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
            to = ConflictFolder(marketplace, plugin).waiting_update().to
            if not origin:
                raise _no_upstream(plugin)
            found.append(Copy(marketplace, plugin, origin, to, is_continued=True))
        elif remote and remote.source and (remote.pin or request.to):
            pinned = PinnedSource(remote.source, remote.pin)
            found.append(Pin(marketplace, plugin, remote, pinned, request.to))
        elif origin and not remote:
            found.append(Copy(marketplace, plugin, origin, request.to))
        elif request.names and not request.unhold:
            raise _no_upstream(plugin)
    only_changes_holds = request.changes_holds and not (request.to or request.is_continued)
    return [] if only_changes_holds else found


def _no_upstream(plugin: Plugin) -> DtmError:
    return DtmError(
        f"{plugin.name} has no upstream: it was not copied here by `dtm add`, and is not a pinned remote entry."
    )


def _write(edit: Edit, outcome: UpdateOutcome, request: UpdateRequest) -> UpdateOutcome:
    """Add what `outcome` calls for to `edit`. It becomes a failure if the plugin does not get its update."""
    if isinstance(outcome, Failed):
        return outcome
    name, origin = outcome.comparison.name, outcome.comparison.origin
    plugin = edit.marketplace.by_name[name]
    try:
        if isinstance(outcome, Conflicted):
            return Failed(_write_conflicts(edit, plugin, outcome, request))
        if isinstance(outcome, Ready):
            _write_update(edit, plugin, outcome, request)
    except DtmError as error:
        return Failed(error)
    if origin and origin != edit.marketplace.config.origins.get(name):
        edit.config.set_origin(name, origin)
    return outcome


def _write_conflicts(edit: Edit, plugin: Plugin, outcome: Conflicted, request: UpdateRequest) -> DtmError:
    """Add writing out the conflicts to `edit`, and return the error that tells how to go on."""
    command = partial(update_command, edit.marketplace.root, plugin.name)
    forcing = f"`{command(*request.to_option, *request.carried_options, '--force')}` drops the local edits, into a backup."
    if outcome.is_original_lost:
        return DtmError(
            "It has local edits, and its source no longer has the files that it was copied from, so they cannot be merged.",
            forcing,
        )
    folder = ConflictFolder(edit.marketplace, plugin)
    where = folder.write(edit.change, outcome, request.hold)
    return DtmError(
        f"Its local edits conflict with upstream's in {first_few(list(outcome.conflicts), 10)}, so it stays as it is.",
        f"{where} Resolve them there, and run `{command('--continue')}`. Or {forcing}",
    )


def _write_update(edit: Edit, plugin: Plugin, ready: Ready, request: UpdateRequest) -> None:
    """Add the plugin's new files and entry to `edit`. Raise DtmError if its checks refuse them."""
    where = ["--continue"] if request.is_continued else request.to_option
    accepting = update_command(
        edit.marketplace.root, plugin.name, *where, *request.carried_options, "--accept-errors"
    )
    warnings = ready.assessment.refuse_errors(request.force or request.accepts_errors, f"`{accepting}`")
    ConflictFolder(edit.marketplace, plugin).clear(edit.change)
    if ready.comparison.origin:
        old, new = ready.old_files, ready.new_files
        edit.change.steps += replacement(edit.marketplace.root, plugin, old, new, changed=ready.changed_files)
    elif request.is_dry_run:
        edit.change.effects_elsewhere += diff_files(plugin.name, ready.old_files, ready.new_files)
    edit.warnings += warnings + ready.warnings
    entry, version = edit.entry(plugin), ready.assessment.version
    entry.clear()
    entry.update(ready.entry)
    if version and version == ready.comparison.version and ready.changed_files:
        remedy = (
            f"`dtm bump {HOST.quote(plugin.name)}`" if plugin.folder is not None else "its author raises it"
        )
        edit.warnings.append(
            f"{plugin.name} is still at {version}, so installed copies stay as they are until {remedy}."
        )


def _summary(
    comparisons: list[Comparison], moving: list[Ready | Conflicted], later_tags: dict[str, str], check: bool
) -> list[str]:
    """The lines that say which plugins are updated or behind, have a later tag, or are up to date."""
    notes = [line for outcome in moving for line in described(outcome, check)]
    moved, current = {outcome.comparison.name for outcome in moving}, []
    for comparison in comparisons:
        name = comparison.name
        if tag := later_tags[name]:
            command = HOST.command_line(["dtm", "update", name, "--to", tag])
            notes.append(
                f"{name} is pinned to {comparison.upstream.source.ref}, and there is a {tag}: `{command}`"
            )
        elif name not in moved:
            current.append(name)
    verb = "is" if len(current) == 1 else "are"
    if current and moving and not check:
        notes.append(f"{counted(len(current), 'other plugin')} {verb} already up to date.")
    elif current:
        which = current[0] if len(comparisons) == 1 else f"{len(current)} of {len(comparisons)} plugins"
        notes.append(f"{which} {verb} up to date.")
    return notes


def _advice_after_check(
    marketplace: Marketplace, behind: list[Ready | Conflicted], request: UpdateRequest
) -> str:
    """How to update each plugin that is `behind`. The commands must work as they are printed."""

    def command(*arguments: str) -> str:
        return f"`{update_command(marketplace.root, *arguments, *request.to_option)}`"

    plain, advice = [], []
    for outcome in behind:
        name = outcome.comparison.name
        if isinstance(outcome, Conflicted) and outcome.is_original_lost:
            advice.append(
                f"{command(name, '--force')} drops its local edits, which cannot be merged, into a backup."
            )
        elif isinstance(outcome, Conflicted):
            advice.append(f"{command(name)} writes out its conflicts for you to resolve.")
        elif breaches := outcome.assessment.breaches:
            advice.append(f"The new {name} breaks the policy, and cannot be taken: {breaches[0].message}")
        elif outcome.assessment.errors:
            advice.append(f"The new {name} has errors. {command(name, '--accept-errors')} accepts them.")
        else:
            plain.append(name)
    if plain:
        advice.insert(0, f"Run {command(*(plain if advice else request.names))}.")
    return " ".join(advice)


def _advice_after_rollback(marketplace: Marketplace, downloads: Downloads, moved: Comparison) -> str:
    """How to keep a plugin that --to has moved from moving on, or "" if a plain update would not move it."""
    source, commit = moved.upstream
    if source.kind != "git" or downloads.newest_commit(source) == commit:
        return ""
    hold = update_command(marketplace.root, moved.name, "--hold", "REASON")
    return f"A plain update will move it forward again. To keep it here: `{hold}`"


def _exact_command(marketplace: Marketplace, comparison: Comparison, request: UpdateRequest) -> str:
    """The `dtm update` command that moves the plugin to exactly the compared commit or digest."""
    source, commit = comparison.upstream
    to = f"{source.ref}@{commit}" if source.ref and not is_commit(source.ref) and request.to else commit
    return update_command(marketplace.root, comparison.name, "--to", to, *request.carried_options)
