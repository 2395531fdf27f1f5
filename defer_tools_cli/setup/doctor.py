"""Why nothing is saved, or a plugin does not load: the checks of `dtm doctor`, some of which `install` shares."""

from collections.abc import Collection
from functools import partial
from typing import Any

from defer_tools_cli.claude_code import names, records, settings
from defer_tools_cli.claude_code.claude import Claude
from defer_tools_cli.claude_code.probe import Probe, RedirectedError, with_version
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.context.measure import (
    EditedModError,
    Saving,
    measure_saving,
    request_with_mod,
    require_measurable,
)
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.context.setup_probe import SetupProbe, Variant
from defer_tools_cli.deferral.entries import is_skill_or_agent
from defer_tools_cli.deferral.mod import Mod, mod_name, read_mod
from defer_tools_cli.deferral.releases import copy_in_use, is_out_of_date
from defer_tools_cli.deferral.scopes import mistakes_in, read_layers
from defer_tools_cli.formats import versions
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.locate import update_command
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.setup import blockers, registration
from defer_tools_cli.setup.repair import shared_settings_kept
from defer_tools_cli.setup.wanted import Wanted, check_source, compare, wanted_marketplaces
from defer_tools_cli.system.host import HOST
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.findings import Finding, all_pass, listing
from defer_tools_cli.validation.target import whole_marketplace

_NOT_MEASURED = "The mod's effect was not measured."


def diagnose(marketplace: Marketplace | None, run_code: bool = False) -> list[Finding]:
    """Run every check of `dtm doctor`: of all that the settings ask for, and of the files of `marketplace`."""
    claude, found = _find_claude()
    wanted = wanted_marketplaces()
    mod = mod_name(marketplace) if marketplace else None
    enabled = registration.enabled_names(marketplace) if marketplace else set()
    # Whoever has chosen other plugins, and not the mod, is not told to install it.
    has_chosen = bool(enabled) or any("project" in each.plugins.values() for each in wanted)
    if has_chosen and mod not in enabled:
        mod = None
    checks = [found]
    try:
        checks += _check_wanted(claude, wanted)
        if marketplace and not any(each.name == marketplace.name and check_source(each) for each in wanted):
            checks.append(registration.check_registration(marketplace))
        if marketplace and mod and mod not in enabled and claude and all_pass(checks[1:]):
            checks.append(check_plugin(marketplace, mod, installed_plugins(claude, marketplace).get(mod, [])))
    except DtmError as error:
        checks.append(
            Finding("plugin", "error", error.cause, error.next_step or "Run that command yourself.")
        )
    if marketplace:
        checks += check_files(marketplace, enabled | ({mod} if mod else set()))
    if marketplace and mod:
        copy = registration.check_copy(marketplace, mod)
        # Say nothing that an earlier failure already explains, or that `--fix` will settle.
        is_settled = any(check.rule == "copy" for check in checks)
        if not is_settled and (copy.severity == "error" or mod in enabled or all_pass(checks)):
            checks.append(copy)
        checks += check_lists(marketplace)
    if mod or (not marketplace and copy_in_use()):
        checks += blockers.check_settings()
        if claude:
            checks += [check_effect(marketplace, run_code), *blockers.check_provider()]
    else:
        checks += blockers.check_readable()
    return checks


def _check_wanted(claude: Claude | None, marketplaces: list[Wanted]) -> list[Finding]:
    """Compare each marketplace with the settings, and ask Claude Code whether its other plugins load."""
    checks = []
    for wanted in marketplaces:
        if fault := check_source(wanted):
            checks.append(fault)
        if catalog := wanted.catalog:
            differences = compare(wanted, catalog)
            checks += differences
            explained = {difference.plugin for difference in differences}
            rows = installed_plugins(claude, catalog) if claude else {}
            checks += [
                check_plugin(catalog, name, rows[name])
                for name in wanted.plugins
                if name in rows and name not in explained and catalog.current_name(name) == name
            ]
    return checks


def _find_claude() -> tuple[Claude | None, Finding]:
    """The `claude` command, if there is one, and the check of its presence and version."""
    try:
        claude, version = with_version(Claude.find())
    except DtmError as error:
        return None, Finding("claude", "error", error.cause, error.next_step)
    if versions.is_lower(version, names.OLDEST_TRIED):
        message = (
            f"Claude Code {version} is too old: mods were tested only on {names.OLDEST_TRIED} and later."
        )
        return claude, Finding("claude", "error", message, "Run `claude update`.")
    return claude, Finding("claude", "passed", f"Claude Code {version} is at {claude.path}.")


def installed_plugins(claude: Claude, marketplace: Marketplace) -> dict[str, list[dict[str, Any]]]:
    """The rows of `claude plugin list` for this marketplace, by plugin name. Each scope has its own row."""
    rows: dict[str, list[dict[str, Any]]] = {}
    with shared_settings_kept():
        listed = claude.plugin("list")
    for row in listed:
        name, _, source = row["id"].rpartition("@")
        if source == marketplace.name:
            rows.setdefault(name, []).append(row)
    return rows


