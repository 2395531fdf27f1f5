from typing import Annotated

import typer

from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    MarketplaceOption,
    UnknownTool,
    choice,
    complete_tools,
)
from defer_tools_cli.cli.tool_lists import edit_lists
from defer_tools_cli.deferral.known import PRESETS


def run(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", autocompletion=complete_tools, help="Tools, in any letter case."),
    ] = None,
    preset: Annotated[str | None, typer.Option(metavar="default|lean", help="Add a set of tools.")] = None,
    force: UnknownTool = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Defer tools: move them behind ToolSearch.

    The lean preset is the default list with Agent, AskUserQuestion and ReportFindings.

    Example: dtm add-tool ReportFindings
    """
    tools = [*(PRESETS[choice(preset, PRESETS, "--preset")] if preset else ()), *(names or ())]
    if not tools:
        raise typer.BadParameter("give a tool's name, or --preset.")
    edit_lists(marketplace, dry_run, as_json, defer=tools, force=force)
