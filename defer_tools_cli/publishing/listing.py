"""A plugin on the catalog site, which shows nothing that a clone lacks."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from defer_tools_cli.audit.inventory import AuditedPlugin, Fact, Inventory
from defer_tools_cli.claude_code.request import size_of
from defer_tools_cli.components.file_kinds import Commands, Skills
from defer_tools_cli.components.json_kinds import ServerKind
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.components.registry import KINDS_BY_NAME, named_by_entry
from defer_tools_cli.formats.addresses import without_credentials
from defer_tools_cli.formats.frontmatter import is_false, is_true
from defer_tools_cli.formats.secrets import without_tokens
from defer_tools_cli.formats.shell import FOLDER_VARIABLES
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import Contents, without_links
from defer_tools_cli.marketplace.dependencies import dependencies_of
from defer_tools_cli.marketplace.remote import Remote, remote_of
from defer_tools_cli.marketplace.summary import Summary, summarize
from defer_tools_cli.system.blobs import Files
from defer_tools_cli.system.paths import relative_path

# One with a default, ${NAME:-value}, need not be set.
_REQUIRED_VARIABLE = re.compile(r"\$\{(\w+|user_config\.\w+)\}")
_SET_ALREADY = {*FOLDER_VARIABLES, "HOME", "PATH", "PWD", "USER"}


class ListedComponent(NamedTuple):
    """A component, with what a user types to get it. `file` is its path in the plugin.

    One that `is_listed` is named and described to Claude in every request.
    """

    component: Component
    file: str
    invocation: str
    argument_hint: str
    is_listed: bool

    @property
    def is_offered(self) -> bool:
        """Whether it is something that a user gets, rather than only something that runs."""
        return bool(self.invocation) or not self.component.runs


@dataclass(frozen=True)
class Listing:
    """All that the site shows of one plugin.

    `files` are by path in the plugin. `about` has the manifest's fields that are there for people.
    """

    summary: Summary
    folder: str | None
    is_missing: bool
    served_version: str
    remote: Remote | None
    about: dict[str, str]
    components: list[ListedComponent]
    inventory: Inventory
    variables: list[Fact]
    files: Files
    has_dependencies: bool
    entry: dict[str, Any]
    # Of a remote plugin under --online: the commit or digest that is shown, or why none is.
    fetched_at: str = ""
    why_not_fetched: str = ""

    @property
    def name(self) -> str:
        return self.summary.name

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(item.component.kind for item in self.components))

    @property
    def listed_bytes(self) -> int:
        """An estimate of the bytes that its components' names and descriptions add to every request."""
        listed = (item.component for item in self.components if item.is_listed)
        # A line's two quotes stand for its escaped line end.
        return sum(
            size_of(f"- {self.name}:{component.name}: {component.description}") for component in listed
        )


def listing_of(
    marketplace: Marketplace, plugin: Plugin, entry: dict[str, Any], contents: Contents, files: Files
) -> Listing:
    is_withheld = plugin.manifest and not is_published(MANIFEST, files)
    shown = Plugin(plugin.tree, None, plugin.entry) if is_withheld else plugin
    published_paths = {marketplace.catalog.path, *contents.files.values()}
    audited = AuditedPlugin.listed(marketplace, shown, only=published_paths)
    authors = (node["author"].text("name") for node in shown.declarations)
    about = {
        key: without_tokens(without_credentials(shown.declared(key)))
        for key in ("homepage", "repository", "description")
    }
    version = entry.get("version")
    return Listing(
        summary=summarize(shown),
        folder=plugin.folder,
        is_missing=not plugin.is_present and not remote_of(plugin),
        served_version=version if isinstance(version, str) else "",
        remote=remote_of(plugin),
        about=about | {"author": next(filter(None, authors), "")},
        components=[
            _listed(shown, component, relative_path(plugin.path(""), component.file))
            for component in audited.components
        ]
        + [
            ListedComponent(component, file="", invocation="", argument_hint="", is_listed=False)
            for component in named_by_entry(shown)
        ],
        variables=[fact for component in audited.running for fact in _variables_needed(component)],
        inventory=audited.inventory,
        files=without_links(files),
        has_dependencies=bool(dependencies_of(shown)),
        entry=entry,
    )


def is_published(name: str, files: Files) -> bool:
    """Whether the file `name` is among `files`, itself or through a symlink in the place of its folder."""
    return name in files or name.rpartition("/")[0] in files


def _variables_needed(component: Component) -> list[Fact]:
    """The variables and options that a user must set for a server."""
    if not component.node or not issubclass(KINDS_BY_NAME[component.kind], ServerKind):
        return []
    names = _REQUIRED_VARIABLE.findall(json.dumps(component.node.value))
    return [
        Fact(name, component.file, component.line, when=component.name)
        for name in dict.fromkeys(names)
        if name not in _SET_ALREADY
    ]


def _listed(plugin: Plugin, component: Component, file: str) -> ListedComponent:
    kind = KINDS_BY_NAME[component.kind].of(plugin)
    prompt = kind.document_of(component) if isinstance(kind, Skills | Commands) else None
    invocation = kind.invocation.format(f"{plugin.declared('name')}:{kind.offered_as(component)[0]}")
    is_listed, hint = bool(invocation), ""
    if prompt:
        is_described = bool(prompt.root.text("description") or prompt.root.text("when_to_use"))
        is_listed = is_described and not is_true(prompt.root["disable-model-invocation"])
        invocation = "" if is_false(prompt.root["user-invocable"]) else invocation
        # YAML takes a hint such as [file] for a list.
        bracketed = " ".join(f"[{word}]" for word in prompt.root["argument-hint"].strings())
        hint = prompt.root.text("argument-hint") or bracketed
    return ListedComponent(
        replace(component, node=None), file, invocation, invocation and without_tokens(hint), is_listed
    )
