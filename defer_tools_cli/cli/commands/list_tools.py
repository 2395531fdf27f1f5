from typing import Annotated

import typer

from defer_tools_cli.claude_code import names
from defer_tools_cli.cli import output
from defer_tools_cli.cli.options import (
    Json,
    ListScope,
    MarketplaceOption,
)
from defer_tools_cli.cli.output import Styled, Text, say
from defer_tools_cli.cli.tool_lists import choose_lists, say_if_not_in_use
from defer_tools_cli.deferral.entries import HOOK_ENTRIES, is_extended, is_mcp_tool, is_skill_or_agent
from defer_tools_cli.deferral.known import known_tools
from defer_tools_cli.deferral.scopes import Combined, Layer, mistakes_in, own_layer, read_layers


def run(
    every: Annotated[bool, typer.Option("--all", help="Show every tool that dtm knows.")] = False,
    scope: ListScope = None,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Show what is deferred and kept, and by which list.

    It shows all scopes combined, or with --scope that scope's list alone.

    Example: dtm list-tools --all
    """
    chosen = choose_lists(marketplace, scope, dry_run=False, as_json=as_json)
    layers = [own_layer(chosen.mod), *read_layers()]
    if scope:
        layers = [layer for layer in layers if layer.scope == chosen.scope]
    lists = Combined.of(layers)
    known = known_tools(chosen.marketplace.config.known_tools if chosen.marketplace else ())
    others = sorted(known.difference(lists)) if every else []
    if as_json:
        document = {
            "deferred": lists.entries_in("deferred"),
            "kept": lists.entries_in("kept"),
            "entries": [
                {"entry": entry, "list": place, "scope": layer.scope, "file": str(layer.path)}
                for entry, (place, layer) in lists.items()
            ],
            "listing_bytes": lists.listing_bytes,
            "marketplace": chosen.mod.plugin.tree.root,
        }
        output.say_json(document | {"others": others} if every else document)
    else:
        _show_table(lists, others, known)
        _show_budget_and_removals(lists, layers)
    for layer in layers:
        if layer.fault:
            output.warn(f"{layer.fault} It is ignored.")
        for mistake, fix in mistakes_in(layer):
            output.warn(f"{mistake} {fix}")
    say_if_not_in_use(chosen)


def _show_budget_and_removals(lists: Combined, layers: list[Layer]) -> None:
    if lists.budget_layer or any(map(is_skill_or_agent, lists)):
        source = f"from the {lists.budget_layer.scope} list" if lists.budget_layer else "the default"
        purpose = "for skills' and agents' names and standing descriptions"
        say(f"listing_bytes: {lists.listing_bytes:,} {purpose} ({source}).")
    for layer in layers:
        if removed := ", ".join(layer.removed):
            say(Styled(f"The {layer.scope} list cancels the inherited entries {removed}.", "dim"))


def _show_table(lists: Combined, others: list[str], known: frozenset[str]) -> None:
    if not lists and not others:
        say("The lists are empty. `dtm add-tool --preset default` fills them.")
        return
    places = {"deferred": Styled("deferred", "green"), "kept": Styled("kept", "cyan")}
    rows: list[list[Text]] = [
        [
            f"{name} *" if name in names.DEFERRED_BY_CLAUDE_CODE else name,
            *((places[lists[name].place], lists[name].layer.scope) if name in lists else ("-", "")),
            _purpose(name, known),
        ]
        for name in [*lists.entries_in("deferred"), *lists.entries_in("kept"), *others]
    ]
    output.table(["Entry", "List", "From", "What it is for"], rows)
    if names.DEFERRED_BY_CLAUDE_CODE.intersection([*lists, *others]):
        say(Styled("* Claude Code defers it anyway, unless it is kept.", "dim"))
    for scope, path in {layer.scope: layer.path for _, layer in lists.values() if layer.text}.items():
        say(Styled(f"{scope}: {path}", "dim"))


def _purpose(name: str, known: frozenset[str]) -> str:
    """The text for an entry's "What it is for" column."""
    if is_skill_or_agent(name):
        noun = name.partition("(")[0].lower()
        return (
            f"The description of each matching {noun}" if "*" in name else f"The description of this {noun}"
        )
    if name in HOOK_ENTRIES:
        return "Hook output that is in context already"
    if is_extended(name):
        return "Each matching MCP tool"
    if is_mcp_tool(name):
        return f"A tool of the MCP server {name.split('__')[1]}"
    return names.TOOL_PURPOSES.get(name, "" if name in known else "Not a tool that dtm knows")
