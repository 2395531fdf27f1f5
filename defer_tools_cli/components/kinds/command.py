"""Commands: a prompt in one Markdown file, or written out in the manifest."""

from defer_tools_cli.components.file_kind import MarkdownKind
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.manifest_key import ManifestKey
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import TEXT, TEXTS, Either, MapOf, Record, keys_with

_COMMAND = Record(
    {}, keys_with(TEXT, "source content description argumentHint model") | {"allowedTools": TEXTS}
)


class Commands(MarkdownKind):
    name = "command"
    called_with = "Skill"
    invocation = "/{}"
    default_place = "commands"
    manifest_key = ManifestKey(
        "commands",
        Either("a path, a list of paths or a map of commands", TEXT, TEXTS, MapOf(_COMMAND)),
        in_entry="added",
        takes_folders=True,
        file_suffixes=(".md",),
        replaces_default=True,
    )

    @classmethod
    def paths_among(cls, values: list[Node]) -> list[Node]:
        sources = [command["source"] for value in values for _, command in value.fields()]
        return super().paths_among(values + sources)

    def components(self) -> list[Component]:
        return super().components() + [
            Component(self.name, name, command.document.path, description=command.text("description"))
            for value in self.declared
            for name, command in value.fields()
            if command.has("content")
        ]

    def offered_as(self, component: Component) -> list[str]:
        if not self.document_of(component):
            return [component.name]
        named = [
            name
            for value in self.declared
            for name, command in value.fields()
            if self.plugin.resolve(command["source"]) == component.file
        ]
        return named or [self.qualified_name(component.file, component.name)]
