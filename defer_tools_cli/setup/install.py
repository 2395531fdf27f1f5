"""Pointing Claude Code at the marketplace's folder, and installing from it."""

from collections.abc import Sequence

from defer_tools_cli.claude_code.claude import Claude, as_typed
from defer_tools_cli.components.plugin import CATALOG
from defer_tools_cli.deferral.mod import mod_name, require_mod_name
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.setup import blockers, doctor, registration
from defer_tools_cli.validation.findings import Finding


def install_commands(marketplace: Marketplace, names: Sequence[str], scope: str) -> list[list[str]]:
    """The arguments of each `claude plugin` call that `install` makes."""
    if marketplace.catalog.path != CATALOG:
        raise DtmError(
            f"Claude Code looks for the catalog only at {CATALOG}.", "`dtm validate --fix` moves it."
        )
    ids = [f"{marketplace.plugin(name).name}@{marketplace.name}" for name in _wanted(marketplace, names)]
    if option := next((plugin_id for plugin_id in ids if plugin_id.startswith("-")), None):
        raise DtmError(f"{option} is not a name that Claude Code can install.", "Run `dtm validate`.")
    calls = [["marketplace", "add", str(marketplace.root)], *(["install", plugin_id] for plugin_id in ids)]
    return [[*call, "--scope", scope] for call in calls]


def install(marketplace: Marketplace, names: Sequence[str], scope: str) -> Claude:
    """Register the marketplace and install the named plugins, or else the mod. Returns the program used."""
    commands = install_commands(marketplace, names, scope)
    try:
        claude = Claude.find()
    except DtmError as error:
        typed = "".join(f"\n  {as_typed(command)}" for command in commands)
        raise DtmError(error.cause, f"Where Claude Code is installed, run:{typed}") from error
    # Claude Code would silently point the name at this folder.
    if other := registration.name_is_taken_by(marketplace):
        raise DtmError(
            f"Claude Code already has a marketplace {marketplace.name}, from {other}. Nothing was changed.",
            f'Give this one another "name" in {CATALOG}. Or run `claude plugin marketplace remove '
            f"{marketplace.name}` yourself, which uninstalls that one's plugins and deletes their data.",
        )
    for command in commands:
        try:
            claude.plugin(*command)
        except DtmError as error:
            raise DtmError(error.cause, error.next_step or "`dtm validate` may show the cause.") from error
    return claude


def check_install(
    claude: Claude, marketplace: Marketplace, names: Sequence[str], scope: str, run_code: bool
) -> list[Finding]:
    """Check that what `install` installed loads, and measure the mod's effect."""
    wanted, rows = _wanted(marketplace, names), doctor.installed_plugins(claude, marketplace)
    checks = [registration.check_registration(marketplace)]
    checks += [doctor.check_plugin(marketplace, name, rows.get(name, [])) for name in wanted]
    checks += doctor.check_files(marketplace, wanted)
    mod = mod_name(marketplace)
    if mod and mod in wanted:
        obstacles = [
            registration.check_copy(marketplace, mod),
            *doctor.check_lists(marketplace),
            *blockers.check_settings(),
        ]
        checks += [check for check in obstacles if check.severity != "passed"]
        checks += [doctor.check_effect(marketplace, run_code), *blockers.check_provider()]
    if scope == "project":
        message = (
            ".claude/settings.json now holds the marketplace's absolute path, which others may not have."
        )
        fix = f"For a team, publish it, then: `dtm settings {' '.join(wanted)} --url ADDRESS --write`."
        checks.append(Finding("scope", "warning", message, fix))
    return checks


def _wanted(marketplace: Marketplace, names: Sequence[str]) -> list[str]:
    """The names of the plugins to install: `names` without repeats, or else the mod's."""
    return list(dict.fromkeys(names)) or [require_mod_name(marketplace)]
