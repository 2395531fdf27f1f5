"""Taking a plugin out of the catalog."""

from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.folders import folder_for, why_folder_must_stay
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import dependants
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.paths import normalized


def plan_remove(marketplace: Marketplace, name: str, delete: bool = False) -> Plan:
    if marketplace.current_name(name) is None:
        plugin = Plugin(marketplace.tree, normalized(folder_for(marketplace, name)))
        change, notes = Change(marketplace.root), [f"{name} is out of the catalog already."]
    else:
        plugin = marketplace.plugin(name)
        change, notes = (
            _unlist(marketplace, plugin),
            [f"Removed {name}, and recorded that for installed copies."],
        )
    warnings = []
    if plugin.folder is not None and plugin.is_present:
        reason = why_folder_must_stay(marketplace, plugin) if delete else None
        if reason:
            warnings.append(f"Its folder ./{plugin.folder} stays, because {reason}.")
        elif delete:
            change.remove(plugin.folder)
            notes.append(f"Moved ./{plugin.folder} to a backup.")
        else:
            notes.append(f"Its folder ./{plugin.folder} stays.")
    return Plan(change, notes, warnings, data={"name": name})


def _unlist(marketplace: Marketplace, plugin: Plugin) -> Change:
    """The change that removes the plugin's entry and origin, and records the removal. Dependants prevent it."""
    name = plugin.name
    needing = sorted({other.name for other, _ in dependants(marketplace).get(name, [])} - {name})
    if needing:
        raise DtmError(f"{name} is a dependency of {', '.join(needing)}.", "Remove the dependency first.")
    edit = Edit(marketplace)
    entry = edit.entry(plugin)
    edit.catalog["plugins"] = [listed for listed in edit.catalog["plugins"] if listed is not entry]
    if sum(other.name == name for other in marketplace.plugins) == 1:
        edit.record_rename(name, None)
        edit.config.drop_origin(name)
    return edit.save()
