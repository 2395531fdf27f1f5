"""What a plugin says it needs."""

import re
from dataclasses import dataclass

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.document import Node
from defer_tools_cli.marketplace.catalog import Marketplace

_NAME = r"[A-Za-z0-9][\w.-]*"
WRITTEN_FORM = re.compile(rf"({_NAME})(?:@({_NAME}))?(?:@\^[^@]*)?", re.ASCII)


@dataclass(frozen=True)
class Dependency:
    """One plugin's dependency on another.

    `version` is the range of the object form, and is empty for the other forms.
    """

    node: Node
    name: str
    marketplace: str
    version: str

    @property
    def is_enforced(self) -> bool:
        """Whether Claude Code enforces its range: only in the object form, and not in a catalog's entry."""
        return bool(self.version) and self.node.path[0] == "dependencies"

    def is_within(self, marketplace: Marketplace) -> bool:
        return self.marketplace in ("", marketplace.name)

    def written_for(self, name: str) -> str | dict[str, object]:
        """This dependency as it was written, but on `name`."""
        written = self.node.value
        if isinstance(written, str):
            return name + written.removeprefix(self.name)
        return {**written, "name": name}

    @property
    def stated_range(self) -> str:
        """The version range as it is written, whether or not Claude Code enforces it."""
        written = self.node.value if isinstance(self.node.value, str) else ""
        return self.version or (written.rpartition("@")[2] if "@^" in written else "")


def dependencies_of(plugin: Plugin) -> list[Dependency]:
    return [dependency for declaration in plugin.declarations for dependency in declared_in(declaration)]


def declared_in(declaration: Node) -> list[Dependency]:
    """The dependencies that one manifest or entry lists."""
    found = []
    for node in declaration["dependencies"].elements():
        if node.text("name"):
            found.append(Dependency(node, node.text("name"), node.text("marketplace"), node.text("version")))
        elif isinstance(node.value, str) and (written := WRITTEN_FORM.fullmatch(node.value)):
            found.append(Dependency(node, written[1], written[2] or "", ""))
    return found


def dependants(marketplace: Marketplace) -> dict[str, list[tuple[Plugin, Dependency]]]:
    """For each plugin name, the plugins in this marketplace that depend on it, each with its dependency."""
    found: dict[str, list[tuple[Plugin, Dependency]]] = {}
    for plugin in marketplace.plugins:
        for dependency in dependencies_of(plugin):
            if dependency.is_within(marketplace):
                found.setdefault(dependency.name, []).append((plugin, dependency))
    return found


def with_dependencies(marketplace: Marketplace, plugin: Plugin) -> list[Plugin]:
    """`plugin` first, then its direct and indirect dependencies in this marketplace."""
    found = [plugin]
    for dependant in found:
        for dependency in dependencies_of(dependant):
            needed = marketplace.by_name.get(dependency.name)
            if needed and dependency.is_within(marketplace) and needed not in found:
                found.append(needed)
    return found
