from typing import Annotated

import typer

from defer_tools_cli.authoring.scaffold import TEMPLATE_KINDS, plan_scaffold
from defer_tools_cli.cli import session
from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    MarketplaceOption,
    PluginName,
    choice,
    separate_names,
)


def run(
    name: PluginName,
    kinds: Annotated[
        list[str] | None,
        typer.Option(
            "--with", metavar="KIND,...", help=f"Any of {', '.join(TEMPLATE_KINDS)}. Default: skill."
        ),
    ] = None,
    description: Annotated[
        str, typer.Option(metavar="TEXT", help="What a new plugin does.", show_default=False)
    ] = "",
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Make a working plugin, or add components to one.

    Nothing is overwritten.

    Example: dtm scaffold reviews --with skill,hook
    """
    typed = [kind.lower() for kind in separate_names(kinds)] or ["skill"]
    chosen = list(dict.fromkeys(choice(kind.removesuffix("s"), TEMPLATE_KINDS, "--with") for kind in typed))
    session.edit(
        marketplace, lambda opened: plan_scaffold(opened, name, chosen, description), dry_run, as_json
    )
