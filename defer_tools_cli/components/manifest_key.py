"""How plugin.json, or an entry in a catalog, declares components."""

from typing import Literal, NamedTuple

from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import OBJECT, TEXT, Either, ListOf, Shape

# Claude Code adds an entry's components to the manifest's, reads them only if there is no manifest, or never.
EntryRole = Literal["added", "without-manifest", "ignored"]


class ManifestKey(NamedTuple):
    """The key that declares one kind of component, and how Claude Code treats it."""

    name: str
    shape: Shape
    in_entry: EntryRole = "ignored"
    # What a declared path may lead to.
    takes_folders: bool = False
    file_suffixes: tuple[str, ...] = ()
    # Whether declaring the key switches the default place off.
    replaces_default: bool = False
    # Where the key belongs: at the top level, inside "experimental", or in either.
    level: Literal["top", "experimental", "either"] = "top"

    @property
    def takes_paths(self) -> bool:
        return self.takes_folders or bool(self.file_suffixes)

    def nodes_in(self, declaration: Node | None) -> list[Node]:
        """The key's whole value, from each level at which a manifest or an entry has it."""
        if declaration is None:
            return []
        tables = [declaration] if self.level == "top" else [declaration, declaration["experimental"]]
        return [table[self.name] for table in tables if table.has(self.name)]

    def values_in(self, declaration: Node | None) -> list[Node]:
        """Each path or inline value that a manifest or an entry gives."""
        return [value for node in self.nodes_in(declaration) for value in node.one_or_more()]


PATHS_OR_INLINE = Either(
    "a path, an object or a list of those", TEXT, OBJECT, ListOf(Either("a path or an object", TEXT, OBJECT))
)
