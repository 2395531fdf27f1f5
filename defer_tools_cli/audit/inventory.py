"""What a plugin can do: the one answer for `audit`, `add`, `update`, `show` and the catalog site."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from defer_tools_cli.audit.code.base import RISKY_PROGRAM
from defer_tools_cli.audit.code.sources import (
    Source,
    approved_shell_in,
    files_reached,
    source_of_default,
    source_of_file,
    sources_of_component,
)
from defer_tools_cli.audit.conduct import (
    EVERYDAY_PROGRAMS,
    approval_in,
    claude_files_in,
    is_asked_for_permission,
    programs_in,
)
from defer_tools_cli.audit.files import ShippedFile, shipped_files
from defer_tools_cli.audit.hosts import Address, addresses_in
from defer_tools_cli.audit.licences import (
    LICENCE_FILE,
    REUSE_FILE,
    UNRECOGNISED,
    ids_in,
    licence_in,
    licence_named,
)
from defer_tools_cli.components.file_kinds import Commands, Skills
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import KINDS_BY_NAME, inventory
from defer_tools_cli.formats import versions
from defer_tools_cli.formats.document import Document, Node
from defer_tools_cli.formats.frontmatter import Markdown, tool_rules
from defer_tools_cli.formats.secrets import redacted
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import dependencies_of, with_dependencies
from defer_tools_cli.marketplace.origin import PinnedSource
from defer_tools_cli.marketplace.origin import Source as UpstreamSource
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.system.paths import relative_path
from defer_tools_cli.validation.rules.manifest import unknown_fields

_JSON_LISTS = (
    "runs",
    "scripts",
    "approved_tools",
    "hosts",
    "mentioned_hosts",
    "unknown_keys",
    "unparsed",
    "programs",
    "approving_hooks",
    "claude_files",
)
_INHERITED = "the marketplace's"


class Fact(NamedTuple):
    """One item of an inventory, with its file and line. For a command, `when` says when it runs."""

    value: str
    file: str
    line: int = 1
    when: str = ""


@dataclass(frozen=True)
class Inventory:
    """What one plugin runs, ships, pre-approves and contacts, with its licences and origin.

    If `is_known` is false, its files were not available, and only its catalog entry was read. `unknown_keys`
    may declare a kind of component that dtm does not know.
    """

    name: str
    is_known: bool
    origin: str = ""
    pin: str = ""
    kinds: list[str] = field(default_factory=list)
    runs: list[Fact] = field(default_factory=list)
    scripts: list[Fact] = field(default_factory=list)
    approved_tools: list[Fact] = field(default_factory=list)
    hosts: list[Fact] = field(default_factory=list)
    licences: list[Fact] = field(default_factory=list)
    unknown_keys: list[Fact] = field(default_factory=list)
    # For each of `runs`, all its settings. They may hold secrets, and serve only to detect a change.
    settings: list[Any] = field(default_factory=list, repr=False)
    dependencies: list["Inventory"] = field(default_factory=list)
    # Hosts that its code names only in comments, messages, namespaces and the like.
    mentioned_hosts: list[Fact] = field(default_factory=list)
    # Code that does not parse, and so was not looked into.
    unparsed: list[Fact] = field(default_factory=list)
    # What its code starts, with everyday text tools last.
    programs: list[Fact] = field(default_factory=list)
    # Each is at the place where the hook's code answers "allow".
    approving_hooks: list[Fact] = field(default_factory=list)
    claude_files: list[Fact] = field(default_factory=list)

    @property
    def licence(self) -> str:
        return ", ".join(dict.fromkeys(fact.value for fact in self.licences))

    @property
    def own_licences(self) -> list[Fact]:
        """`licences` without the marketplace's, which a plugin that was written here takes if it has none."""
        return [fact for fact in self.licences if fact.when != _INHERITED]

    @property
    def runs_nothing(self) -> bool:
        """Whether it is certain that neither the plugin nor its dependencies run anything."""
        return all(member.is_complete and not member.runs for member in (self, *self.dependencies))

    @property
    def is_complete(self) -> bool:
        """Whether `runs` is all that it can run."""
        return self.is_known and not self.unknown_keys

    def as_json(self) -> dict[str, Any]:
        lists = {key: getattr(self, key) for key in _JSON_LISTS} | {"licenses": self.licences}
        return {
            "name": self.name,
            "known": self.is_known,
            "origin": self.origin or None,
            "pin": self.pin or None,
            "kinds": self.kinds,
            "license": self.licence or None,
            **{key: [fact._asdict() for fact in facts] for key, facts in lists.items()},
            "dependencies": [dependency.as_json() for dependency in self.dependencies],
        }


