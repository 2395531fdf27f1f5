from defer_tools_cli.cli.options import DryRun, EntriesOrPreset, Json, ListScope, MarketplaceOption, Preset
from defer_tools_cli.cli.tool_lists import edit_lists, entries_meant
from defer_tools_cli.deferral.edit import ListEdit


def run(
    names: EntriesOrPreset = None,
    preset: Preset = None,
    scope: ListScope = None,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Remove entries from the deferred or kept list.

    Claude Code then loads or defers them as it would without the mod. Removing the lean or max preset goes
    back to the default one.

    Example: dtm remove-tool Workflow
    """
    entries = entries_meant(names, preset, removing=True)
    edit_lists(marketplace, scope, ListEdit(remove=entries), dry_run, as_json)
