"""Giving a scratch Claude Code the user's settings, skills, agents and memory, with nothing that signs in."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code import settings
from defer_tools_cli.claude_code.names import words
from defer_tools_cli.claude_code.request import Request, message_texts
from defer_tools_cli.claude_code.scratch import ScratchClaude, steers_claude
from defer_tools_cli.claude_code.setting_effects import effect_of_key, effect_of_variable
from defer_tools_cli.claude_code.settings import merged
from defer_tools_cli.components.file_kinds import Agents
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.formats.frontmatter import Markdown, body_of
from defer_tools_cli.marketplace import locate
from defer_tools_cli.system.blobs import Blob, DiskFile
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.folders import make_alias
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.system.tree import Tree

# Any other key of the conversation's own agent may start a hook, a server or a skill's shell.
_INERT_AGENT_KEYS = words("name description tools disallowedTools model effort color permissionMode maxTurns")
_HOME_IMPORT = re.compile(r"(?<!\S)@~/((?:[^\s\\#]|\\ )+)")
# A file of another type might be a credential, or configuration that Claude Code would obey.
_PROSE_SUFFIXES = (".md", ".markdown", ".mdc", ".txt")
_PROJECT_STATE = ("hasTrustDialogAccepted", "hasClaudeMdExternalIncludesApproved")


class SetupCopier:
    """Copies the safe part of `setup`. Without `run_code`, that has nothing that runs."""

    def __init__(self, setup: OwnSetup, run_code: bool) -> None:
        self.setup, self.run_code = setup, run_code
        # The files that memory imports as `@~/PATH`, by that path. Only a request shows which they are.
        self.home_imports: frozenset[str] = frozenset()

    def copy_into(self, scratch: ScratchClaude, without_memory: str) -> dict[Path, Path]:
        """Fill `scratch`, except for one memory file. Returns the real folder of each scratch folder."""
        scratch.runs_code, scratch.variables = self.run_code, self._variables()
        project_config, memory = scratch.replace_project_config(), scratch.new_path("memory")
        for folder, owner in self.setup.folders.items():
            self._link_components(folder, scratch.config if owner == "personal" else project_config)
        for layer in self.setup.layers:
            _copy((scratch.config if layer.scope == "user" else project_config) / layer.path.name, layer.path)

        for name in ("CLAUDE.md", "rules"):
            _link(scratch.config / name, self.setup.config / name)
        for path in filter(_is_prose, self.home_imports):
            if str(Path.home() / path) != without_memory:
                _link(scratch.home / path, Path.home() / path)
        if str(index := self.setup.auto_memory_file) != without_memory:
            _copy(memory / index.name, index)

        # Claude Code still looks for .mcp.json above the scratch folder, where others may have put one.
        above = map(settings.project_servers, project_config.parents)
        strays = [name for file in above for name in file.table("mcpServers")]
        own: dict[str, Any] = {"autoMemoryDirectory": str(memory), "disabledMcpjsonServers": strays}
        if without_memory:
            own["claudeMdExcludes"] = [without_memory]
        if not self.run_code:
            own["disableSkillShellExecution"] = True
        files = {
            scratch.config / ".claude.json": self._state(),
            scratch.config / "settings.json": self._settings("user"),
            project_config / "settings.json": self._settings("project"),
            project_config / "settings.local.json": merged(self._settings("local"), own),
        }
        for place, values in files.items():
            Blob(json.dumps(values).encode()).save(place)
        return {
            memory: index.parent,
            project_config.parent: self.setup.project,
            scratch.config: self.setup.config,
            scratch.home: Path.home(),
        }

    def not_reproduced(self) -> list[str]:
        """What the user has that may shape a request, and is left out. Values are never shown."""
        left_out = self._settings_left_out()
        if not self.run_code:
            left_out += [f"{what} (needs --run-code)" for what in self._code_left_out()]
        return left_out + [
            f"the import ~/{path}" for path in sorted(self.home_imports) if not _is_prose(path)
        ]

    def _link_components(self, folder: Path, target: Path) -> None:
        """Make the skills, agents and so on of `folder` appear in `target`, unless their names are taken."""
        for kind in (kind for kind in KINDS if kind.loads_without_plugin):
            if kind is Agents and self.setup.setting("agent") and not self.run_code:
                for agent in _agents_in(folder):
                    with suppress(FileExistsError):
                        Blob(encode(_inert_text(agent))).save(target / agent.path)
                continue
            for path in (folder / kind.default_place).glob("*"):
                # A folder with a manifest is a plugin, and may bring code.
                if self.run_code or not locate.has_manifest(path):
                    _link(target / kind.default_place / path.name, path)

    def _code_left_out(self) -> Iterator[str]:
        """What `_link_components` leaves out when no code may run."""
        chosen = self.setup.setting("agent")
        for folder in self.setup.folders:
            yield from (f"the plugin {path}" for path in folder.glob("skills/*") if locate.has_manifest(path))
            if not chosen:
                continue
            for agent in _agents_in(folder):
                if agent.root.get("name") == chosen:
                    keys = (key for key in agent.data if key not in _INERT_AGENT_KEYS)
                    yield from (f"{key} in {folder / agent.path}" for key in keys)

    def _settings(self, scope: str) -> dict[str, Any]:
        """One scope's settings. Each scope stays apart, since Claude Code heeds some keys only in some."""
        allowed = ("carried", "code") if self.run_code else ("carried",)
        values: dict[str, Any] = {}
        for file in self.setup.settings_files:
            if file.scope == scope:
                safe = {key: value for key, value in file.values.items() if effect_of_key(key) in allowed}
                values = merged(values, safe | {"env": _carried(file.variables)})
        if isinstance(values.get("pluginConfigs"), dict):
            # A probe loads every plugin from a folder, which gives it this id.
            configs = values["pluginConfigs"].items()
            values["pluginConfigs"] = {f"{name.partition('@')[0]}@inline": config for name, config in configs}
        if "hooks" in values:
            values["hooks"] = _hooks_with_real_home(values["hooks"])
        return values

    def _state(self) -> dict[str, Any]:
        """From .claude.json: its variables, what the user approved for each project, and MCP servers."""
        state = self.setup.state
        projects = {
            folder: {key: values[key] for key in _PROJECT_STATE if key in values}
            for folder, values in state.table("projects").items()
            if isinstance(values, dict)
        }
        servers = {name: _server_with_real_home(server) for name, server in self.setup.own_servers.items()}
        return {
            "env": _carried(state.variables),
            "projects": projects,
            "mcpServers": servers if self.run_code else {},
        }

    def _variables(self) -> dict[str, str]:
        """The environment. With `run_code`, it also has what the user's servers and hooks may need."""
        variables = _carried(os.environ)
        if self.run_code:
            effective = settings.effective_variables([self.setup.state, *self.setup.settings_files])
            variables |= {
                name: value
                for name, value in effective.items()
                if not steers_claude(name) and effect_of_variable(name) != "carried"
            }
        if (Path.home() / ".gitconfig").is_file():
            variables["GIT_CONFIG_GLOBAL"] = str(Path.home() / ".gitconfig")
        return variables

    def _settings_left_out(self) -> list[str]:
        files = [file for file in self.setup.settings_files if file.scope != "managed"]
        left_out = [
            f"{key} in {file.path}"
            for file in files
            for key in file.values
            if effect_of_key(key) == "unknown"
        ]
        places = {str(file.path): list(file.variables) for file in (self.setup.state, *files)}
        # Most of a shell's variables are for other programs.
        places["the environment"] = [
            name for name in os.environ if name.startswith(("CLAUDE_", "ANTHROPIC_"))
        ]
        for place, names in places.items():
            left_out += [f"{name} in {place}" for name in names if effect_of_variable(name) == "unknown"]
        # They come with the account, which a probe lacks.
        if (from_server := settings.server_managed()).values:
            left_out.append(f"your organisation's settings in {from_server.path}")
        # A probe loads plugins from folders, which this shuts out although it may admit the user's own.
        return left_out + [
            f"allowManagedHooksOnly in {file.path}"
            for file in self.setup.settings_files
            if file.scope == "managed" and file.values.get("allowManagedHooksOnly")
        ]


