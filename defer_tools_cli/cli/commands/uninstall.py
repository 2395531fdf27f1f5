from defer_tools_cli.cli import output
from defer_tools_cli.cli.commands.install import open_for_install, show_commands, show_outcome
from defer_tools_cli.cli.options import Json, MarketplaceOption, ModByDefault, SettingsScope, ShowCommands
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.setup.uninstall import other_settings_naming, uninstall, uninstall_commands


def run(
    plugins: ModByDefault = None,
    scope: SettingsScope = "user",
    marketplace: MarketplaceOption = None,
    dry_run: ShowCommands = False,
    as_json: Json = False,
) -> None:
    """Undo `dtm install`, keeping your tool lists.

    Uninstalling a marketplace's last plugin also unregisters the marketplace. Safe to repeat.

    Example: dtm uninstall
    """
    opened = open_for_install(marketplace, as_json, dry_run)
    if dry_run:
        commands = uninstall_commands(opened, plugins or (), scope)
        show_commands(opened, commands, as_json)
        unregisters = any(command[0] == "marketplace" for command in commands)
        if unregisters and (paths := other_settings_naming(opened, scope)):
            output.note(f"dtm runs the last command in an empty folder. Here it would also edit {paths[0]}.")
        return
    about_mod = (
        "Done. Your lists are kept. In a running or resumed conversation, /clear restores the listings."
    )
    closing = "Done." if plugins and MOD_NAME not in plugins else about_mod
    show_outcome(opened, uninstall(opened, plugins or (), scope), as_json, closing)
