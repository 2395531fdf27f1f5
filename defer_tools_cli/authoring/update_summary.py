"""The output of `update`, as text and as JSON."""

from typing import Any

from defer_tools_cli.authoring.compare import Comparison
from defer_tools_cli.reporting import counted, first_few
from defer_tools_cli.system.host import HOST

_MOST_FILES_SHOWN = 15


def summary(
    comparisons: list[Comparison], moving: list[Comparison], later_tags: dict[str, str], check: bool
) -> list[str]:
    """The lines that say which plugins are updated or behind, have a later tag, or are up to date."""
    notes = [line for comparison in moving for line in _described(comparison, check)]
    for comparison in comparisons:
        if tag := later_tags[comparison.name]:
            command = HOST.command_line(["dtm", "update", comparison.name, "--to", tag])
            notes.append(
                f"{comparison.name} is pinned to {comparison.upstream.source.ref}, and there is a {tag}: `{command}`"
            )
    moved = {comparison.name for comparison in moving}
    if current := [
        comparison.name
        for comparison in comparisons
        if comparison.name not in moved and not later_tags[comparison.name]
    ]:
        subject = current[0] if len(comparisons) == 1 else f"{len(current)} of {len(comparisons)} plugins"
        verb = "is" if len(current) == 1 else "are"
        if moving and not check:
            subject, verb = counted(len(current), "other plugin"), f"{verb} already"
        notes.append(f"{subject} {verb} up to date.")
    return notes


def _described(comparison: Comparison, check: bool) -> list[str]:
    """The lines about one plugin's update: its version, audit changes, changed files and local edits."""
    name, files = comparison.name, comparison.changed_files
    old, new = (
        comparison.version,
        comparison.assessment.version if comparison.assessment else comparison.version,
    )
    version = f" {old or 'no version'} -> {new}" if old != new else f" {old}".rstrip()
    commit = (
        f" ({'upstream' if check else 'now'} at {comparison.upstream.revision[:12]})"
        if comparison.upstream.revision
        else ""
    )
    lines = [f"{name} is behind:{version}{commit}" if check else f"Updated {name}{version}{commit}"]
    lines += [f"  ! {change}" for change in comparison.audit_changes]
    lines += [f"  {how:8}{path}" for path, how in list(files.items())[:_MOST_FILES_SHOWN]]
    if len(files) > _MOST_FILES_SHOWN:
        lines.append(f"  and {len(files) - _MOST_FILES_SHOWN} more files")
    if comparison.conflicts:
        lines.append(f"  Its local edits conflict in {first_few(list(comparison.conflicts), 10)}.")
    elif comparison.is_edited:
        lines.append(
            "  Its local edits are merged in."
            if comparison.is_merged and not check
            else "  It has local edits."
            if check
            else "  Its local edits are in the backup."
        )
    return lines


def as_json(comparison: Comparison) -> dict[str, Any]:
    return {
        "name": comparison.name,
        "behind": comparison.is_behind,
        "edited": comparison.is_edited,
        "from": comparison.version or None,
        "to": (comparison.assessment.version if comparison.assessment else comparison.version) or None,
        "commit": comparison.upstream.revision or None,
        "files": comparison.changed_files if comparison.is_behind else {},
        "new_runs": comparison.new_runs,
        "audit_changes": comparison.audit_changes,
        "conflicts": list(comparison.conflicts),
    }
