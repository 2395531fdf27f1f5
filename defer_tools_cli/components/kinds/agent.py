"""Agents: a system prompt and a set of tools that Claude can hand work to."""

from defer_tools_cli.components.file_kind import MarkdownKind
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.manifest_key import ManifestKey
from defer_tools_cli.formats.shapes import TEXT_OR_TEXTS


class Agents(MarkdownKind):
    name = "agent"
    called_with = "Agent"
    invocation = "@agent-{}"
    default_place = "agents"
    manifest_key = ManifestKey(
        "agents", TEXT_OR_TEXTS, in_entry="added", file_suffixes=(".md",), replaces_default=True
    )

    def offered_as(self, component: Component) -> list[str]:
        file = self.document_of(component)
        return [
            self.qualified_name(component.file, (file.root.text("name") if file else "") or component.name)
        ]
