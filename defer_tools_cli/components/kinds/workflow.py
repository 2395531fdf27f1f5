"""Workflows: scripts that orchestrate agents. Claude is offered each one, and runs it with the Workflow tool."""

import re
from dataclasses import replace

from defer_tools_cli.components.file_kind import FileKind
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.manifest_key import ManifestKey
from defer_tools_cli.formats.document import Document
from defer_tools_cli.formats.shapes import TEXT_OR_TEXTS

# As in `export const meta = { name: 'audit', description: 'Audits routes.' }`.
_META = re.compile(r"\bconst\s+meta\b")
_META_FIELD = re.compile(r"""\b(name|description)["']?\s*:\s*(["'`])(.*?)(?<!\\)\2""")
_META_LENGTH = 4000


class Workflows(FileKind):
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
