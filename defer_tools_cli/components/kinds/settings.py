"""Settings that a plugin brings. Claude Code takes two from it: the main agent, and a status line's command."""

from functools import cached_property

from defer_tools_cli.components.json_kind import running, unknown_code
from defer_tools_cli.components.kind import Component, Kind
from defer_tools_cli.components.manifest_key import ManifestKey
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.formats.shapes import OBJECT


class Settings(Kind):
    name = "setting"
    default_place = "settings.json"
    manifest_key = ManifestKey("settings", OBJECT)

    @cached_property
    def document(self) -> JsonDocument | None:
        plugin = self.plugin
        return (
            JsonDocument(plugin.tree, plugin.path(self.default_place))
            if plugin.has(self.default_place)
            else None
        )

    def components(self) -> list[Component]:
        found = [unknown_code(self.name, self.document)] if self.document and self.document.fault else []
        # The file wins over the manifest only if Claude Code can read it, so both are listed.
        for settings in [self.document.root, *self.declared] if self.document else self.declared:
            if agent := settings.text("agent"):
                description = f"Makes {agent} the main agent of every conversation."
                found.append(Component(self.name, "agent", settings.document.path, description=description))
            if settings.get("subagentStatusLine"):
                found.append(running(self.name, "subagentStatusLine", settings["subagentStatusLine"]))
        return found

    @property
    def marks_a_plugin(self) -> bool:
        # Editors and other tools have a settings.json too, often with comments.
        return self.document is not None and not self.document.fault and self.is_present
