"""Whether the mod has its effect, measured in the user's own set-up."""

from functools import partial

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.claude_code.probe import Probe, RedirectedError
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.claude_code.setting_effects import PROVIDER_VARIABLE
from defer_tools_cli.context.measure import EditedModError, Saving, measure_saving, request_with_mod
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.context.setup_probe import SetupProbe, Variant
from defer_tools_cli.deferral.entries import is_skill_or_agent
from defer_tools_cli.deferral.mod import read_mod
from defer_tools_cli.deferral.releases import copy_in_use, is_out_of_date
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.setup.blockers import is_on, mods_are_managed
from defer_tools_cli.validation.findings import Finding

_NOT_MEASURED = "The mod's effect was not measured."


def check_effect(marketplace: Marketplace, run_code: bool) -> Finding:
    """Check that the mod makes the first request smaller: the user's own, if this is the copy that they use."""
    if mods_are_managed():
        return Finding(
            "effect",
            "warning",
            f"{_NOT_MEASURED} allowManagedHooksOnly keeps it out of a probe.",
            "Run /defer-tools.",
        )
    try:
        mod, probe, in_use = read_mod(marketplace), Probe.prepare(run_code=run_code), copy_in_use()
        if not in_use or in_use.installed.marketplace_name != marketplace.name:
            return Finding(
                "effect",
                "passed",
                f"The mod works in a bare Claude Code. {measure_saving(probe, mod, run_code)}",
            )
        # A mod that does not load even there is broken, whatever the settings.
        request_with_mod(probe, mod, run_code)
        setup_probe = SetupProbe(probe, OwnSetup(), run_code)
        variants = Variant(without=in_use.installed.id), Variant()
        before, after = probe.side_by_side(
            [partial(setup_probe.first_request, variant) for variant in variants]
        )
    except (EditedModError, RedirectedError) as error:
        return Finding("effect", "warning", f"{_NOT_MEASURED} {error.cause}", error.next_step)
    except DtmError as error:
        return Finding("effect", "error", error.cause, error.next_step or "Run `claude update`.")
    if failure := _why_no_effect(
        setup_probe, after, in_use.mod.plugin.declared("name"), not is_out_of_date(in_use.mod)
    ):
        return failure
    if after.size >= before.size:
        return Finding(
            "effect",
            "warning",
            "The mod loads, but its list saves nothing.",
            "Run `dtm add-tool --preset default`.",
        )
    whole = f"First request: {before.size:,} -> {after.size:,} bytes."
    return Finding(
        "effect",
        "passed",
        f"The mod works in your set-up. {Saving(probe.version, before, after, [])} {whole}",
    )


def check_provider() -> list[Finding]:
    """A warning if Claude Code uses a cloud provider, which no probe may do."""
    variables = settings.effective_variables()
    return [
        Finding(
            "effect",
            "warning",
            f"{name} is set. dtm cannot reproduce a cloud provider, where ToolSearch may be off.",
            "Run /defer-tools in Claude Code, which says so if it is.",
        )
        for name, value in variables.items()
        if PROVIDER_VARIABLE.fullmatch(name) and is_on(value.strip().lower())
    ]


def _why_no_effect(setup_probe: SetupProbe, request: Request, mod: str, has_search: bool) -> Finding | None:
    """The failure that the user's own first request shows, if any."""
    if reason := request.mod_failure(mod):
        return Finding(
            "effect",
            "error",
            f"The mod does not load with your settings: {reason}",
            "Remove what turns mods off.",
        )
    if names.TOOL_SEARCH not in request.loaded:
        message = (
            f"ToolSearch is off with your settings and your model, {request.model}, so no tool is deferred."
        )
        return Finding(
            "effect", "error", message, "Use a model that has it, and remove any setting that turns it off."
        )
    entries = [entry for entry in setup_probe.lists.entries_in("deferred") if is_skill_or_agent(entry)]
    if entries and has_search and not any(tool.endswith("__SkillSearch") for tool in request.loaded):
        message = f"The mod's SkillSearch tool is removed, so {entries[0]} saves nothing."
        fix = f"Narrow the rule of permissions.deny, such as mcp__*, or the agent's tools, to admit mcp__{mod}__SkillSearch."
        return Finding("effect", "error", message, fix)
    return None
