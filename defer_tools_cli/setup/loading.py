"""Whether installed plugins load, and whether the mod has its effect."""

from collections.abc import Collection
from typing import Any

from defer_tools_cli.claude_code import records, settings
from defer_tools_cli.claude_code.claude import Claude
from defer_tools_cli.deferral.mod import read_mod
from defer_tools_cli.deferral.releases import copy_in_use
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.locate import update_command
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.setup.registration import check_lists, how_to_enable
from defer_tools_cli.system.host import HOST
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.findings import Finding, listing
from defer_tools_cli.validation.target import whole_marketplace


def installed_plugins(claude: Claude, marketplace: Marketplace) -> dict[str, list[dict[str, Any]]]:
    """The rows of `claude plugin list` for this marketplace, by plugin name. Each scope has its own row."""
    rows: dict[str, list[dict[str, Any]]] = {}
    for row in claude.plugin("list"):
        name, _, source = row["id"].rpartition("@")
        if source == marketplace.name:
            rows.setdefault(name, []).append(row)
    return rows


def check_plugin(marketplace: Marketplace, name: str, rows: list[dict[str, Any]]) -> Finding:
    """Check that a plugin is installed, enabled and free of load errors, from its `installed_plugins` rows."""
    plugin_id, fix = f"{name}@{marketplace.name}", f"dtm install {HOST.quote(name)}"
    errors = list(dict.fromkeys(str(error) for row in rows for error in row.get("errors") or []))
    current = marketplace.current_name(name)
    if current is None:
        uninstall = f"Run `claude plugin uninstall {HOST.quote(plugin_id)}`."
        return Finding("plugin", "warning", f"{plugin_id} was removed from the marketplace.", uninstall)
    if current != name and current in marketplace.by_name:
        return Finding(
            "plugin", "passed", f"{plugin_id} was renamed to {current}, and Claude Code migrates it."
        )
    if not rows:
        return Finding("plugin", "error", f"{plugin_id} is not installed.", f"Run `{fix}`.")
    if errors:
        message = f"{plugin_id} has load errors: {'; '.join(errors)}"
        return Finding("plugin", "error", message, "Run `dtm validate`.")
    elsewhere = [record for record in records.installations(plugin_id) if record.get("projectPath")]
    if not any(row["enabled"] for row in rows) and elsewhere and not settings.disabling_scope(plugin_id):
        message = (
            f"{plugin_id} is installed for {elsewhere[0]['projectPath']}, and is not enabled in this folder."
        )
        return Finding(
            "plugin", "error", message, f"Work in that folder, or run `{fix}` to have it everywhere."
        )
    if not any(row["enabled"] for row in rows):
        return Finding(
            "plugin", "error", f"{plugin_id} is installed, but disabled.", how_to_enable(plugin_id, fix)
        )
    return Finding("plugin", "passed", f"{plugin_id} is installed and enabled, with no load errors.")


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


def check_own_lists(marketplace: Marketplace) -> list[Finding]:
    """Run `check_lists` on this marketplace's mod: on the installed copy, if Claude Code uses one."""
    try:
        mod = read_mod(marketplace)
    except DtmError:
        # The check of the effect names the cause.
        return []
    in_use = copy_in_use()
    if in_use and in_use.installed.marketplace_name == marketplace.name:
        return check_lists(in_use.mod, in_use.how_to_update)
    return check_lists(mod, f"run `{update_command(marketplace.root, mod.plugin.name)}`")
