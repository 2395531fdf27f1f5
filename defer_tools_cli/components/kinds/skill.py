"""Skills: a folder with a SKILL.md, which Claude loads when its description fits."""

import posixpath
from functools import cached_property
from typing import Any

from defer_tools_cli.components.file_kind import MarkdownKind
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.manifest_key import ManifestKey
from defer_tools_cli.components.plugin import CATALOG, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.formats.shapes import TEXT_OR_TEXTS
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.paths import contains_path, join

SKILL_FILE = "SKILL.md"


class Skills(MarkdownKind):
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
