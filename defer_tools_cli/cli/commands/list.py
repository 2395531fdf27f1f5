from contextlib import suppress
from typing import Annotated

import typer

from defer_tools_cli.authoring.copies import is_patched
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import (
    Json,
    MarketplaceOption,
)
from defer_tools_cli.cli.output import Styled, Text, say
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import inventory, named_by_entry
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.origin import BUNDLED
from defer_tools_cli.marketplace.releases import drifted
from defer_tools_cli.marketplace.search import search, suggestion_for
from defer_tools_cli.marketplace.search_index import fields_of, index_of
from defer_tools_cli.marketplace.summary import summarize
from defer_tools_cli.reporting import DtmError, counted
from defer_tools_cli.vcs.history import NoHistoryError


def run(
    query: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="QUERY",
            help="Words to find in names, descriptions, tags and components. The best match comes first.",
        ),
    ] = None,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """List or search the plugins.

    A * marks a plugin that changed since its version was set, (patched) a copy with local edits, and (held)
    one that `update` skips.

    Example: dtm list review
    """
    opened = session.open_marketplace(marketplace, as_json)
    words = " ".join(query or ()).strip()
    hits = _matching(opened, words) if words else {}
    plugins = list(hits) if words else opened.plugins
    reasons = {plugin.name: f"({why}) " for plugin, why in hits.items() if why}
    try:
        drift, unknown = drifted(opened.tree, plugins), ""
    except NoHistoryError as error:
        drift, unknown = {}, error.cause
    summaries = [summarize(plugin) for plugin in plugins]
    patched = _patched_names(opened, plugins)
    if as_json:
        marks = [
            {
                "drifted": None if unknown else summary.name in drift,
                "patched": summary.name in patched,
                "held": opened.holds.get(summary.name),
            }
            for summary in summaries
        ]
        output.say_json([vars(summary) | mark for summary, mark in zip(summaries, marks, strict=True)])
        return
    rows: list[list[Text]] = [
        [
            Styled(summary.name, "cyan"),
            Styled(f"{summary.version}*", "yellow") if summary.name in drift else summary.version or "-",
            f"{'(held) ' if summary.name in opened.holds else ''}{'(patched) ' if summary.name in patched else ''}"
            f"{reasons.get(summary.name, '')}{summary.description}",
        ]
        for summary in summaries
    ]
    if rows:
        output.table(["Plugin", "Version", "Description"], rows)
    total = counted(len(opened.plugins), "plugin")
    say(Styled(f"{len(rows)} of {total} match." if query else f"{total}.", "dim"))
    if drift:
        say(Styled("* Changed since its version was set. `dtm bump --changed` releases that.", "yellow"))
    elif unknown and opened.root != locate.personal_root():
        say(Styled(f"Unreleased changes are not marked. {unknown}", "dim"))


def _matching(marketplace: Marketplace, query: str) -> dict[Plugin, str]:
    """The plugins that match, best first, each with a quote of what matched if that is not in view."""
    plugins = marketplace.plugins
    index = index_of(
        [fields_of(summarize(plugin), inventory(plugin) + named_by_entry(plugin)) for plugin in plugins]
    )
    hits = search(index, query)
    if not hits and (suggestion := suggestion_for(index, query)):
        output.note(f'Did you mean "{suggestion}"?')
    return {plugins[hit.plugin]: hit.why for hit in hits}


def _patched_names(marketplace: Marketplace, plugins: list[Plugin]) -> set[str]:
    """The names of the copied plugins that have local edits."""
    # Listing must work however broken the rest is. The mod is left out, since comparing it needs a parser.
    with suppress(DtmError):
        origins = {
            name: origin for name, origin in marketplace.config.origins.items() if origin.source != BUNDLED
        }
        if copies := [plugin for plugin in plugins if plugin.name in origins and plugin.is_present]:
            return {plugin.name for plugin in copies if is_patched(plugin, origins[plugin.name])}
    return set()
