"""Whether Claude Code uses this marketplace, and this copy of the mod. Reads settings, and runs nothing."""

from pathlib import Path

from defer_tools_cli.claude_code import records, settings
from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.deferral.mod import MOD_NAME, mod_name
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.installed import enabled_plugins_here
from defer_tools_cli.system.host import HOST
from defer_tools_cli.validation.findings import Finding


def check_registration(marketplace: Marketplace) -> Finding:
    """Check that Claude Code has this folder registered under the marketplace's name."""
    name, source = marketplace.name, records.registered_source(marketplace.name)
    install = "`dtm install`" if mod_name(marketplace) else "`dtm install PLUGIN`"
    if source is None:
        return Finding(
            "marketplace", "error", f"{name} is not registered with Claude Code.", f"Run {install}."
        )
    if isinstance(source, str) and locate.real(records.stored_at(name) or "/") == marketplace.root:
        return Finding("marketplace", "passed", f"This is Claude Code's own clone of {source}.")
    if isinstance(source, str):
        message = f"Claude Code takes {name} from {source}, not from this folder."
        fix = "If that serves this folder, edits arrive with `dtm doctor --fix`."
        return Finding("marketplace", "warning", message, fix)
    if locate.real(source) == marketplace.root:
        return Finding("marketplace", "passed", f"{name} is registered at this folder.")
    if not source.exists():
        message = f"{name} is registered at {source}, which has moved or is gone."
        return Finding("marketplace", "error", message, f"Run {install} to point Claude Code here.")
    fix = f"Work on that one with `-m {HOST.quote(str(source))}`, or rename this one in its catalog."
    return Finding(
        "marketplace", "error", f"Claude Code's marketplace {name} is another folder, {source}.", fix
    )


def name_is_taken_by(marketplace: Marketplace) -> str | None:
    """The other source that Claude Code has under this marketplace's name, if any."""
    source = records.registered_source(marketplace.name)
    if isinstance(source, Path):
        return str(source) if source.exists() and locate.real(source) != marketplace.root else None
    return source


def check_copy(marketplace: Marketplace, mod: str) -> Finding:
    """Check that this marketplace's copy of the mod is the one that takes effect."""
    # Of two enabled copies only one takes effect, and Claude Code does not say so.
    ours = f"{mod}@{marketplace.name}"
    enabled = _enabled(marketplace)
    copies = [plugin_id for plugin_id in enabled if plugin_id.partition("@")[0] == mod]
    if ours not in copies:
        copies += [plugin_id for plugin_id in enabled if plugin_id.partition("@")[0] == MOD_NAME]
    gone = [
        installed.id
        for installed in enabled_plugins_here(MOD_NAME)
        if not installed.plugin and installed.id != ours
    ]
    copies = [plugin_id for plugin_id in copies if plugin_id not in gone]
    if not copies:
        lost = "".join(f" The files of {plugin_id} are gone, so nothing is deferred." for plugin_id in gone)
        message = f"{ours} is not enabled in Claude Code.{lost}"
        return Finding("copy", "error" if gone else "warning", message, how_to_enable(ours, "dtm install"))
    # If this copy is enabled only for this project, disable the others only here too. Never in the shared file.
    is_only_here = enabled.get(ours, "user") != "user"
    scopes = {
        copy: "local" if is_only_here or enabled[copy] != "user" else "user"
        for copy in copies
        if copy != ours
    }
    disable = " and ".join(
        f"`{as_typed(['disable', copy, '--scope', scope])}`" for copy, scope in scopes.items()
    )
    if copies[0] != ours:
        fix = f"Run {disable}{'' if ours in copies else ', then `dtm install`'}."
        return Finding("copy", "error", f"Claude Code uses {copies[0]}, not this copy, {ours}.", fix)
    if disable:
        message = f"This copy takes effect, and shadows {', '.join(copies[1:])}."
        return Finding("copy", "warning", message, f"Run {disable}.")
    return Finding("copy", "passed", f"{ours} is the only enabled copy.")


def how_to_enable(plugin_id: str, install: str) -> str:
    """Advice on enabling a plugin: to run the command `install`, unless a settings file disables it."""
    scope = settings.disabling_scope(plugin_id)
    if scope == "managed":
        return "Managed settings disable it: ask your administrator."
    if scope in ("project", "local"):
        return f"This project's {scope} settings disable it. Run `{as_typed(['enable', plugin_id, '--scope', 'local'])}`."
    return f"Run `{install}`."


def why_not_in_use(marketplace: Marketplace, mod: str) -> Finding | None:
    """The check that says why an edit of this copy's lists would not reach the next conversation, if any."""
    copy = check_copy(marketplace, mod)
    if copy.severity == "error" or mod not in enabled_names(marketplace):
        return copy
    registration = check_registration(marketplace)
    return None if registration.severity == "passed" else registration


def enabled_names(marketplace: Marketplace) -> set[str]:
    """The names of this marketplace's enabled plugins."""
    # These come from the settings, since just after a rename `claude plugin list` omits the plugin.
    pairs = (plugin_id.rpartition("@") for plugin_id in _enabled(marketplace))
    return {name for name, _, source in pairs if source == marketplace.name}


def marketplace_in_use() -> Path | None:
    """The folder of the marketplace whose defer-tools takes effect here, if Claude Code has such a folder."""
    folders = (
        records.stored_at(copy.marketplace_name) for copy in enabled_plugins_here(MOD_NAME) if copy.plugin
    )
    folder = next(folders, None)
    return locate.real(folder) if folder and locate.is_marketplace(folder) else None


def _enabled(marketplace: Marketplace) -> dict[str, str]:
    """The scope of each enabled plugin, by id. This marketplace's renamed plugins have their new names."""
    enabled = {}
    for plugin_id, scope in settings.enabled_plugins().items():
        name, _, source = plugin_id.partition("@")
        current = marketplace.current_name(name) if source == marketplace.name else name
        if current:
            enabled[f"{current}@{source}"] = scope
    return enabled
