from pathlib import Path
from typing import Annotated

import typer

from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.findings import show_checks
from defer_tools_cli.cli.options import DryRun, Json, MarketplaceOption, complete_plugins, separate_names
from defer_tools_cli.marketplace import locate
from defer_tools_cli.setup.team_settings import (
    TEAMMATE_STEPS,
    check_settings_file,
    plan_write,
    remote_url,
    source_at,
    team_settings,
    teammate_commands,
    warning_about,
)


def run(
    plugins: Annotated[
        list[str] | None,
        typer.Argument(metavar="PLUGIN", autocompletion=complete_plugins, help="Plugins to enable."),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="Where users get the marketplace. Default: its git remote."
        ),
    ] = None,
    ref: Annotated[
        str | None, typer.Option("--ref", metavar="REF", help="The branch or tag for users to follow.")
    ] = None,
    managed: Annotated[
        bool,
        typer.Option(
            "--managed",
            help="Print managed settings, which turn on automatic updates and allow no other marketplace.",
        ),
    ] = False,
    auto_update: Annotated[
        bool, typer.Option("--auto-update", help="Have Claude Code update the plugins by itself.")
    ] = False,
    write: Annotated[
        bool,
        typer.Option("--write", help="Merge the settings into .claude/settings.json in the current folder."),
    ] = False,
    check: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Instead, check this settings file for misspelt, renamed and removed plugins, and outdated permission rules.",
        ),
    ] = None,
    marketplace: MarketplaceOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Print the settings that give a team these plugins.

    Example: dtm settings reviews --write
    """
    if (check and (plugins or write or managed)) or (managed and write):
        raise typer.BadParameter(
            "use only one of --check, --managed and --write, and give no plugin names with --check."
        )
    opened = session.open_marketplace(marketplace, as_json=as_json or not check, fallback="outside CI")
    if check:
        show_checks(opened.root, check_settings_file(opened, Path(check)), as_json, "No failure.")
        return
    source = source_at(url or remote_url(opened), ref or "")
    chosen = [opened.plugin(name).name for name in separate_names(plugins)]
    values = team_settings(opened.name, source, chosen, is_managed=managed, auto_update=auto_update)
    commands = teammate_commands(opened.name, source, chosen)
    if write:
        path = locate.real(".claude/settings.json")
        session.report(
            session.apply(path.parent, lambda: plan_write(path, values, commands), dry_run), as_json
        )
    else:
        output.say_json(values)
        if chosen and not managed:
            output.note(TEAMMATE_STEPS, *commands)
    if warning := warning_about(source):
        output.warn(warning)
    if managed:
        output.note(
            "strictKnownMarketplaces forbids every marketplace that it does not list, and plugins in users' own "
            'skills folders. Add any others that you allow; {"source": "skills-dir"} allows those folders.'
        )
