"""Options and completions that commands share."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

import typer

from defer_tools_cli.claude_code.reserved import is_well_formed
from defer_tools_cli.deferral.known import known_tools
from defer_tools_cli.deferral.mod import read_mod
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError


def choice(value: str, choices: Iterable[str], option: str) -> str:
    """Return `value` if it is one of `choices`, and otherwise raise a usage error about `option`."""
    if value not in choices:
        raise typer.BadParameter(f"{value!r} is not one of {', '.join(choices)}.", param_hint=option)
    return value


def separate_names(values: Iterable[str] | None) -> list[str]:
    """Split the arguments into names at commas and spaces, except inside parentheses."""
    return re.findall(r"(?:\([^()]*\)|[^\s,])+", " ".join(values or ()))


def complete_tools(context: typer.Context, incomplete: str) -> list[str]:
    names = set(known_tools())
    with suppress(DtmError):
        marketplace = _marketplace_of(context)
        names |= marketplace.config.known_tools
        lists = read_mod(marketplace).lists
        names.update(lists.deferred, lists.kept)
    return sorted(name for name in names if name.startswith(incomplete))


def complete_plugins(context: typer.Context, incomplete: str) -> list[str]:
    with suppress(DtmError):
        names = _marketplace_of(context).by_name
        return sorted(name for name in names if name.startswith(incomplete) and is_well_formed(name))
    return []


def _marketplace_of(context: typer.Context) -> Marketplace:
    return Marketplace.open(locate.find_root(context.params.get("marketplace")))


ENTRY_HELP = "A tool's name (in any case), 'mcp__server__*', 'Skill(name)', 'Skill(plugin:*)', 'Skill(*)' or 'Agent(...)'."


def _checked_scope(value: str | None) -> str | None:
    return value and choice(value, ("user", "project", "local"), "--scope")


ListScope = Annotated[
    str | None,
    typer.Option(
        metavar="user|project|local",
        callback=_checked_scope,
        help="Which lists to use. Without it, edits go to yours, or inside a marketplace to its defer-tools.",
    ),
]
SettingsScope = Annotated[
    str,
    typer.Option(
        metavar="user|project|local",
        callback=_checked_scope,
        help="Which of Claude Code's settings files to change.",
    ),
]
MarketplaceOption = Annotated[
    str | None,
    typer.Option(
        "--marketplace",
        "-m",
        metavar="DIR",
        help="The marketplace's folder. Default: $DTM_MARKETPLACE, else the nearest one, else your personal one.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show a diff, and change nothing.")]
ShowCommands = Annotated[bool, typer.Option("--dry-run", help="Show the commands, and run none.")]
ReportFormat = Annotated[
    str,
    typer.Option(
        "--format",
        metavar="FORMAT",
        callback=lambda value: choice(value, ("text", "json", "sarif", "github", "markdown"), "--format"),
        help="text, json, sarif, github or markdown.",
    ),
]
ChangedSince = Annotated[
    str | None, typer.Option("--since", metavar="REF", help="Only plugins that changed since REF.")
]
OnlyNew = Annotated[
    bool, typer.Option("--only-new", help="With --since: report, and fail on, only what REF does not have.")
]
PublishedRef = Annotated[
    str | None,
    typer.Option("--ref", metavar="REF", help="Publish this branch or tag, not the working folder."),
]
OnlineSite = Annotated[
    bool, typer.Option("--online", help="Fetch remote plugins, so that the site shows them in full.")
]
WithCredentials = Annotated[
    bool,
    typer.Option("--with-credentials", help="With --online: sign in as you, and show private plugins too."),
]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Show every finding, not the first few of each rule.")
]
RunCode = Annotated[bool, typer.Option("--run-code", help="Let plugins' own code run while measuring.")]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="The model to measure with.")]
UnknownTool = Annotated[bool, typer.Option("--force", help="Accept a name that dtm does not know.")]
ModByDefault = Annotated[
    list[str] | None,
    typer.Argument(metavar="PLUGIN", autocompletion=complete_plugins, help="Default: defer-tools."),
]
EveryByDefault = Annotated[
    list[str] | None,
    typer.Argument(metavar="PLUGIN", autocompletion=complete_plugins, help="Default: every plugin."),
]
PluginName = Annotated[
    str, typer.Argument(metavar="NAME", autocompletion=complete_plugins, help="A plugin's name.")
]
ToolNames = Annotated[
    list[str], typer.Argument(metavar="NAME", autocompletion=complete_tools, help=ENTRY_HELP)
]
EntriesOrPreset = Annotated[
    list[str] | None, typer.Argument(metavar="NAME", autocompletion=complete_tools, help=ENTRY_HELP)
]
Preset = Annotated[str | None, typer.Option(metavar="default|lean|max", help="A predefined set of entries.")]


def require_online(with_credentials: bool, online: bool) -> None:
    if with_credentials and not online:
        raise typer.BadParameter("it needs --online.", param_hint="--with-credentials")


def require_since(only_new: bool, since: str | None) -> None:
    if only_new and not since:
        raise typer.BadParameter("it needs --since REF.", param_hint="--only-new")
