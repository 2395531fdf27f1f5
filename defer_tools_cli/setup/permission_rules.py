"""Finding permission rules that name a plugin's components as they were called before an import or a rename."""

from defer_tools_cli.authoring.respelling import Respelling
from defer_tools_cli.claude_code import settings
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.setup.checks import Check


def check_rules(marketplace: Marketplace, file: settings.SettingsFile) -> list[Check]:
    """One check for each rule of `file` that has only an old spelling. It fails if a restriction is lost."""
    enabled = _enabled_with(marketplace, file)
    former_names: dict[str | None, list[str]] = {}
    for name in marketplace.renames:
        former_names.setdefault(marketplace.current_name(name), []).append(name)
    checks = []
    for plugin in marketplace.plugins:
        for old in ["", *former_names.get(plugin.name, [])]:
            checks += _check_spelling(file, plugin, old, is_enabled=plugin.name in enabled)
    return checks


def _check_spelling(file: settings.SettingsFile, plugin: Plugin, old: str, is_enabled: bool) -> list[Check]:
    respelling, checks = Respelling(plugin, old, new=plugin.declared("name")), []
    for rule in respelling.stale_rules([file]):
        still_applies = respelling.still_applies(rule)
        if still_applies:
            effect = f"applies to {plugin.name}'s skill only while its frontmatter has that name"
        else:
            effect = f"does not apply to the plugin {plugin.name}"
        # Without the plugin, a name with no prefix may well be meant for something else.
        is_meant = is_enabled or bool(old)
        is_lost = is_meant and rule.listed_in != "allow" and not still_applies
        condition = "Add" if is_meant else f"If {plugin.name} is used here, add"
        checks.append(
            Check(
                name="permission",
                status="failure" if is_lost else "warning",
                message=f"The {rule.listed_in} rule {rule.old} {effect}.",
                fix=f'{condition} "{rule.new}" to permissions.{rule.listed_in}.',
            )
        )
    return checks


def _enabled_with(marketplace: Marketplace, file: settings.SettingsFile) -> set[str | None]:
    """The marketplace's plugins that are enabled by `file`, by the settings beside it or by the user's."""
    beside = [file.path.with_name(name) for name in ("settings.json", "settings.local.json")]
    others = [settings.read_file("project", path) for path in [settings.scope_path("user"), *beside]]
    return {
        marketplace.current_name(plugin_id.partition("@")[0])
        for source in [file, *others]
        for plugin_id, is_on in source.table("enabledPlugins").items()
        if is_on and plugin_id.partition("@")[2] == marketplace.name
    }
