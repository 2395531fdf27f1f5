from contextlib import nullcontext
from typing import Annotated

import typer

from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import (
    Json,
    MarketplaceOption,
    OnlineSite,
    PublishedRef,
    WithCredentials,
    require_online,
)
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.components.plugin import TOP_LEVEL_CATALOG
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.revisions import at_revision
from defer_tools_cli.publishing.export import export, require_export_url
from defer_tools_cli.publishing.remote_plugins import RemotePlugins
from defer_tools_cli.reporting import counted


def run(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The output folder, which you then upload.")],
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="The https address at which DIR will be served.")
    ],
    ref: PublishedRef = None,
    force: Annotated[bool, typer.Option("--force", help="Export despite validation errors.")] = False,
    online: OnlineSite = False,
    with_credentials: WithCredentials = False,
    marketplace: MarketplaceOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the files that would be written, and change nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write the marketplace and its site for a static host.

    For GitHub Pages, S3, nginx or any CDN. Exporting again writes only what changed.

    Example: dtm export public --url https://example.com/plugins
    """
    require_online(with_credentials, online)
    base, target = require_export_url(url), locate.real(folder)
    root = session.find_root(marketplace, dry_run, fallback="outside CI")
    session.recover(root)
    with at_revision(root, ref) if ref else nullcontext() as checkout:
        published = checkout.path if checkout else root
        remotes = RemotePlugins(with_credentials, output.warn) if online else None
        if remotes:
            with output.progress_bar("Fetching", in_pipe=True) as progress:
                remotes.fetch(Marketplace(published), progress)
        with output.progress_bar("Exporting"):
            done = export(
                root,
                published,
                target,
                url=base,
                force=force,
                dry_run=dry_run,
                remotes=remotes,
                tell=output.note,
            )
    catalog = f"{base}/{TOP_LEVEL_CATALOG}"
    if as_json:
        about = {
            "marketplace": str(root),
            "folder": str(target),
            "url": catalog,
            "page": f"{base}/",
            "dry_run": dry_run,
        }
        output.say_json(about | {"changed": bool(done.written or done.removed)} | done._asdict())
        return
    session.say_marketplace(Marketplace(root))
    counts = (
        f"{counted(len(done.written), 'file')} to write, {len(done.removed):,} to remove"
        if dry_run
        else f"Wrote {counted(len(done.written), 'file')} and removed {len(done.removed):,}"
    )
    say(f"{counts} in {target}; {done.unchanged:,} unchanged.")
    if dry_run:
        for path in done.written:
            say(f"  {path}")
    else:
        say(f"Upload it, {TOP_LEVEL_CATALOG} last. Users then run:")
        say(Styled(f"  {as_typed(['marketplace', 'add', catalog])}", "bold"))
