"""Programs in bin/, which go on the PATH of Claude's commands."""

from defer_tools_cli.components.kind import Component, Kind
from defer_tools_cli.system.paths import join


class Programs(Kind):
    name = "program"
    runs_when = "when Claude calls it"
    default_place = "bin"
    adds_context = False
    is_common_in_projects = True

    def components(self) -> list[Component]:
        folder = self.plugin.path(self.default_place)
        names = self.plugin.tree.entries(folder) if self.plugin.has(self.default_place) else {}
        return [
            Component(self.name, name, join(folder, name), "on the PATH of Claude's commands")
            for name in names
        ]

    @property
    def marks_a_plugin(self) -> bool:
        # All sorts of repositories have a bin/.
        return False
