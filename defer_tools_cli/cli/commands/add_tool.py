from typing import Annotated

import typer

from defer_tools_cli.cli.options import (
    ENTRY_HELP,
    DryRun,
    Json,
    ListScope,
    MarketplaceOption,
    UnknownTool,
    choice,
    complete_tools,
    separate_names,
)
from defer_tools_cli.cli.tool_lists import edit_lists
from defer_tools_cli.deferral.edit import ListEdit
from defer_tools_cli.deferral.known import PRESETS


def run(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", autocompletion=complete_tools, help=ENTRY_HELP),
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="default|lean|max", help="Add a set of tools.")
    ] = None,
    scope: ListScope = None,
    force: UnknownTool = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Defer tools, servers, skills or agents.

    The lean preset is the default list with Agent, AskUserQuestion and ReportFindings. The max preset adds
    every skill and agent.

    Example: dtm add-tool --preset max --scope user
    """
    tools = [*(PRESETS[choice(preset, PRESETS, "--preset")] if preset else ()), *separate_names(names)]
    if not tools:
        raise typer.BadParameter("give a tool's name, or --preset.")
    edit_lists(marketplace, scope, ListEdit(defer=tools, force=force), dry_run, as_json)
