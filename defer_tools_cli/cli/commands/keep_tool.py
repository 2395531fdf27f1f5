from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    ListScope,
    MarketplaceOption,
    ToolNames,
    UnknownTool,
    separate_names,
)
from defer_tools_cli.cli.tool_lists import edit_lists
from defer_tools_cli.deferral.edit import ListEdit


def run(
    names: ToolNames,
    scope: ListScope = None,
    force: UnknownTool = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Keep tools, skills or agents loaded, not deferred.

    'Plugin(NAME)' stands for all of that plugin's skills and agents.

    Example: dtm keep-tool WebFetch
    """
    edit_lists(marketplace, scope, ListEdit(keep=separate_names(names), force=force), dry_run, as_json)
