from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    MarketplaceOption,
    ToolNames,
)
from defer_tools_cli.cli.tool_lists import edit_lists


def run(
    names: ToolNames, marketplace: MarketplaceOption = None, dry_run: DryRun = False, as_json: Json = False
) -> None:
    """Take tools out of either list.

    Claude Code then places them as it would without the mod.

    Example: dtm remove-tool Workflow
    """
    edit_lists(marketplace, dry_run, as_json, remove=names)
