from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    ListScope,
    MarketplaceOption,
    ToolNames,
    separate_names,
)
from defer_tools_cli.cli.tool_lists import edit_lists
from defer_tools_cli.deferral.edit import ListEdit


def run(
    names: ToolNames,
    scope: ListScope = None,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Take entries out of either list.

    Claude Code then places them as it would without the mod.

    Example: dtm remove-tool Workflow
    """
    edit_lists(marketplace, scope, ListEdit(remove=separate_names(names)), dry_run, as_json)
