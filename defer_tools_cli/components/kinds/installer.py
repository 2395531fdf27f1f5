"""The command of a `command` source, which makes the plugin on the user's machine."""

from defer_tools_cli.components.json_kind import running
from defer_tools_cli.components.kind import Component, Kind


class Installer(Kind):
    name = "installer"
    runs_when = "when the plugin is installed"

    def components(self) -> list[Component]:
        entry = self.plugin.entry
        if entry is None or entry["source"].get("source") != "command":
            return []
        return [running(self.name, "source", entry["source"])]