class AuditedPlugin:
    """A plugin to audit.

    `origin` is where its files come from, or None if they were written here. With `only`, files at other
    paths are ignored.
    """

    def __init__(
        self, plugin: Plugin, origin: PinnedSource | None, only: Collection[str] | None = None
    ) -> None:
        self.plugin, self.origin, self._only = plugin, origin, only
        self.components = [component for component in inventory(plugin) if self._is_included(component.file)]
        self.running = [component for component in self.components if component.runs]

    @classmethod
    def listed(
        cls, marketplace: Marketplace, plugin: Plugin, only: Collection[str] | None = None
    ) -> "AuditedPlugin":
        """A plugin in the catalog, with the origin from its remote source or from dtm.toml."""
        if remote := remote_of(plugin):
            version = remote.node.text("version")
            pin = remote.pin or (version if versions.is_semver(version) else "")
            source = remote.source or UpstreamSource(remote.type, f"{remote.type}:{remote.address}")
            return cls(plugin, PinnedSource(source, pin))
        origin = marketplace.origins.get(plugin.name)
        return cls(plugin, origin.pinned if origin else None, only)

    @cached_property
    def files(self) -> list[ShippedFile]:
        commands = [component.runs for component in self.running]
        files = shipped_files(self.plugin, commands) if self.plugin.is_present else []
        return [file for file in files if self._is_included(file.document.path)]

    @cached_property
    def sources(self) -> list[Source]:
        """All its code: components' commands and settings, option defaults, files and pre-approved shell."""
        commands = " ".join(component.runs for component in self.running)
        sources = [source for component in self.running for source in sources_of_component(component)]
        sources += [source_of_default(option["default"]) for option in self.options if option.text("default")]
        reached = {file.name for file in files_reached(commands, self._scripts)}
        approved = [source.code.text for source in self._approved_shell]
        code = "\n".join([commands, *approved, *(file.document.text for file in self._scripts)])
        for file in self.files:
            is_started = f"/{file.name}" in commands or file.name in reached
            is_code = file.is_script or file.is_unreadable_code or (is_started and file.name.endswith(".txt"))
            if (is_code or file.is_configuration) and not self.defines_components(file):
                sources.append(source_of_file(file, is_started, code))
        return sources + self._approved_shell

    @cached_property
    def scripts_on_request(self) -> set[str]:
        """The paths of the scripts that no running component or pre-approved command reaches."""
        starts = [f"{component.runs} {component.file}" for component in self.running]
        starts += [source.code.text for source in self._approved_shell]
        starts += [tool.value for tool in self._approved_tools()]
        reached = {file.name for file in files_reached("\n".join(starts), self._scripts)}
        return {file.document.path for file in self._scripts if file.name not in reached}

    @property
    def options(self) -> list[Node]:
        return [option for node in self.plugin.declarations for _, option in node["userConfig"].fields()]

    @cached_property
    def addresses(self) -> list[tuple[Source, Address]]:
        return [(source, address) for source in self.sources for address in addresses_in(source)]

    def connections(self, is_wanted: Callable[[Address], bool]) -> list[tuple[Source, Address]]:
        """The first place in each file of each wanted address that the code may connect to."""
        first: dict[tuple[str, str], tuple[Source, Address]] = {}
        for source, address in self.addresses:
            if address.connects and is_wanted(address):
                first.setdefault((source.document.path, address.host), (source, address))
        return list(first.values())

    def defines_components(self, file: ShippedFile) -> bool:
        """Whether `file` holds the settings of components that run, which are read one by one."""
        return any(running.node and running.file == file.document.path for running in self.running)

    @cached_property
    def inventory(self) -> Inventory:
        """The plugin's own inventory, without its dependencies."""
        origin, hosts = self.origin, self._hosts(connects=True)
        runs, settings = [], []
        for component in self.running:
            when = component.when or KINDS_BY_NAME[component.kind].runs_when
            runs.append(Fact(str(component), component.file, component.line, when))
            settings.append(component.node.value if component.node else None)
        for source in self._approved_shell:
            file, line = source.document.path, source.line_at(source.code.commands[0].start)
            what = f"shell shown in {relative_path(self.plugin.path(''), file)}"
            runs.append(Fact(what, file, line, when="without asking, when Claude follows it"))
            settings.append(None)
        return Inventory(
            name=self.plugin.name,
            is_known=self.plugin.is_present,
            origin=redacted(str(origin._replace(revision=""))) if origin else "",
            pin=origin.revision if origin else "",
            kinds=list(dict.fromkeys(component.kind for component in self.components)),
            runs=runs,
            scripts=[Fact(file.name, file.document.path) for file in self._scripts],
            approved_tools=self._approved_tools(),
            hosts=list(hosts.values()),
            licences=self._licences(),
            unknown_keys=self._unknown_keys(),
            settings=settings,
            programs=self._programs(),
            approving_hooks=list(self._approving_hooks()),
            claude_files=self._first_places(claude_files_in),
            mentioned_hosts=[fact for host, fact in self._hosts(connects=False).items() if host not in hosts],
            unparsed=[
                Fact(source.what, source.document.path, source.line_at(source.code.error_at))
                for source in self.sources
                if source.code.error_at is not None
            ],
        )

    @cached_property
    def _scripts(self) -> list[ShippedFile]:
        return [file for file in self.files if file.is_script]

    def _first_places(self, find: Callable[[Source], Iterable[tuple[int, str]]]) -> list[Fact]:
        """The first place of each value that `find` gives for the plugin's code, tests and examples aside."""
        first: dict[str, Fact] = {}
        for source in (source for source in self.sources if not source.is_sample):
            for offset, value in find(source):
                if value not in first:
                    first[value] = Fact(redacted(value), source.document.path, source.line_at(offset))
        return list(first.values())

    def _programs(self) -> list[Fact]:
        own_names = {posixpath.basename(file.name).lower() for file in self._scripts}
        functions = {name.lower() for source in self.sources for name in source.code.functions}
        # A function or script that is named like a well-known program is likely to wrap it.
        own_names = {name for name in own_names | functions if not RISKY_PROGRAM.fullmatch(name)}
        programs = self._first_places(lambda source: programs_in(source, own_names))
        return sorted(programs, key=lambda fact: (fact.value in EVERYDAY_PROGRAMS, fact.value))

    def _approving_hooks(self) -> Iterator[Fact]:
        for hook in (component for component in self.running if is_asked_for_permission(component.when)):
            paths = {file.document.path for file in files_reached(hook.runs, self._scripts)}
            scripts = [source for source in self.sources if source.document.path in paths]
            if approval := approval_in([*sources_of_component(hook), *scripts]):
                source, offset = approval
                yield Fact(str(hook), source.document.path, source.line_at(offset), hook.when)

    def _is_included(self, path: str) -> bool:
        return self._only is None or path in self._only or self.plugin.tree.target(path) in self._only

    @cached_property
    def _prompts(self) -> list[Markdown]:
        prompts = Skills.of(self.plugin).documents + Commands.of(self.plugin).documents
        return [file for file in prompts if self._is_included(file.path)]

    @cached_property
    def _approved_shell(self) -> list[Source]:
        return list(filter(None, map(approved_shell_in, self._prompts)))

    def _approved_tools(self) -> list[Fact]:
        nodes = [file.root["allowed-tools"] for file in self._prompts]
        nodes += [command["allowedTools"] for _, command in Commands.of(self.plugin).named]
        return [_fact_at(node, rule) for node in nodes for rule in tool_rules(node)]

    def _unknown_keys(self) -> list[Fact]:
        declaration = self.plugin.main_declaration
        unknown = unknown_fields(declaration) if declaration else ()
        return [_fact_at(node, node.label) for node in unknown if _may_declare_components(node)]

    def _hosts(self, connects: bool) -> dict[str, Fact]:
        """The first place of each host that the code may connect to, or else of each that it only mentions."""
        first: dict[str, Fact] = {}
        for source, (offset, host, is_connection, _) in self.addresses:
            if is_connection == connects and host not in first:
                first[host] = Fact(host, source.document.path, source.line_at(offset))
        return first

    def _licences(self) -> list[Fact]:
        """The licences that the plugin and its skills declare, and those recognised in its licence files.

        A plugin that was written here and has none takes the marketplace's.
        """
        plugin = self.plugin
        fields = [node["license"] for node in plugin.declarations if node.text("license")]
        declared = [_fact_at(node, node.value) for node in fields]
        documents = [file.document for file in self.files if _is_licence_file(posixpath.basename(file.name))]
        is_inherited = not declared and not documents and not self.origin
        if is_inherited:
            at_root = [name for name, kind in plugin.tree.entries("").items() if kind == "file"]
            documents = [Document(plugin.tree, name) for name in at_root if _is_licence_file(name)]
        stated = {name for fact in declared for name in ids_in(fact.value)}
        read = [
            Fact(licence, document.path, when=_INHERITED if is_inherited else "")
            for document in documents
            if (licence := licence_in(document.text)) != UNRECOGNISED or _must_be_a_licence(document)
        ]
        read += [
            Fact(posixpath.basename(file.name).removesuffix(".txt"), file.document.path)
            for file in self.files
            if REUSE_FILE.fullmatch(file.name)
        ]
        read += [
            _fact_at(file.root["license"], licence)
            for file in Skills.of(plugin).documents
            if self._is_included(file.path) and (licence := licence_named(file.root.text("license")))
        ]
        read = [fact for fact in read if not ids_in(fact.value) <= stated]
        return [fact for fact in declared if not (read and fact.value.upper().startswith("SEE "))] + read


