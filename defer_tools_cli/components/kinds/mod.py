"""Mods: a TypeScript module that runs inside Claude Code, named in a hooks file."""

from typing import Any

from defer_tools_cli.components.kind import Component, Kind
from defer_tools_cli.components.kinds.hook import Hooks
from defer_tools_cli.formats.document import Node


class Mods(Kind):
    name = "mod"

    @property
    def modules(self) -> list[Node]:
        files = Hooks.of(self.plugin).documents
        return [
            module for file in files if file.root.has("modules") for module in file.root["modules"].elements()
        ]

    def components(self) -> list[Component]:
        return [
            Component(self.name, str(module.value), module.document.path, str(module.value), node=module)
            for module in self.modules
        ]

    def why_not_added(self, json_files: list[dict[str, Any]]) -> str | None:
        return "a plugin can have only one" if self.modules else None
