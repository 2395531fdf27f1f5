"""The catalog page, and each plugin's."""

import re
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.components.registry import KINDS_BY_NAME
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.publishing.access import Access
from defer_tools_cli.publishing.live import State
from defer_tools_cli.publishing.snapshot import Listing

if TYPE_CHECKING:
    from jinja2 import Environment

ASSETS = {"/static/style.css": "text/css", "/static/catalog.js": "text/javascript"}
_LONGEST_README = 200_000
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


def asset(path: str) -> bytes:
    return resources.files(__package__).joinpath("web", path.rpartition("/")[2]).read_bytes()


def catalog_page(state: State, access: Access, authority: str) -> str:
    listings = state.snapshot.listings
    present = {kind for listing in listings for kind in listing.kinds}
    return _render(
        "catalog.html",
        *(state, access, authority),
        base="",
        kinds=[kind for kind in KINDS_BY_NAME if kind in present],
        categories=sorted({listing.summary.category for listing in listings} - {""}),
    )


def plugin_page(state: State, access: Access, authority: str, listing: Listing) -> str:
    plugin_id = f"{listing.summary.name}@{state.snapshot.name}"
    readme = render_markdown(listing.readme[:_LONGEST_README])
    return _render(
        "plugin.html", state, access, authority, plugin_id, base="../", plugin=listing, readme=readme
    )


def render_markdown(text: str) -> str:
    """HTML with no raw tags and no pictures, whose links all lead to the web."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default")
    tokens = parser.parse(text)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"
        # The policy forbids inline styles.
        token.attrs.pop("style", None)
        for child in token.children or ():
            if child.type == "image":
                child.type, child.children = "text", None
            elif child.type == "link_open":
                href = str(child.attrs["href"])
                child.attrs = {"href": href, "rel": "noreferrer nofollow"} if _SAFE_LINK.match(href) else {}
    html: str = parser.renderer.render(tokens, parser.options, {})
    return html


def _render(
    template: str, state: State, access: Access, authority: str, plugin_id: str = "", **values: Any
) -> str:
    source = {"source": "git", "url": access.git_url(authority, with_placeholder=False)}
    settings: dict[str, Any] = {"extraKnownMarketplaces": {state.snapshot.name: {"source": source}}}
    commands = [["marketplace", "add", access.git_url(authority)]]
    if plugin_id:
        settings["enabledPlugins"] = {plugin_id: True}
        commands.append(["install", plugin_id])
    return (
        _templates()
        .get_template(template)
        .render(
            state=state,
            marketplace=state.snapshot,
            needs_token=bool(access.token),
            commands="\n".join(map(as_typed, commands)),
            settings=jsonedit.dump(settings).rstrip(),
            **values,
        )
    )


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("defer_tools_cli.publishing", "web")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.filters["segment"] = lambda name: quote(name, safe="", errors="replace")
    return templates
