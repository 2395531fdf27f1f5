from defer_tools_cli.cli.options import (
    DryRun,
    EntriesOrPreset,
    Json,
    ListScope,
    MarketplaceOption,
    Preset,
    UnknownTool,
)
from defer_tools_cli.cli.tool_lists import edit_lists, entries_meant
from defer_tools_cli.deferral.edit import ListEdit


def run(
    names: EntriesOrPreset = None,
    preset: Preset = None,
    scope: ListScope = None,
    force: UnknownTool = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Defer tools, servers, skills or agents, or drop hooks' repeats.

    The lean preset is the default list plus Agent, AskUserQuestion and ReportFindings. The max preset adds
    every skill and agent. 'Hook(EVENT)' or 'Hook(*)', which is in no preset, sends a hook's identical
    output once.

    Example: dtm add-tool --preset max
    """
    edit_lists(
        marketplace, scope, ListEdit(defer=entries_meant(names, preset), force=force), dry_run, as_json
    )
