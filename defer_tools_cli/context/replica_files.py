"""Giving a replica the user's skills, agents and memory, with nothing that runs or signs in."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from defer_tools_cli.claude_code import settings
from defer_tools_cli.claude_code.names import words
from defer_tools_cli.claude_code.request import Request, message_texts
from defer_tools_cli.components.file_kinds import Agents
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.formats.frontmatter import Markdown, body_of
from defer_tools_cli.marketplace import locate
from defer_tools_cli.system.blobs import Blob, DiskFile
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.folders import make_alias
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.vcs.repository import main_checkout_of

# Any other key of the conversation's own agent may start a hook, a server or a skill's shell.
_INERT_AGENT_KEYS = words("name description tools disallowedTools model effort color permissionMode maxTurns")
_HOME_IMPORT = re.compile(r"(?<!\S)@~/((?:[^\s\\#]|\\ )+)")
# A file of another type might be a credential, or configuration that Claude Code would obey.
_PROSE_SUFFIXES = (".md", ".markdown", ".mdc", ".txt")


def link_components(folder: Path, target: Path, run_code: bool) -> None:
    """Make the skills, agents and so on of `folder` appear in `target`, unless their names are taken."""
    for kind in (kind for kind in KINDS if kind.loads_without_plugin):
        if kind is Agents and settings.effective_value("agent") and not run_code:
            for agent in _agents_in(folder):
                with suppress(FileExistsError):
                    Blob(encode(_inert_text(agent))).save(target / agent.path)
            continue
        for path in (folder / kind.default_place).glob("*"):
            # A folder with a manifest is a plugin, and may bring code.
            if run_code or not locate.has_manifest(path):
                link(target / kind.default_place / path.name, path)


def components_not_reproduced(folders: Iterable[Path]) -> list[str]:
    """What `link_components` leaves out of `folders` when no code may run."""
    left_out, chosen = [], settings.effective_value("agent")
    for folder in folders:
        left_out += [f"the plugin {path}" for path in folder.glob("skills/*") if locate.has_manifest(path)]
        for agent in _agents_in(folder) if chosen else ():
            if agent.root.get("name") == chosen:
                left_out += [
                    f"{key} in {folder / agent.path}" for key in agent.data if key not in _INERT_AGENT_KEYS
                ]
    return [f"{what} (needs --run-code)" for what in left_out]


def auto_memory_file() -> Path:
    """The index of what Claude has noted down for this project. It need not exist."""
    # Claude Code does not let a project's shared settings move it.
    folder = settings.effective_value("autoMemoryDirectory", ignored_scope="project")
    if isinstance(folder, str) and folder:
        return Path(os.path.expanduser(folder), "MEMORY.md")
    return settings.transcripts_folder(main_checkout_of(Path.cwd()) or Path.cwd()) / "memory" / "MEMORY.md"


def home_imports(request: Request) -> set[str]:
    """The user's files that the memory in `request` names as `@~/PATH`, by that path."""
    written = (path for text in message_texts(request.body) for path in _HOME_IMPORT.findall(text))
    paths = filter(None, (normalized(path.replace("\\ ", " ")) for path in written))
    return {path for path in paths if os.path.isfile(Path.home() / path)}


def is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE_SUFFIXES)


def link(place: Path, target: Path) -> None:
    """Make `target` appear at `place`, if it exists and the place is free."""
    if os.path.exists(target):
        with suppress(FileExistsError):
            make_alias(place, target)


def copy(place: Path, original: Path) -> None:
    """Copy a file that Claude Code might write to, if it exists."""
    if os.path.isfile(original):
        DiskFile(original).save(place)


def _agents_in(folder: Path) -> list[Markdown]:
    tree, paths = Tree(str(folder)), folder.glob(f"{Agents.default_place}/**/*.md")
    return [Markdown(tree, path.relative_to(folder).as_posix()) for path in paths]


def _inert_text(agent: Markdown) -> str:
    """The agent's file, with only the frontmatter that can start nothing."""
    fields = (
        f"{key}: {json.dumps(node.value)}\n" for key, node in agent.root.fields() if key in _INERT_AGENT_KEYS
    )
    return f"---\n{''.join(fields)}---\n{body_of(agent.text)}"
