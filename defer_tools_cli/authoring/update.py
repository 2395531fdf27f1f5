"""Moving copies and pins to their upstream's newest state, or to a named one."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from defer_tools_cli.authoring.bump import unmet_ranges
from defer_tools_cli.authoring.compare import Comparison, Copy, Pin
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.following import later_tag
from defer_tools_cli.authoring.replacing import replacement
from defer_tools_cli.authoring.update_summary import as_json, summary
from defer_tools_cli.authoring.upstream.downloads import Downloads, GoneError
from defer_tools_cli.deferral.mod import mod_name
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.diff import diff_files
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.marketplace.origin import BUNDLED, Origin, PinnedSource
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.progress import Progress
from defer_tools_cli.reporting.spelling import first_few
from defer_tools_cli.system.concurrency import run_concurrently
from defer_tools_cli.system.host import HOST
from defer_tools_cli.vcs.remotes import is_commit

_AT_ONCE = 6


class UpdateRequest(NamedTuple):
    """With no `names`, it is for every copy and pin. With `check` nothing changes."""

    names: Sequence[str] = ()
    check: bool = False
    force: bool = False
    to: str = ""
    is_dry_run: bool = False


class _Failure(NamedTuple):
    cause: str
    next_step: str
    is_gone: bool = False

    def about(self, name: str) -> str:
        cause = self.cause if self.cause.startswith(f"{name} ") else f"{name}: {self.cause}"
        return ("\n" if "\n" in cause else " ").join([cause, self.next_step]).strip()


def fetch_for_update(
    marketplace: Marketplace, downloads: Downloads, request: UpdateRequest, progress: Progress
) -> None:
    """The slow part, to be done before the lock. Planning meets the failures again, and reports them."""

    def fetch(updatable: Copy | Pin) -> None:
        with suppress(DtmError):
            updatable.fetch(downloads)

    run_concurrently([partial(fetch, each) for each in _updatable(marketplace, request)], _AT_ONCE, progress)


def plan_update(marketplace: Marketplace, downloads: Downloads, request: UpdateRequest) -> Plan:
    """A plugin that cannot be updated stays as it is, and holds up no other."""
    edit, is_forced = Edit(marketplace), request.force and not request.check
    comparisons, failures = _compare_all(marketplace, downloads, request, is_forced)
    moving = []
    for comparison in comparisons:
        if comparison.is_behind or (is_forced and comparison.is_edited):
            try:
                if not request.check:
                    _move(edit, comparison, is_forced)
                moving.append(comparison)
            except DtmError as error:
                failures[comparison.name] = _Failure(error.cause, error.next_step)
    # Back in the catalog's order.
    failures = {name: failures[name] for name in marketplace.by_name if name in failures}
    # A downloaded zip gets deleted, and a teammate has other folders.
    gone = {name for name, failure in failures.items() if failure.is_gone and not request.names}
    failed = [name for name in failures if name not in gone]
    problems = [
        (failure._replace(next_step="It is skipped.") if name in gone else failure).about(name)
        for name, failure in failures.items()
    ]
    if failed and not request.check and not moving and not any(each.conflicts for each in comparisons):
        raise DtmError("\n".join(problems))
    sound = [each for each in comparisons if each.name not in failures]
    for each in () if request.check else sound:
        if each.origin and each.origin != marketplace.config.origins.get(each.name):
            edit.config.set_origin(each.name, each.origin)
    later = {each.name: later_tag(downloads, each.upstream.source) for each in sound}
    notes = summary(sound, moving, later, request.check) or (
        [] if failures else ["No plugin here is a copy or a pin that dtm can update."]
    )
    data: dict[str, Any] = {
        "plugins": [as_json(each) | {"later_tag": later.get(each.name) or None} for each in comparisons],
        "behind": [each.name for each in comparisons if each.is_behind],
        "failed": failed,
    }
    if request.check:
        return Plan(Change(marketplace.root), notes, problems, "Run `dtm update`." if moving else "", data)
    if request.is_dry_run:
        data["commands"] = [
            command for each in moving if (command := _exact_command(marketplace, each, request))
        ]
        notes += (
            ["To apply just this, although upstream may move:", *(f"  {each}" for each in data["commands"])]
            if data["commands"]
            else []
        )
        for each in (each for each in moving if each.is_pin):
            edit.change.effects_elsewhere += diff_files(each.name, each.old_files, each.new_files)
    new_versions = {each.name: each.assessment.version for each in moving if each.assessment}
    return Plan(
        edit.save(), notes, problems + edit.warnings + unmet_ranges(marketplace, new_versions), data=data
    )


def _compare_all(
    marketplace: Marketplace, downloads: Downloads, request: UpdateRequest, is_forced: bool
) -> tuple[list[Comparison], dict[str, _Failure]]:
    updatables = _updatable(marketplace, request)
    # git reads its whole index for each question, so one question for each copy would take quadratic time.
    wanted: list[str] = []
    for copy in (each for each in updatables if isinstance(each, Copy)):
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
    """The named plugins, or all that have an upstream."""
    found: list[Copy | Pin] = []
    for plugin in marketplace.named_or_all(request.names):
        remote, origin = remote_of(plugin), marketplace.config.origins.get(plugin.name)
        if not origin and request.names and plugin.name == mod_name(marketplace):
            origin = Origin(BUNDLED)
        if remote and remote.source and (remote.pin or request.to):
            found.append(
                Pin(marketplace, plugin, remote, PinnedSource(remote.source, remote.pin), request.to)
            )
        elif origin and not remote:
            found.append(Copy(marketplace, plugin, origin, request.to))
        elif request.names:
            raise DtmError(
                f"{plugin.name} has no upstream: it is no copy made by `dtm add`, and no pinned link."
            )
    return found


def _move(edit: Edit, comparison: Comparison, force: bool) -> None:
    plugin, assessment, name = (
        edit.marketplace.by_name[comparison.name],
        comparison.assessment,
        HOST.quote(comparison.name),
    )
    if not assessment:
        cause = "It has local edits, and its source no longer has the files that it was copied from, so they cannot be merged."
        if comparison.conflicts:
            cause = f"Its local edits clash with upstream's in {first_few(comparison.conflicts, 10)}, so it stays as it is."
        keep = ""
        if comparison.conflicts:
            keep = (
                f"`dtm show {name} --patch` shows them. To keep them, undo those that clash, update, and make "
                "them again: the others are merged. Or "
            )
        raise DtmError(
            cause, f"{keep}`dtm update {name} --force` goes on, and moves all of them to a backup."
        )
    warnings = assessment.refuse_errors(force)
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
    source, commit = comparison.upstream
    if not commit:
        return None
    to = f"{source.ref}@{commit}" if source.ref and not is_commit(source.ref) and request.to else commit
    place = [] if marketplace.root == locate.find_root(None) else ["-m", str(marketplace.root)]
    return HOST.command_line(
        ["dtm", "update", comparison.name, "--to", to, *(["--force"] if request.force else []), *place]
    )
