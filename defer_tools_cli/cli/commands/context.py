from typing import Annotated

import typer

from defer_tools_cli.cli import output
from defer_tools_cli.cli.measurements import show_breakdown
from defer_tools_cli.cli.options import Json, MarketplaceOption, Model
from defer_tools_cli.context.breakdown import break_down


def run(
    run_code: Annotated[
        bool,
        typer.Option(
            "--run-code",
            help="Start your MCP servers and hooks to measure them. They start again for each saving measured.",
        ),
    ] = False,
    model: Model = None,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Show where your context goes, and what would save most.

    Measures the first request of your own set-up in this folder, against a stub API on loopback. It needs
    no account, spends nothing and changes nothing. Where managed settings allow no probe, it answers from
    the last transcript.

    Example: dtm context
    """
    with output.progress_bar("Measuring") as progress:
        breakdown = break_down(model, run_code, progress)
    if as_json:
        output.say_json(breakdown.as_json())
    else:
        show_breakdown(breakdown)
