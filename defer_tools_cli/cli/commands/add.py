from typing import Annotated

import typer

from defer_tools_cli.authoring.add import AddRequest, fetch_for_add, plan_add
from defer_tools_cli.authoring.upstream.downloads import open_downloads
from defer_tools_cli.authoring.upstream.typed_source import parse_source
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import (
    DryRun,
    Json,
    MarketplaceOption,
    separate_names,
)
from defer_tools_cli.marketplace.catalog import Marketplace


def run(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A folder, zip file, https zip, git URL, owner/repo, GitHub folder URL, or defer-tools.",
        ),
    ],
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The name to give it in this marketplace.")
    ] = None,
    ref: Annotated[str | None, typer.Option(metavar="TEXT", help="A branch, tag or commit.")] = None,
    path: Annotated[
        str | None, typer.Option(metavar="DIR", help="The plugin's folder within the source.")
    ] = None,
    plugin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A plugin to take, if the source is a marketplace. Can be repeated."
        ),
    ] = None,
    sha256: Annotated[
        str | None, typer.Option(metavar="HEX", help="The digest that a zip must have.")
    ] = None,
    link: Annotated[
        bool, typer.Option("--link", help="List it as a pinned remote source instead of copying it.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Add it despite validation errors.")] = False,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Add a plugin from a folder, a zip or a repository.

    It is validated and audited first, and none of its code runs.

    Example: dtm add anthropics/claude-code --plugin code-review
    """
    chosen = list(dict.fromkeys(separate_names(plugin))) or [""]
    if name and len(chosen) > 1:
        raise typer.BadParameter("it can be used with only one --plugin.", param_hint="--name")
    parsed = parse_source(source, ref or "", path or "", is_zip=bool(sha256))
    requests = [
        AddRequest(parsed._replace(plugin=plugin_name), name, link=link, sha256=sha256 or "", force=force)
        for plugin_name in chosen
    ]
    with open_downloads() as downloads:

        def fetch(opened: Marketplace) -> None:
            with output.progress_bar("Fetching", parsed.kind in ("git", "zip")) as downloads.progress:
                for request in requests:
                    fetch_for_add(opened, downloads, request)

        session.edit(
            marketplace, lambda opened: plan_add(opened, downloads, *requests), dry_run, as_json, fetch
        )
