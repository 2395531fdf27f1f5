"""Output styles: instructions on how to answer, which a user can switch on."""

from defer_tools_cli.components.file_kind import MarkdownKind
from defer_tools_cli.components.manifest_key import ManifestKey
from defer_tools_cli.formats.shapes import TEXT_OR_TEXTS


class OutputStyles(MarkdownKind):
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
