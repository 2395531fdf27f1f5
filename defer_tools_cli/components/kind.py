"""What every kind of component tells about itself, and how a manifest declares one."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, ClassVar, Literal, NamedTuple, Self

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.secrets import (
    redacted,
    replaced,
    secrets_in_setting,
    with_addresses_masked,
    without_tokens,
)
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


@dataclass(frozen=True)
class Component:
    """One skill, hook, server or other part of a plugin.

    `file` is where it is defined. `runs` is the command, module or address, for those that run.
    """

    kind: str
    name: str
    file: str
    runs: str = ""
    description: str = ""
    # For a hook: its event, matcher and condition.
    when: str = ""
    # The value that defines it, where that is less than the whole file.
    node: Node | None = field(default=None, compare=False, repr=False)
    # Whether it stands for whatever is in a file that dtm cannot read.
    is_unreadable: bool = False

    def __post_init__(self) -> None:
        # Descriptions are printed, published and searched.
        object.__setattr__(self, "description", without_tokens(self.description))

    @property
    def line(self) -> int:
        if not self.node:
            return 1
        document = self.node.document
        return document.lines.position(document.locate(self.node.path).start)[0]

    def as_json(self) -> dict[str, Any]:
        keys = ("kind", "name", "file", "line", "description", "when")
        return {key: getattr(self, key) for key in keys} | {"runs": self.shown_command}

    @property
    def shown_command(self) -> str:
        """`runs` with its secrets hidden."""
        shown = self.runs
        # Once arguments are joined, nothing shows where a password with spaces ends.
        arguments = self.node["args"].strings() if self.node else []
        for option, value in pairwise(arguments):
            if " " in value:
                shown = shown.replace(value, replaced(value, secrets_in_setting(value, f"{option} ")))
        return redacted(with_addresses_masked(shown))

    def __str__(self) -> str:
        return f"{self.kind} {self.name}" + (f": {self.shown_command}" if self.runs != self.name else "")


class Kind:
    """The class describes a kind, and an instance reads one plugin's components of that kind.

    A broken file raises nothing here: `validation` says what is wrong with it.
    """

    # As `show` and `scaffold --with` call it.
    name: ClassVar[str]
    # The file or folder in a plugin where Claude Code looks without being told.
    default_place: ClassVar[str] = ""
    manifest_key: ClassVar[ManifestKey | None] = None
    # Whether loading the plugin can start a program. A probe leaves such kinds out without --run-code.
    runs_on_load: ClassVar[bool] = True
    # What a user types to get a component, with {} for its full name.
    invocation: ClassVar[str] = ""
    # When a component that runs does so, unless it says that itself.
    runs_when: ClassVar[str] = "whenever the plugin is loaded"
    # The tool through which Claude calls a component by its name, if there is one.
    called_with: ClassVar[str] = ""
    # Whether Claude Code also loads the default place from a project's .claude/ and from its config folder.
    loads_without_plugin: ClassVar[bool] = False
    # Whether ordinary projects have the default place at their top too.
    is_common_in_projects: ClassVar[bool] = False
    # Whether it can make a request larger.
    adds_context: ClassVar[bool] = True

    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin

    @classmethod
    def of(cls, plugin: Plugin) -> Self:
        """The plugin's components of this kind, read once."""
        kind: Self | None = plugin.kinds_read.get(cls)
        if kind is None:
            kind = plugin.kinds_read[cls] = cls(plugin)
        return kind

    def components(self) -> list[Component]:
        raise NotImplementedError

    def offered_as(self, component: Component) -> list[str]:
        """The names that Claude can call `component` by, without the plugin's prefix.

        The first is the one in Claude's listing.
        """
        return [component.name]

    @classmethod
    def top_level_place(cls) -> str:
        """The first part of the default place's path, such as `hooks` for `hooks/hooks.json`."""
        return cls.default_place.partition("/")[0]

    @property
    def is_present(self) -> bool:
        return bool(self.components())

    @property
    def marks_a_plugin(self) -> bool:
        """Whether a folder with no manifest counts as a plugin because of this kind."""
        return self.is_present

    @property
    def declared(self) -> list[Node]:
        """The paths and inline values that Claude Code takes from the manifest and the entry."""
        key, plugin = self.manifest_key, self.plugin
        if key is None:
            return []
        if key.in_entry == "added":
            return [value for declaration in plugin.declarations for value in key.values_in(declaration)]
        return key.values_in(plugin.main_declaration) if plugin.manifest or key.in_entry != "ignored" else []

    @classmethod
    def paths_among(cls, values: list[Node]) -> list[Node]:
        """The declared `values` that name a file or folder of the plugin."""
        return [value for value in values if isinstance(value.value, str)]

    @property
    def declared_paths(self) -> list[str]:
        """The declared files and folders as paths in the tree, except those that leave the plugin."""
        paths = map(self.plugin.resolve, self.paths_among(self.declared))
        return [path for path in paths if path is not None]

    def why_not_added(self, json_files: list[dict[str, Any]]) -> str | None:
        """Why `scaffold` cannot add its component, whose JSON files hold `json_files`.

        That is a note, and the other components are still added. To refuse them all, raise DtmError.
        """
        return None
