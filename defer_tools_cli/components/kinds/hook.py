"""Hooks: commands, prompts and requests that Claude Code runs on an event."""

from dataclasses import replace

from defer_tools_cli.components.json_kind import JsonKind, running, unknown_code
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.kinds.command import Commands
from defer_tools_cli.components.kinds.skill import Skills
from defer_tools_cli.components.manifest_key import PATHS_OR_INLINE, ManifestKey
from defer_tools_cli.formats.document import Node


class Hooks(JsonKind):
    name = "hook"
    default_place = "hooks/hooks.json"
    manifest_key = ManifestKey("hooks", PATHS_OR_INLINE, in_entry="added", file_suffixes=(".json",))

    @property
    def event_maps(self) -> list[Node]:
        """Each object that maps events to hooks: in hooks files, inline, and in skills and commands."""
        prompts = Skills.of(self.plugin).documents + Commands.of(self.plugin).documents
        return (
            [file.root["hooks"] for file in self.documents]
            + self.inline
            + [file.root["hooks"] for file in prompts]
        )

    def components(self) -> list[Component]:
        found, manifest = self.unreadable(), self.plugin.manifest
        if manifest and manifest.fault:
            found.append(unknown_code(self.name, manifest))
        return found + [
            replace(running(self.name, event, handler), when=_when(event, group, handler))
            for events in self.event_maps
            for event, groups in events.fields()
            for group in groups.elements()
            for handler in group["hooks"].elements()
        ]


def matcher_of(handler: Node) -> str:
    """The matcher of the group that `handler` is in."""
    group = handler.document.data
    for key in handler.path[:-2]:
        group = group[key]
    return Node(handler.document, (), group).text("matcher")


def _when(event: str, group: Node, handler: Node) -> str:
    """Describe when a hook fires, as in "PreToolUse, matcher Bash, if Bash(git *)"."""
    parts = {"": event, "matcher ": group.text("matcher"), "if ": handler.text("if")}
    return ", ".join(label + value for label, value in parts.items() if value)
