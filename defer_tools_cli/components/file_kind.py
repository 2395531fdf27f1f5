"""Kinds that have a file for each component."""

import posixpath
from functools import cached_property
from typing import ClassVar

from defer_tools_cli.components.kind import Component, Kind
from defer_tools_cli.components.manifest_key import ManifestKey
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.frontmatter import Markdown
from defer_tools_cli.formats.secrets import without_tokens
from defer_tools_cli.system.paths import contains_path, join, relative_path

_LONGEST_FIRST_LINE = 100


class FileKind(Kind):
    """A kind with one file for each component, in the default folder or in declared files and folders."""

    # Claude Code lets a manifest declare every such kind, so here the key is required.
    manifest_key: ClassVar[ManifestKey]
    # What the name of a component's file ends in.
    suffix: ClassVar[str]
    reads_subfolders: ClassVar[bool] = False
    # Whether its files run. A kind has to say that they do not, so that none passes as harmless by oversight.
    is_code: ClassVar[bool] = True

    @cached_property
    def files(self) -> list[str]:
        """The path in the tree of each component's file."""
        places = self.declared_paths
        if self.plugin.has(self.default_place) and not self.overriding_values:
            places.append(self.plugin.path(self.default_place))
        return sorted({path for place in places for path in self.files_at(place)}) if places else []

    @property
    def overriding_values(self) -> list[Node]:
        """What the manifest declares in the place of the default folder."""
        key = self.manifest_key
        return key.values_in(self.plugin.main_declaration) if key.replaces_default and self.declared else []

    def files_at(self, place: str) -> list[str]:
        """The component files in the folder `place`, or `place` itself if it is one."""
        tree = self.plugin.tree
        if tree.kind(place) != "folder":
            found = [(place, tree.kind(place))]
        elif self.reads_subfolders:
            found = list(tree.walk(place, follow_links=True))
        else:
            found = [(join(place, name), kind) for name, kind in tree.entries(place).items()]
        return [path for path, kind in found if kind not in (None, "folder") and path.endswith(self.suffix)]

    @property
    def is_present(self) -> bool:
        return bool(self.files)

    def name_of(self, path: str) -> str:
        return posixpath.basename(path).removesuffix(self.suffix)

    def components(self) -> list[Component]:
        return [self.component_at(path) for path in self.files]

    def component_at(self, path: str) -> Component:
        runs = relative_path(self.plugin.path(""), path) if self.is_code else ""
        return Component(self.name, self.name_of(path), path, runs)


class MarkdownKind(FileKind):
    """A kind whose components are Markdown files with frontmatter, for Claude to read."""

    suffix = ".md"
    reads_subfolders = True
    loads_without_plugin = True
    runs_on_load = False
    is_code = False

    @cached_property
    def documents(self) -> list[Markdown]:
        return [Markdown(self.plugin.tree, path) for path in self.files]

    @property
    def marks_a_plugin(self) -> bool:
        return self.plugin.has(self.default_place)

    def components(self) -> list[Component]:
        return [
            Component(self.name, self.name_of(file.path), file.path, description=self._description_of(file))
            for file in self.documents
        ]

    def _description_of(self, file: Markdown) -> str:
        """The description or, as Claude Code does for a skill or command that has none, its first line."""
        if file.root.text("description") or self.called_with != "Skill":
            return file.root.text("description")
        line = without_tokens(file.body.strip().partition("\n")[0].lstrip("#").strip())
        return line if len(line) <= _LONGEST_FIRST_LINE else f"{line[: _LONGEST_FIRST_LINE - 3]}..."

    def document_of(self, component: Component) -> Markdown | None:
        return next((file for file in self.documents if file.path == component.file), None)

    def qualified_name(self, path: str, name: str) -> str:
        """`name` prefixed with the subfolders that its file is in, as in `git:commit`."""
        places = [
            place
            for place in (*self.declared_paths, self.plugin.path(self.default_place))
            if contains_path(place, path)
        ]
        inside = "" if path in places or not places else relative_path(max(places, key=len), path)
        return ":".join([*inside.split("/")[:-1], name])
