from typing import Annotated

import typer

from defer_tools_cli.authoring.bump import plan_bump
from defer_tools_cli.cli import session
from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    MarketplaceOption,
    complete_plugins,
)
from defer_tools_cli.formats import versions


def run(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", autocompletion=complete_plugins, help="A plugin's name.")
    ] = None,
    level: Annotated[
        str | None, typer.Argument(metavar="LEVEL", help="major, minor, patch or X.Y.Z. Default: patch.")
    ] = None,
    changed: Annotated[
        bool,
        typer.Option(
            "--changed", help="Instead of NAME: bump every plugin that changed since its version was set."
        ),
    ] = False,
    tag: Annotated[
        bool, typer.Option("--tag", help="Commit the files that hold the version, and tag NAME--vVERSION.")
    ] = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Raise a version, so that changes reach users.

    Example: dtm bump --changed minor
    """
    if changed and not level and (name or "patch") in versions.LEVELS:
        name, level = None, name
    elif changed or not name:
        raise typer.BadParameter("give either a plugin's name or --changed.")
    step = level or "patch"
    if step not in versions.LEVELS and not versions.is_semver(step):
        raise typer.BadParameter(f"{step!r} is not major, minor, patch or a version such as 1.2.0.")
    session.edit(
        marketplace,
        lambda opened: plan_bump(opened, name, step, tag),
        dry_run,
        as_json,
        fallback="outside CI",
    )
