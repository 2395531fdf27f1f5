"""Why nothing is saved, or a plugin does not load."""

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.claude import Claude
from defer_tools_cli.claude_code.probe import with_version
from defer_tools_cli.deferral.mod import mod_name
from defer_tools_cli.formats import versions
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.setup import blockers, effect, loading, registration
from defer_tools_cli.validation.findings import Finding, all_pass


def diagnose(marketplace: Marketplace, run_code: bool = False) -> list[Finding]:
    """Run every check of `dtm doctor`."""
    mod = mod_name(marketplace)
    claude, found = _find_claude()
    registered = registration.check_registration(marketplace)
    checks = [found, registered]
    plugins = [mod] if mod else []
    if claude and registered.severity != "error":
        try:
            rows = loading.installed_plugins(claude, marketplace)
            migrating = set(map(marketplace.current_name, rows))
            plugins = [*(name for name in plugins if name not in migrating), *rows]
            checks += [loading.check_plugin(marketplace, name, rows.get(name, [])) for name in plugins]
        except DtmError as error:
            checks.append(
                Finding("plugin", "error", error.cause, error.next_step or "Run that command yourself.")
            )
    enabled = registration.enabled_names(marketplace)
    checks += loading.check_files(marketplace, enabled.union(plugins))
    if mod:
        copy = registration.check_copy(marketplace, mod)
        # Do not also warn that the mod is not enabled when an earlier failure already explains that.
        if copy.severity == "error" or mod in enabled or all_pass(checks):
            checks.append(copy)
        checks += loading.check_own_lists(marketplace)
    checks += blockers.check_settings()
    if mod and claude:
        checks += [effect.check_effect(marketplace, run_code), *effect.check_provider()]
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
