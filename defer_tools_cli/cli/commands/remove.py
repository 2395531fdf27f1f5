from typing import Annotated

import typer

from defer_tools_cli.authoring.remove import plan_remove
from defer_tools_cli.cli import session
from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    MarketplaceOption,
    PluginName,
    complete_plugins,
)


def run(
    name: PluginName,
    delete: Annotated[bool, typer.Option("--delete", help="Also move its folder to a backup.")] = False,
    replaced_by: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            autocompletion=complete_plugins,
            help="Move its users and dependants to this plugin.",
        ),
    ] = None,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Take a plugin out of the catalog.

    Refuses while another plugin depends on it, unless it has a successor.

    Example: dtm remove reviews --delete
    """
    session.edit(marketplace, lambda opened: plan_remove(opened, name, delete, replaced_by), dry_run, as_json)
