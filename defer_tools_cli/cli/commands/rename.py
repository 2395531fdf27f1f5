from typing import Annotated

import typer

from defer_tools_cli.authoring.rename import plan_rename
from defer_tools_cli.cli import session
from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    MarketplaceOption,
    complete_plugins,
)


def run(
    old: Annotated[
        str, typer.Argument(metavar="OLD", autocompletion=complete_plugins, help="The plugin's current name.")
    ],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Rename a plugin, and migrate its installed copies.

    Changes its folder, its manifest, its catalog entry, the plugins that depend on it, and dtm.toml.

    Example: dtm rename reviews team-reviews
    """
    session.edit(marketplace, lambda opened: plan_rename(opened, old, new), dry_run, as_json)
