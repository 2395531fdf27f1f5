from typing import Annotated

import typer

from defer_tools_cli.claude_code import names
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import (
    Json,
    MarketplaceOption,
)
from defer_tools_cli.cli.output import Styled, Text, say
from defer_tools_cli.cli.tool_lists import say_if_not_in_use
from defer_tools_cli.deferral.known import is_mcp_tool, known_tools
from defer_tools_cli.deferral.mod import read_mod


def run(
    every: Annotated[bool, typer.Option("--all", help="Show every tool that dtm knows.")] = False,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Show the deferred and the kept tools.

    Example: dtm list-tools --all
    """
    opened = session.open_marketplace(marketplace, as_json)
    lists, known = read_mod(opened).lists, known_tools(opened.config.known_tools)
    others = sorted(known.difference(lists.deferred, lists.kept)) if every else []
    if as_json:
        extra = {"marketplace": str(opened.root)} | ({"others": others} if every else {})
        output.say_json({"deferred": lists.deferred, "kept": lists.kept} | extra)
    elif lists.deferred or lists.kept or others:
        places = [
            (lists.deferred, Styled("deferred", "green")),
            (lists.kept, Styled("kept", "cyan")),
            (others, Styled("-")),
        ]
        rows: list[list[Text]] = [
            [f"{name} *" if name in names.DEFERRED_BY_CLAUDE_CODE else name, place, _purpose(name, known)]
            for tools, place in places
            for name in tools
        ]
        output.table(["Tool", "List", "What it is for"], rows)
        if names.DEFERRED_BY_CLAUDE_CODE.intersection([*lists.deferred, *lists.kept, *others]):
            say(Styled("* Claude Code defers it anyway, unless it is kept.", "dim"))
    else:
        say("The lists are empty. `dtm add-tool --preset default` fills them.")
    say_if_not_in_use(opened)


def _purpose(name: str, known: frozenset[str]) -> str:
    if is_mcp_tool(name):
        return f"A tool of the MCP server {name.split('__')[1]}"
    return names.TOOL_PURPOSES.get(name, "" if name in known else "Not a tool that dtm knows")