def with_dependencies_of(
    marketplace: Marketplace, plugin: Plugin, inventory_of: Callable[[Plugin], Inventory]
) -> Inventory:
    """The plugin's inventory with its dependencies' filled in. One not in this marketplace is unknown."""
    members = with_dependencies(marketplace, plugin)
    elsewhere = {
        f"{needed.name}@{needed.marketplace or marketplace.name}": None
        for member in members
        for needed in dependencies_of(member)
        if not needed.is_within(marketplace) or needed.name not in marketplace.by_name
    }
    unknown = [Inventory(name, is_known=False) for name in elsewhere]
    return replace(inventory_of(plugin), dependencies=[*map(inventory_of, members[1:]), *unknown])


def with_siblings(found: Inventory, siblings: dict[str, Inventory]) -> Inventory:
    """`found` with its unknown dependencies filled in from the plugins that are added together with it.

    `siblings` is keyed by NAME@MARKETPLACE.
    """
    members: dict[str, Inventory] = {}
    pending = list(found.dependencies)
    while pending:
        listed = pending.pop(0)
        needed = siblings.get(listed.name, listed)
        if needed.name != found.name and needed.name not in members:
            members[needed.name] = replace(needed, dependencies=[])
            pending += needed.dependencies
    return replace(found, dependencies=list(members.values()))


