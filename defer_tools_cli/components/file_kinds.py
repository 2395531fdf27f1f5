"""The kinds of component that have a file each, and the shell commands inside those files."""

import posixpath
import re
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from defer_tools_cli.components.kind import Component, Kind, ManifestKey
from defer_tools_cli.components.plugin import CATALOG, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.formats.document import Document, Node
from defer_tools_cli.formats.frontmatter import Markdown
from defer_tools_cli.formats.secrets import without_tokens
from defer_tools_cli.formats.shapes import TEXT, TEXT_OR_TEXTS, TEXTS, Either, MapOf, Record, keys_with
from defer_tools_cli.formats.shell import ROOT
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.paths import contains_path, join, normalized, parents_of, relative_path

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
        return sorted({path for place in places for path in self.files_at(place)})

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

    def named_by_entry(self) -> list[Component]:
        """For a plugin that is stored elsewhere, the components whose paths its entry gives."""
        names = (posixpath.basename(normalized(node.value) or "") for node in self.paths_among(self.declared))
        return [
            Component(self.name, name.removesuffix(self.suffix), CATALOG)
            for name in dict.fromkeys(names)
            if self.is_one_component(name)
        ]

    def is_one_component(self, name: str) -> bool:
        """Whether the last part of a declared path looks like a component, rather than a folder of them."""
        return name.endswith(self.suffix)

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
        searched = [*self.declared_paths, self.plugin.path(self.default_place)]
        places = [place for place in searched if contains_path(place, path)]
        inside = "" if path in places or not places else relative_path(max(places, key=len), path)
        return ":".join([*inside.split("/")[:-1], name])


SKILL_FILE = "SKILL.md"


class Skills(MarkdownKind):
    """A folder with a SKILL.md, which Claude loads when its description fits."""

    name = "skill"
    called_with = "Skill"
    invocation = "/{}"
    default_place = "skills"
    manifest_key = ManifestKey("skills", TEXT_OR_TEXTS, in_entry="added", takes_folders=True)

    @property
    def picks_from_root(self) -> bool:
        """Whether the entry names its own skills out of a marketplace root that others may share."""
        entry = self.plugin.entry
        return self.plugin.folder == "" and entry is not None and bool(entry.get("skills"))

    @cached_property
    def folders(self) -> list[str]:
        """The folders to look in, each of which is a skill or holds skills."""
        plugin, declared = self.plugin, self.declared_paths
        if plugin.folder is None or self.picks_from_root:
            return declared
        if plugin.tree.kind(plugin.path(self.default_place)) == "folder":
            return [plugin.path(self.default_place), *declared]
        return declared or ([plugin.folder] if plugin.has(SKILL_FILE) else [])

    @cached_property
    def files(self) -> list[str]:
        return list(dict.fromkeys(path for folder in self.folders for path in self.files_at(folder)))

    def files_at(self, place: str) -> list[str]:
        tree = self.plugin.tree
        entries = tree.entries(place)
        if SKILL_FILE in entries:
            return [join(place, SKILL_FILE)]
        children = (join(place, name) for name, kind in entries.items() if kind == "folder")
        return [join(child, SKILL_FILE) for child in children if SKILL_FILE in tree.entries(child)]

    def is_one_component(self, name: str) -> bool:
        return name not in ("", self.default_place)

    def name_of(self, path: str) -> str:
        return posixpath.basename(posixpath.dirname(path)) or self.plugin.name

    def offered_as(self, component: Component) -> list[str]:
        file = self.document_of(component)
        return list(dict.fromkeys(filter(None, [component.name, file.root.text("name") if file else ""])))

    @property
    def marks_a_plugin(self) -> bool:
        return super().marks_a_plugin or self.plugin.has(SKILL_FILE)

    def why_not_added(self, json_files: list[dict[str, Any]]) -> str | None:
        if self.picks_from_root or self.plugin.path(SKILL_FILE) in self.files:
            raise DtmError(
                f"{self.plugin.name} does not load every skill in skills/.",
                "Add the skill by hand, and declare it.",
            )
        return None


def ships_with(plugin: Plugin, name: str) -> bool:
    """Whether the file `name` in the plugin's folder belongs to the plugin.

    A plugin at a marketplace's root does not own the catalog or other entries' skills.
    """
    if name.startswith("skills/") and Skills.of(plugin).picks_from_root:
        return any(contains_path(folder, name) for folder in Skills.of(plugin).folders)
    return name not in (CATALOG, TOP_LEVEL_CATALOG)


_COMMAND = Record(
    {}, keys_with(TEXT, "source content description argumentHint model") | {"allowedTools": TEXTS}
)


class Commands(MarkdownKind):
    """A prompt in one Markdown file, or written out in the manifest."""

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

    @property
    def named(self) -> list[tuple[str, Node]]:
        """The commands that the manifest or the entry gives in a map, with their names."""
        return [pair for value in self.declared for pair in value.fields()]

    def files_at(self, place: str) -> list[str]:
        """As for any kind, except that a folder with a SKILL.md is one command, whatever else it holds."""
        found = super().files_at(place)
        whole = {posixpath.dirname(path) for path in found if posixpath.basename(path) == SKILL_FILE}
        folders = ((path, next(filter(whole.__contains__, parents_of(path)), None)) for path in found)
        return [path for path, folder in folders if folder is None or path == join(folder, SKILL_FILE)]

    def name_of(self, path: str) -> str:
        return super().name_of(path.removesuffix(f"/{SKILL_FILE}"))

    def qualified_name(self, path: str, name: str) -> str:
        return super().qualified_name(path.removesuffix(f"/{SKILL_FILE}"), name)

    def components(self) -> list[Component]:
        return super().components() + [
            Component(self.name, name, command.document.path, description=command.text("description"))
            for name, command in self.named
            if command.has("content")
        ]

    def offered_as(self, component: Component) -> list[str]:
        if not self.document_of(component):
            return [component.name]
        names = [name for name, node in self.named if self.plugin.resolve(node["source"]) == component.file]
        return names or [self.qualified_name(component.file, component.name)]


