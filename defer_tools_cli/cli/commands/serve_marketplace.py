import sys
from contextlib import suppress
from typing import Annotated

import typer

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
from defer_tools_cli.cli.server_log import ServerLog
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.publishing.access import decide_access
from defer_tools_cli.publishing.remote_plugins import RemotePlugins
from defer_tools_cli.publishing.server import open_server
from defer_tools_cli.system.host import HOST

DEFAULT_PORT = 7857


def run(
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS", help="The address to listen on. A non-loopback one needs a token or --no-auth."
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(
            min=0,
            max=65535,
            metavar="N",
            help="The port to listen on; 0 picks a free one. Clients store it, so keep it the same.",
        ),
    ] = DEFAULT_PORT,
    token_file: Annotated[
        str | None, typer.Option(metavar="FILE", help="A file with the token. Default: $DTM_TOKEN.")
    ] = None,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Serve without a token, to anyone who can connect.")
    ] = False,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The public address, if dtm is behind a reverse proxy.")
    ] = None,
    ref: PublishedRef = None,
    force: Annotated[bool, typer.Option("--force", help="Start despite validation errors.")] = False,
    online: OnlineSite = False,
    with_credentials: WithCredentials = False,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Serve the marketplace over git, with a catalog page.

    Runs until Ctrl-C. Edits are served as you make them, and the folder is never written to.

    Example: dtm serve-marketplace --port 8080
    """
    require_online(with_credentials, online)
    access = decide_access(host, token_file, no_auth, public_url or "")
    root = session.find_root(marketplace, fallback="outside CI")
    session.recover(root)
    opened = Marketplace(root) if ref else Marketplace.open(root)
    log = ServerLog()
    remotes = RemotePlugins(with_credentials, log) if online else None
    with (
        open_server(opened.root, access, port=port, force=force, log=log, ref=ref, remotes=remotes) as server,
        suppress(KeyboardInterrupt),
    ):
        url, page = access.git_url(server.authority), f"{access.page_url(server.authority)}/"
        if as_json:
            output.say_json(
                {
                    "marketplace": str(opened.root),
                    "url": access.git_url(server.authority, False),
                    "page": page,
                }
            )
        else:
            session.say_marketplace(opened)
            say("Point Claude Code at it:" if ref else "Point Claude Code at it in either way:")
            for source in [url] if ref else [str(opened.root), url]:
                say(Styled(f"  claude plugin marketplace add {HOST.quote(source)}", "bold"))
            if access.token:
                say("Replace TOKEN with the token, percent-encoded. The catalog page does that for you.")
            say(f"Catalog page: {page}")
            say(Styled("Ctrl-C stops it.", "dim"))
        if names := server.state.snapshot.root_plugins:
            output.warn(
                f"The source of {', '.join(names)} is ./, which exposes the whole root.",
                "Only ignored and private files stay behind.",
            )
        sys.stdout.flush()
        server.run()
