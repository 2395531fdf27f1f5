"""The next step that `update` advises, which must work as it is printed."""

from collections.abc import Sequence

from defer_tools_cli.authoring.compare import Comparison
from defer_tools_cli.authoring.upstream.downloads import Downloads
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.locate import update_command


def advice_after_check(
    marketplace: Marketplace, behind: list[Comparison], names: Sequence[str], to: str
) -> str:
    """How to update each plugin that is `behind`. `names` and `to` are as --check was given them."""

    def command(*arguments: str) -> str:
        return f"`{update_command(marketplace.root, *arguments, *(('--to', to) if to else ()))}`"

    special = {}
    for comparison in behind:
        name, assessment = comparison.name, comparison.assessment
        if comparison.conflicts:
            special[name] = f"{command(name)} writes out its conflicts for you to resolve."
        elif not assessment:
            special[name] = (
                f"{command(name, '--force')} drops its local edits, which cannot be merged, into a backup."
            )
        elif assessment.breaches:
            special[name] = (
                f"The new {name} breaks the policy, and cannot be taken: {assessment.breaches[0].message}"
            )
        elif assessment.errors:
            dropping = " and drops its local edits" if comparison.is_edited else ""
            special[name] = f"The new {name} has errors. {command(name, '--force')} accepts them{dropping}."
    ready = [comparison.name for comparison in behind if comparison.name not in special]
    plain = [f"Run {command(*(ready if special else names))}."] if ready else []
    return " ".join([*plain, *special.values()])


def advice_after_rollback(marketplace: Marketplace, downloads: Downloads, moved: Comparison) -> str:
    """How to keep a plugin that --to has moved from moving on, or "" if a plain update would not move it."""
    source, commit = moved.upstream
    if source.kind != "git" or downloads.newest_commit(source) == commit:
        return ""
    hold = update_command(marketplace.root, moved.name, "--hold", "REASON")
    return f"A plain update will move it forward again. To keep it here: `{hold}`"