class Agents(MarkdownKind):
    """A system prompt and a set of tools that Claude can hand work to."""

    name = "agent"
    called_with = "Agent"
    invocation = "@agent-{}"
    default_place = "agents"
    manifest_key = ManifestKey(
        "agents", TEXT_OR_TEXTS, in_entry="added", file_suffixes=(".md",), replaces_default=True
    )

    def offered_as(self, component: Component) -> list[str]:
        file = self.document_of(component)
        stated = file.root.text("name") if file else ""
        return [self.qualified_name(component.file, stated or component.name)]


class OutputStyles(MarkdownKind):
    """Instructions on how to answer, which a user can switch on."""

    name = "output-style"
    default_place = "output-styles"
    manifest_key = ManifestKey(
        "outputStyles",
        TEXT_OR_TEXTS,
        in_entry="added",
        takes_folders=True,
        file_suffixes=(".md",),
        replaces_default=True,
        level="either",
    )


class Themes(FileKind):
    """Colour themes for Claude Code's terminal."""

    name = "theme"
    default_place = "themes"
    suffix = ".json"
    manifest_key = ManifestKey(
        "themes",
        TEXT_OR_TEXTS,
        takes_folders=True,
        file_suffixes=(".json",),
        replaces_default=True,
        level="experimental",
    )
    runs_on_load = False
    is_code = False
    adds_context = False


# As in `export const meta = { name: 'audit', description: 'Audits routes.' }`.
_META = re.compile(r"\bconst\s+meta\b")
_META_FIELD = re.compile(r"""\b(name|description)["']?\s*:\s*(["'`])(.*?)(?<!\\)\2""")
_META_LENGTH = 4000


class Workflows(FileKind):
    """Scripts that orchestrate agents. Claude is offered each one, and runs it with the Workflow tool."""

    name = "workflow"
    called_with = "Skill"
    invocation = "/{}"
    runs_when = "when Claude or the user starts it"
    default_place = "workflows"
    suffix = ".js"
    manifest_key = ManifestKey(
        "workflows", TEXT_OR_TEXTS, takes_folders=True, file_suffixes=(".js",), replaces_default=True
    )
    runs_on_load = False
    loads_without_plugin = True

    def component_at(self, path: str) -> Component:
        text = Document(self.plugin.tree, path).text
        meta: dict[str, str] = {}
        if start := _META.search(text):
            for key, _, value in _META_FIELD.findall(text, start.end(), start.end() + _META_LENGTH):
                meta.setdefault(key, value)
        component = super().component_at(path)
        return replace(
            component, name=meta.get("name") or component.name, description=meta.get("description", "")
        )


INLINE_SHELL = re.compile(r"(?<!\S)!`([^`\n]+)`|^```![^\S\n]*\n(.*?)\n```", re.MULTILINE | re.DOTALL)


class InlineShell(Kind):
    """Shell commands in a skill or command, which Claude Code runs before Claude sees the text."""

    name = "shell"
    runs_when = "when its skill or command is called"
    runs_on_load = False

    def components(self) -> list[Component]:
        found = []
        for prompts in (Skills.of(self.plugin), Commands.of(self.plugin)):
            for file in prompts.documents:
                # Searching every prompt with the pattern would make `validate` much slower.
                if "!`" not in file.text and "```!" not in file.text:
                    continue
                offsets: dict[str, int] = {}
                for match in INLINE_SHELL.finditer(file.text):
                    offsets.setdefault(match[1] or match[2].lstrip("\r\n"), match.start())
                name = f"in {prompts.name_of(file.path)}"
                for command, offset in offsets.items():
                    node = Node(file, (offset,), command)
                    found.append(Component(self.name, name, file.path, runs=command, node=node))
        return found


def is_in_code_fence(shell: Node) -> bool:
    opening = ""
    for fence, rest in re.findall(r"(?m)^ *(`{3,}|~{3,})(.*)", shell.document.text[: int(shell.path[0])]):
        opening = "" if opening and fence.startswith(opening) and not rest.strip() else opening or fence
    return bool(opening)


def with_skill_folder(text: str, plugin: Plugin, shell: Component) -> str:
    """`text` with ${CLAUDE_SKILL_DIR} as the path, from the plugin root, of the folder that `shell` is in."""
    folder = relative_path(plugin.path(""), posixpath.dirname(shell.file))
    return text.replace("${CLAUDE_SKILL_DIR}", f"{ROOT}/{folder}")


class Programs(Kind):
    """Programs in bin/, which go on the PATH of Claude's commands."""

    name = "program"
    runs_when = "when Claude calls it"
    default_place = "bin"
    adds_context = False
    is_common_in_projects = True

    def components(self) -> list[Component]:
        folder = self.plugin.path(self.default_place)
        names = self.plugin.tree.entries(folder) if self.plugin.has(self.default_place) else {}
        return [
            Component(self.name, name, join(folder, name), "on the PATH of Claude's commands")
            for name in names
        ]

    @property
    def marks_a_plugin(self) -> bool:
        # All sorts of repositories have a bin/.
        return False
