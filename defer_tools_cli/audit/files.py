"""The files that users can get with a plugin, classified by what they are for."""

import re
from collections.abc import Collection
from typing import NamedTuple

from defer_tools_cli.claude_code.names import MOD_SUFFIXES, words
from defer_tools_cli.components.file_kinds import ships_with
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.document import Document
from defer_tools_cli.formats.secrets import certain_secrets
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.system.blobs import Content
from defer_tools_cli.system.files import MAX_TEXT_BYTES, decode
from defer_tools_cli.system.paths import relative_path

MAKEFILES = ("Makefile", "makefile", ".mk", "justfile")
_SCRIPT_SUFFIXES = (*words(".sh .bash .zsh .ps1 .bat .cmd .py .rb .pl .php .lua"), *MAKEFILES, *MOD_SUFFIXES)
_SETTING_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf")
_LOCK_FILES = ("lock.json", "lock.yaml", "shrinkwrap.json")
# Longer than any token or key, so that one which spans two chunks of a file is seen whole.
_OVERLAP = 2**14


class ShippedFile(NamedTuple):
    """A file that users get with a plugin.

    `name` is its path in the plugin. `document` has no text if the file is binary or too large.
    """

    name: str
    document: Document
    is_script: bool
    # Whether it is a script or a settings file that has no text to look into.
    is_unreadable_code: bool

    @property
    def is_shell(self) -> bool:
        return is_shell_script(self.name, self.document.text)

    @property
    def is_configuration(self) -> bool:
        return _is_configuration(self.name)


def shipped_files(plugin: Plugin, commands: Collection[str]) -> list[ShippedFile]:
    """The plugin's files, including those that git tracks although dtm would not serve them.

    `commands` are all the commands that the plugin runs: a file that one of them names counts as a script.
    """
    tree, folder = plugin.tree, plugin.local_folder()
    paths = dict(list_contents(tree, folder).files)
    if worktree := IgnoreRules.of(tree).worktree:
        for path in worktree.tracked_in(folder):
            name = relative_path(folder, path)
            if name not in paths and tree.kind(path) == "file" and tree.target(path) == path:
                paths[name] = path
    files, all_commands = [], " ".join(commands)
    for name, path in sorted(paths.items()):
        if ships_with(plugin, name):
            document = Document(tree, path)
            is_unreadable_code = document.fault is not None and (
                is_script_name(name) or _is_configuration(name) or tree.file(path).head(2) == b"#!"
            )
            is_program = not document.text and not name.endswith(".md") and tree.file(path).executable
            is_data = name.endswith((*_SETTING_SUFFIXES, ".md", ".txt"))
            is_started = name in commands or (f"/{name}" in all_commands and not is_data)
            is_script = is_script_name(name) or document.text.startswith("#!") or is_program or is_started
            # Bun's binary lock file starts with a #! line.
            if name.endswith("bun.lockb") and not is_started:
                is_script = is_unreadable_code = False
            files.append(ShippedFile(name, document, is_script, is_unreadable_code))
    return files


def legible_part(content: Content) -> str:
    """The start of any file, to search for a name or a secret in. Never parse it, or take it for the file's text."""
    return _searchable(content.head(MAX_TEXT_BYTES))


def first_secret(file: Content) -> tuple[int, str] | None:
    """The line and the kind of the first secret in the bytes of a file of any size, text or not."""
    text, line = "", 1
    for chunk in file.chunks():
        line += text.count("\n", 0, -_OVERLAP)
        text = text[-_OVERLAP:] + _searchable(chunk)
        if secrets := certain_secrets(text):
            return line + text.count("\n", 0, secrets[0].start), secrets[0].what
    return None


def _searchable(data: bytes) -> str:
    # Zero bytes must not hide a secret from a search, as those between the letters of UTF-16 would.
    return decode(data.replace(b"\0", b""))


def _is_configuration(name: str) -> bool:
    """Whether a file is a settings or .env file, other than a manifest or a lock file."""
    # The addresses in a manifest are only for people to read.
    is_data = name.endswith(_SETTING_SUFFIXES) or ".env" in name
    return is_data and not name.endswith((*_LOCK_FILES, "plugin.json", "marketplace.json", "package.json"))


def is_script_name(name: str) -> bool:
    return name.endswith(_SCRIPT_SUFFIXES)


def is_shell_script(name: str, text: str) -> bool:
    return name.endswith((".sh", ".bash", ".zsh", *MAKEFILES)) or re.match(r"#!.*sh\b", text) is not None
