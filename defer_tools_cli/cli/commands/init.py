import os
from typing import Annotated

import typer

from defer_tools_cli.authoring.init import plan_init
from defer_tools_cli.cli import session
from defer_tools_cli.cli.options import (
    DryRun,
    Json,
)
from defer_tools_cli.marketplace import locate


def run(
    folder: Annotated[str | None, typer.Argument(metavar="DIR", help="Default: the current folder.")] = None,
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Default: made from the folder's name.")
    ] = None,
    owner: Annotated[
        str, typer.Option(metavar="TEXT", help="Default: your name in git.", show_default=False)
    ] = "",
    description: Annotated[
        str, typer.Option(metavar="TEXT", help="What the marketplace offers.", show_default=False)
    ] = "",
    empty: Annotated[bool, typer.Option("--empty", help="Leave defer-tools out.")] = False,
    marketplace: Annotated[
        str | None, typer.Option("--marketplace", "-m", metavar="DIR", help="The same as DIR.")
    ] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Create a marketplace, without overwriting anything.

    Example: dtm init team-plugins
    """
    root = locate.real(folder or marketplace or os.environ.get(locate.MARKETPLACE_VARIABLE) or ".")
    session.report(
        session.apply(root, lambda: plan_init(root, name, owner, description, empty), dry_run), as_json
    )
