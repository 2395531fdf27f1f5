"""What `update` finds for a plugin: up to date, ready, conflicted or failed. And that as text and JSON."""

from typing import Any, NamedTuple

from defer_tools_cli.audit.inventory import Inventory
from defer_tools_cli.audit.wording import values_of, what_changed
from defer_tools_cli.authoring.merging import Conflict
from defer_tools_cli.authoring.staging import Assessment
from defer_tools_cli.authoring.upstream.commits import Commits
from defer_tools_cli.marketplace.origin import Origin, PinnedSource
from defer_tools_cli.reporting import DtmError, counted, first_few
from defer_tools_cli.system.blobs import Files

_MOST_FILES_SHOWN = 15
_MOST_COMMITS_SHOWN = 10


class Comparison(NamedTuple):
    """How a plugin stands to its upstream. `origin` is the record for dtm.toml, which only a copy has."""

    name: str
    version: str
    upstream: PinnedSource
    origin: Origin | None = None
    is_behind: bool = False
    is_edited: bool = False
    commits: Commits = Commits()


class UpToDate(NamedTuple):
    comparison: Comparison


class Ready(NamedTuple):
    """New files and a new entry, with the result of their checks. `before` is the audit of the old ones."""

    comparison: Comparison
    old_files: Files
    new_files: Files
    changed_files: dict[str, str]
    entry: dict[str, Any]
    before: Inventory
    assessment: Assessment
    warnings: list[str]
    is_merged: bool = False

    @property
    def audit_changes(self) -> list[str]:
        return what_changed(self.before, self.assessment.inventory, self.changed_files)


class Conflicted(NamedTuple):
    """Local edits that cannot be merged: they have `conflicts`, or what they were made to is lost."""

    comparison: Comparison
    changed_files: dict[str, str]
    conflicts: dict[str, Conflict]
    is_original_lost: bool = False
    # Whether an update that waits has these very conflicts.
    are_written: bool = False


class Failed(NamedTuple):
    error: DtmError


def changes_between(old: Files, new: Files) -> dict[str, str]:
    """Each file that differs, and how."""
    return {
        name: "added" if name not in old else "removed" if name not in new else "changed"
        for name in sorted(old | new)
        if old.get(name) != new.get(name)
    }


def described(outcome: Ready | Conflicted, check: bool) -> list[str]:
    """The lines about one plugin's update: its version, audit changes, commits, changed files and local edits."""
    comparison, files = outcome.comparison, outcome.changed_files
    old, new = comparison.version, _version_after(outcome)
    version = f" {old or 'no version'} -> {new}" if old != new else f" {old}".rstrip()
    lines = [f"{comparison.name} is behind:{version}" if check else f"Updated {comparison.name}{version}"]
    if comparison.upstream.revision:
        lines[0] += f" ({'upstream' if check else 'now'} at {comparison.upstream.revision[:12]})"
    if isinstance(outcome, Ready):
        lines += [f"  ! {change}" for change in outcome.audit_changes]
    commits = [f"  commit  {subject}" for subject in comparison.commits.taken]
    commits += [f"  undoes  {subject}" for subject in comparison.commits.undone]
    lines += commits[:_MOST_COMMITS_SHOWN]
    if len(commits) > _MOST_COMMITS_SHOWN:
        lines.append(f"  and {counted(len(commits) - _MOST_COMMITS_SHOWN, 'more commit')}")
    lines += [f"  {how:8}{path}" for path, how in list(files.items())[:_MOST_FILES_SHOWN]]
    if len(files) > _MOST_FILES_SHOWN:
        lines.append(f"  and {len(files) - _MOST_FILES_SHOWN} more files")
    if isinstance(outcome, Conflicted) and outcome.conflicts:
        lines.append(f"  Its local edits conflict in {first_few(list(outcome.conflicts), 10)}.")
    elif comparison.is_edited and check:
        lines.append("  It has local edits.")
    elif comparison.is_edited and isinstance(outcome, Ready):
        lines.append(f"  Its local edits are {'merged in' if outcome.is_merged else 'in the backup'}.")
    return lines


def as_json(outcome: UpToDate | Ready | Conflicted) -> dict[str, Any]:
    comparison = outcome.comparison
    ready = outcome if isinstance(outcome, Ready) else None
    ran = values_of(ready.before.runs) if ready else []
    return {
        "name": comparison.name,
        "behind": comparison.is_behind,
        "edited": comparison.is_edited,
        "from": comparison.version or None,
        "to": _version_after(outcome) or None,
        "commit": comparison.upstream.revision or None,
        "commits": comparison.commits._asdict(),
        "files": outcome.changed_files if comparison.is_behind and not isinstance(outcome, UpToDate) else {},
        "new_runs": [command for command in ready.assessment.runs if command not in ran] if ready else [],
        "audit_changes": ready.audit_changes if ready else [],
        "conflicts": list(outcome.conflicts) if isinstance(outcome, Conflicted) else [],
    }


def _version_after(outcome: UpToDate | Ready | Conflicted) -> str:
    return outcome.assessment.version if isinstance(outcome, Ready) else outcome.comparison.version
