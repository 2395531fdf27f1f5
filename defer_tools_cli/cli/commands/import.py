from typing import Annotated

import typer

from defer_tools_cli.authoring.importing.plan import IMPORTED_KINDS, ImportRequest, plan_import
from defer_tools_cli.cli import session
from defer_tools_cli.cli.options import DryRun, Json, MarketplaceOption, separate_names


def run(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="A project, its .claude folder, or a user's ~/.claude.")
    ],
    name: Annotated[str, typer.Option(metavar="TEXT", help="The new plugin's name.")],
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND|NAME,...",
            help=f"Take only these: a name, KIND:NAME, or any of {', '.join(IMPORTED_KINDS)}.",
        ),
    ] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Take a file or folder that would stay behind. Can be repeated."),
    ] = None,
    description: Annotated[
        str, typer.Option(metavar="TEXT", help="What the plugin does.", show_default=False)
    ] = "",
    force: Annotated[bool, typer.Option("--force", help="Import it despite validation errors.")] = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Make a plugin from a project's .claude folder.

    Takes its skills, commands, agents, output styles, workflows, hooks and MCP servers, with the scripts that
    they name. Secrets become variables, and local, ignored and untracked data stays behind. The project
    is not changed.

    Example: dtm import ../shop --name shop-tools
    """
    request = ImportRequest(
        folder, name, only=separate_names(only), description=description, force=force, include=include or ()
    )
    session.edit(marketplace, lambda opened: plan_import(opened, request), dry_run, as_json)
