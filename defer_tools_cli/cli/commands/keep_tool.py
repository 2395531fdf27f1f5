from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    MarketplaceOption,
    ToolNames,
    UnknownTool,
)
from defer_tools_cli.cli.tool_lists import edit_lists


def run(
    names: ToolNames,
    force: UnknownTool = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Keep tools loaded that Claude Code would defer.

    Example: dtm keep-tool WebFetch
    """
    edit_lists(marketplace, dry_run, as_json, keep=names, force=force)
