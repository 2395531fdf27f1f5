"""Making the plugins that depend on one follow it to a new name, or to its successor."""

from typing import Any

from defer_tools_cli.authoring.copies import files_of, fingerprint, is_as_recorded, with_manifest
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import versions
from defer_tools_cli.marketplace.dependencies import Dependency, declared_in, dependants


def redirect_dependants(edit: Edit, old: str, new: str, successor: Plugin | None = None) -> list[str]:
    """Have each plugin that depends on `old` depend on `new`, and return a line on each.

    `successor` is the plugin `new`, if that is another plugin and not just a new name.
    """
    listed = dict.fromkeys(plugin for plugin, _ in dependants(edit.marketplace).get(old, []))
    needing = [plugin for plugin in listed if not (successor and plugin.name == old)]
    for dependant in needing:
        is_only_renamed = True
        for declaration in dependant.declarations:
            declared = declared_in(declaration)
            here = [dependency for dependency in declared if dependency.is_within(edit.marketplace)]
            is_redundant = new in (dependant.name, *(dependency.name for dependency in here))
            on_old = [dependency for dependency in here if dependency.name == old]
            if on_old and is_redundant:
                dropped = [dependency.node.value for dependency in on_old]
                kept = [written for written in declaration.get("dependencies") if written not in dropped]
                edit.replace(declaration["dependencies"], kept)
                is_only_renamed = False
                continue
            for dependency in on_old:
                redirected = _redirected(edit, dependant, dependency, new, successor)
                edit.replace(dependency.node, redirected)
                is_only_renamed &= redirected == dependency.written_for(new)
        if is_only_renamed:
            _keep_unedited(edit, dependant)
    if any(dependant.version for dependant in needing):
        edit.warnings.append(
            "Installed copies of those get the change only with a new version: `dtm bump --changed`."
        )
    return [f"Changed the dependency in {dependant.name}." for dependant in needing]


def _redirected(
    edit: Edit, dependant: Plugin, dependency: Dependency, new: str, successor: Plugin | None
) -> Any:
    """`dependency` as it is written for `new`, without a version range that the `successor` does not meet."""
    wanted = dependency.stated_range
    if not successor or not wanted or versions.satisfies(successor.version, wanted):
        return dependency.written_for(new)
    edit.warnings.append(
        f"{dependant.name} asked for {dependency.name} {wanted}, and now takes any version of {new}."
    )
    return new


def _keep_unedited(edit: Edit, dependant: Plugin) -> None:
    """Record a copy's new content, so that `update` does not treat this change as a local edit."""
    origin = edit.marketplace.config.origins.get(dependant.name)
    if not origin or not dependant.manifest or dependant.manifest.fault:
        return
    files, entry = files_of(dependant), edit.entry(dependant)
    if is_as_recorded(origin, files, entry):
        edited = edit.file(dependant.manifest)
        files = with_manifest(files, lambda manifest: manifest.update(edited))
        edit.config.set_origin(dependant.name, origin._replace(hash=fingerprint(files, entry, origin.source)))