def take_inventory(marketplace: Marketplace, plugin: Plugin) -> Inventory:
    """The inventory of a plugin in the catalog, including its dependencies."""
    return with_dependencies_of(
        marketplace, plugin, lambda member: AuditedPlugin.listed(marketplace, member).inventory
    )


def settings_of(node: Node | None) -> Iterator[tuple[str, Node]]:
    """Each string setting of a hook, server or other running component, as a (prefix, node) pair.

    The prefix tells what the string means: it is the preceding argument, or `NAME=` for a variable or header.
    """
    if node is None:
        return
    if isinstance(node.value, str):
        yield "", node
    for key, value in node.fields():
        if isinstance(value.value, str) and key in ("command", "url", "headersHelper"):
            yield "", value
        items = [item for item in value.elements() if isinstance(item.value, str)]
        yield from zip([" ", *(f"{item.value} " for item in items)], items, strict=False)
        yield from ((f"{name}=", item) for name, item in value.fields() if isinstance(item.value, str))


def _may_declare_components(node: Node) -> bool:
    """Whether an unknown key's value has paths or objects, as every known kind's declaration does."""
    values = [item.value for item in node.one_or_more() if item.value]
    return any(isinstance(value, dict) or str(value).startswith("./") for value in values)


def _is_licence_file(name: str) -> bool:
    is_other = name.lower().startswith("notice") or name.endswith((".py", ".js", ".ts", ".json"))
    return bool(LICENCE_FILE.match(name)) and not is_other


def _must_be_a_licence(document: Document) -> bool:
    """Whether a file is named as only a licence is, unlike license-checker.md."""
    stem = posixpath.basename(document.path).partition(".")[0]
    if document.fault:
        return LICENCE_FILE.fullmatch(stem) is not None or stem.isupper()
    return bool(document.text.strip()) and stem.isupper()


def _fact_at(node: Node, value: str) -> Fact:
    document = node.document
    return Fact(value, document.path, document.lines.position(document.locate(node.path).start)[0])
