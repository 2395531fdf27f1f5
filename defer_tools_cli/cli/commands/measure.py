from typing import Annotated

import typer

from defer_tools_cli.claude_code.probe import Probe
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.measurements import show_costs, show_saving
from defer_tools_cli.cli.options import (
    Json,
    MarketplaceOption,
    Model,
    RunCode,
    complete_plugins,
)
from defer_tools_cli.context.measure import measure_costs, measure_saving, require_measurable
from defer_tools_cli.deferral.mod import read_mod
from defer_tools_cli.reporting import DtmError


def run(
    plugins: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PLUGIN", autocompletion=complete_plugins, help="Measure these plugins' cost instead."
        ),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Measure every plugin's cost.")] = False,
    model: Model = None,
    run_code: RunCode = False,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Measure what the mod saves, or what plugins cost.

    Runs Claude Code with none of your set-up, against a stub API on loopback. To measure your own set-up, use
    `dtm context`. It needs no account and spends nothing. Exits with 1 if plugins are over a budget in dtm.toml.

    Example: dtm measure
    """
    if plugins and every:
        raise typer.BadParameter("give plugins or --all, not both.")
    if plugins or every:
        opened = session.open_marketplace(marketplace, as_json, fallback="outside CI")
    else:
        opened = session.open_marketplace(marketplace, as_json, own=True)
    about = {"marketplace": str(opened.root)}
    if not plugins and not every:
        mod = read_mod(opened)
        # Before the guard can advise --run-code, which would not help.
        require_measurable(mod.plugin, runs=True)
        with output.progress_bar("Measuring"):
            saving = measure_saving(Probe.prepare(model, run_code), mod, run_code)
        return output.say_json(saving.as_json() | about) if as_json else show_saving(saving)
    chosen = opened.named_or_all(plugins)
    with output.progress_bar("Measuring") as progress:
        probe = Probe.prepare(model, run_code, needs=["sideloading"])
        costs = measure_costs(probe, opened, chosen, run_code, progress)
    if as_json:
        output.say_json(costs.as_json() | about)
    else:
        show_costs(costs, run_code)
    if not run_code and (opened.config.prompt_budget, opened.config.tool_call_budget) != (None, None):
        output.warn("The budgets for prompts and tool calls were not checked: they need --run-code.")
    elif opened.config.tool_call_budget is not None:
        for cost in costs.plugins:
            if cost.hooks_not_tried:
                output.warn(
                    f"The budget for tool calls was not checked for the untried hooks of {cost.name}."
                )
    if costs.over_budget:
        raise DtmError(
            "\n".join(costs.over_budget),
            "Shorten descriptions or hooks' output, or raise the budget in dtm.toml.",
        )
    return None
