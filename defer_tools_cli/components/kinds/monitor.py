"""Monitors: background commands whose output Claude is told of."""

from defer_tools_cli.components.json_kind import JsonKind, running
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.manifest_key import ManifestKey
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.shapes import FILLED_TEXT, TEXT, Either, ListOf, Record, keys_with

MONITORS = ListOf(
    Record(
        keys_with(FILLED_TEXT, "name command description"),
        {"when": shapes.matching('"always" or "on-skill-invoke:NAME"', "always|on-skill-invoke:.+")},
        others="fatal",
    )
)


class Monitors(JsonKind):
    name = "monitor"
    default_place = "monitors/monitors.json"
    manifest_key = ManifestKey(
        "monitors",
        Either("a path or a list of monitors", TEXT, MONITORS),
        in_entry="without-manifest",
        file_suffixes=(".json",),
        level="experimental",
    )

    def components(self) -> list[Component]:
        monitors = [monitor for file in self.documents for monitor in file.root.elements()] + self.inline
        return self.unreadable() + [running(self.name, monitor.text("name"), monitor) for monitor in monitors]