def check_plugin(marketplace: Marketplace, name: str, rows: list[dict[str, Any]]) -> Finding:
    """Check that a plugin is installed, enabled and free of load errors, from its `installed_plugins` rows."""
    plugin_id, fix = f"{name}@{marketplace.name}", f"dtm install {HOST.quote(name)}"
    errors = list(dict.fromkeys(str(error) for row in rows for error in row.get("errors") or []))
    if not rows:
        return Finding("plugin", "error", f"{plugin_id} is not installed.", f"Run `{fix}`.")
    if errors:
        message = f"{plugin_id} has load errors: {'; '.join(errors)}"
        return Finding("plugin", "error", message, "Run `dtm validate`.")
    if any(row["enabled"] for row in rows):
        return Finding("plugin", "passed", f"{plugin_id} is installed and enabled, with no load errors.")
    projects = [
        record["projectPath"] for record in records.installations(plugin_id) if record.get("projectPath")
    ]
    if projects and not settings.disabling_scope(plugin_id):
        message = f"{plugin_id} is installed for {projects[0]}, and is not enabled in this folder."
        return Finding(
            "plugin", "error", message, f"Work in that folder, or run `{fix}` to have it everywhere."
        )
    message = f"{plugin_id} is installed, but disabled."
    return Finding("plugin", "error", message, registration.how_to_enable(plugin_id, fix))


def check_files(marketplace: Marketplace, plugins: Collection[str]) -> list[Finding]:
    """A failure if `dtm validate` finds errors in the catalog or in `plugins`, and otherwise no check."""
    # Claude Code shows no error for most of what it drops.
    errors = [
        finding
        for finding in validate(whole_marketplace(marketplace.root)).of("error")
        if finding.plugin in (None, *plugins)
    ]
    message = f"`dtm validate` finds errors:\n{listing(errors)}"
    return [Finding("files", "error", message, "Run `dtm validate` for the fixes.")] if errors else []


def check_lists(marketplace: Marketplace) -> list[Finding]:
    """Report broken list files, and a copy of the mod that is out of date. All being well, there is no check."""
    try:
        mod = read_mod(marketplace)
    except DtmError:
        # The check of the effect names the cause.
        return []
    how_to_update = f"run `{update_command(marketplace.root, mod.plugin.name)}`"
    in_use = copy_in_use()
    if in_use and in_use.installed.marketplace_name == marketplace.name:
        mod, how_to_update = in_use.mod, in_use.how_to_update
    checks = []
    for layer in read_layers():
        if layer.fault:
            checks.append(Finding("lists", "error", f"{layer.fault} It is ignored.", "Fix or delete it."))
        checks += [Finding("lists", "error", *mistake) for mistake in mistakes_in(layer)]
    if is_out_of_date(mod):
        message = f"This copy of {mod.plugin.name} is old."
        checks.append(Finding("lists", "warning", message, f"To update it, {how_to_update}."))
    return checks


def check_effect(marketplace: Marketplace | None, run_code: bool) -> Finding:
    """Check that the mod makes the first request smaller: the user's own, if this is the copy that they use."""
    if blockers.mods_are_managed():
        message = f"{_NOT_MEASURED} allowManagedHooksOnly keeps it out of a probe."
        return Finding("effect", "warning", message, "Run /defer-tools.")
    try:
        if in_use := copy_in_use():
            require_measurable(in_use.mod.plugin, runs=True)
        probe = Probe.prepare(run_code=run_code)
        if marketplace and (not in_use or in_use.installed.marketplace_name != marketplace.name):
            saving = measure_saving(probe, read_mod(marketplace), run_code)
            return Finding("effect", "passed", f"The mod works in a bare Claude Code. {saving}")
        if not in_use:
            raise DtmError("No copy of the mod is in use.", "Run `dtm doctor --fix`.")
        # A mod that does not load even there is broken, whatever the settings.
        request_with_mod(probe, read_mod(marketplace) if marketplace else in_use.mod, run_code)
        setup_probe = SetupProbe(probe, OwnSetup(), run_code)
        without_mod = partial(setup_probe.first_request, Variant(without=in_use.installed.id))
        before, after = probe.side_by_side([without_mod, partial(setup_probe.first_request, Variant())])
    except (EditedModError, RedirectedError) as error:
        return Finding("effect", "warning", f"{_NOT_MEASURED} {error.cause}", error.next_step)
    except DtmError as error:
        return Finding("effect", "error", error.cause, error.next_step or "Run `claude update`.")
    if failure := _why_no_effect(setup_probe, after, in_use.mod):
        return failure
    if after.size >= before.size:
        message = "The mod loads, but its list saves nothing."
        return Finding("effect", "warning", message, "Run `dtm add-tool --preset default`.")
    saving = Saving(probe.version, before, after, [])
    whole = f"First request: {before.size:,} -> {after.size:,} bytes."
    return Finding("effect", "passed", f"The mod works in your set-up. {saving} {whole}")


def _why_no_effect(setup_probe: SetupProbe, request: Request, mod: Mod) -> Finding | None:
    """The failure that the user's own first request shows, if any."""
    name = mod.plugin.declared("name")
    if reason := request.mod_failure(name):
        message = f"The mod does not load with your settings: {reason}"
        return Finding("effect", "error", message, "Remove what turns mods off.")
    if names.TOOL_SEARCH not in request.loaded:
        message = (
            f"ToolSearch is off with your settings and your model, {request.model}, so no tool is deferred."
        )
        fix = "Use a model that has it, and remove any setting that turns it off."
        return Finding("effect", "error", message, fix)
    entries = [entry for entry in setup_probe.lists.entries_in("deferred") if is_skill_or_agent(entry)]
    has_search = any(tool.endswith("__SkillSearch") for tool in request.loaded)
    if entries and not has_search and not is_out_of_date(mod):
        message = f"The mod's SkillSearch tool is removed, so {entries[0]} saves nothing."
        fix = f"Narrow the rule of permissions.deny, such as mcp__*, or the agent's tools, to admit mcp__{name}__SkillSearch."
        return Finding("effect", "error", message, fix)
    return None
