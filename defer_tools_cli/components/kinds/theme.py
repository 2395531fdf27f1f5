"""Colour themes for Claude Code's terminal."""

from defer_tools_cli.components.file_kind import FileKind
from defer_tools_cli.components.manifest_key import ManifestKey
from defer_tools_cli.formats.shapes import TEXT_OR_TEXTS


class Themes(FileKind):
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