def home_imports_in(request: Request) -> set[str]:
    """The user's files that the memory in `request` names as `@~/PATH`, by that path."""
    written = (path for text in message_texts(request.body) for path in _HOME_IMPORT.findall(text))
    paths = filter(None, (normalized(path.replace("\\ ", " ")) for path in written))
    return {path for path in paths if os.path.isfile(Path.home() / path)}


def _is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE_SUFFIXES)


def _link(place: Path, target: Path) -> None:
    """Make `target` appear at `place`, if it exists and the place is free."""
    if os.path.exists(target):
        with suppress(FileExistsError):
            make_alias(place, target)


def _copy(place: Path, original: Path) -> None:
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


def _carried(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if effect_of_variable(name) == "carried"}


def _server_with_real_home(server: dict[str, Any]) -> dict[str, Any]:
    """`server`, with the user's own home in its environment if it is a local program."""
    home = {"env": dict.fromkeys(("HOME", "USERPROFILE"), str(Path.home()))}
    return dict(merged(home, server)) if "command" in server else server


def _hooks_with_real_home(hooks: Any) -> Any:
    """`hooks`, with each shell hook exporting the user's own home, since such hooks name their scripts from ~."""
    if isinstance(hooks, list):
        return [_hooks_with_real_home(inner) for inner in hooks]
    if not isinstance(hooks, dict):
        return hooks
    # PowerShell fixes its ~ when it starts.
    if isinstance(hooks.get("command"), str) and "args" not in hooks and hooks.get("shell") != "powershell":
        home = shlex.quote(str(Path.home()))
        return hooks | {"command": f"export HOME={home} USERPROFILE={home}\n{hooks['command']}"}
    return {key: _hooks_with_real_home(inner) for key, inner in hooks.items()}
