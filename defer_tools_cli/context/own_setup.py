"""What the user's Claude Code has in the current folder, read from its files."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.components.json_kinds import Hooks, McpServers
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.context.transcripts import recent_opening
from defer_tools_cli.deferral.entries import is_mcp_tool, server_prefix
from defer_tools_cli.deferral.known import OwnNames, known_tools
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.deferral.releases import first_copy
from defer_tools_cli.deferral.scopes import read_layers
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.installed import InstalledPlugin, enabled_plugins_here
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.vcs.repository import main_checkout_of, repository_of


class OwnSetup:
    """Each part is read once, however many probes ask for it."""

    def __init__(self) -> None:
        self.project, self.config = Path.cwd(), settings.config_folder()
        self.transcripts = settings.transcripts_folder(self.project)
        self.settings_files = settings.settings_files()
        self.state = settings.global_state()
        self.layers = read_layers()
        self._enabled = enabled_plugins_here()
        self.in_use = first_copy(self._enabled)

    def setting(self, key: str, ignored_scope: str = "") -> Any:
        """The value of a setting, or None if no file sets it."""
        files = (file for file in reversed(self.settings_files) if file.scope != ignored_scope)
        return next((file.values[key] for file in files if key in file.values), None)

    @cached_property
    def auto_memory_file(self) -> Path:
        """The index of what Claude has noted down for this project. It need not exist."""
        # Claude Code does not let a project's shared settings move it.
        folder = self.setting("autoMemoryDirectory", ignored_scope="project")
        if isinstance(folder, str) and folder:
            return Path(os.path.expanduser(folder), "MEMORY.md")
        checkout = main_checkout_of(self.project) or self.project
        return settings.transcripts_folder(checkout) / "memory" / "MEMORY.md"

    @cached_property
    def own_servers(self) -> dict[str, Any]:
        """The user's and the project's enabled MCP servers, by name. Plugins' servers are not among them."""
        local = self.state.table("projects").get(self.project.as_posix())
        here = settings.SettingsFile("local", self.state.path, local if isinstance(local, dict) else {})
        shared = map(settings.project_servers, [*reversed(self.project.parents), self.project])
        servers: dict[str, Any] = {}
        for file in (self.state, *shared, here):
            servers |= file.table("mcpServers")
        for file in (here, *self.settings_files):
            for name in file.strings("disabledMcpServers") + file.strings("disabledMcpjsonServers"):
                servers.pop(name, None)
        return {name: server for name, server in servers.items() if isinstance(server, dict)}

    @cached_property
    def plugins(self) -> dict[InstalledPlugin, Plugin]:
        """The enabled plugins that load here: the first of each name whose files exist."""
        first_with: dict[str, tuple[InstalledPlugin, Plugin]] = {}
        for installed in self._enabled:
            if installed.plugin:
                first_with.setdefault(installed.name, (installed, installed.plugin))
        return dict(first_with.values())

    @cached_property
    def folders(self) -> dict[Path, str]:
        """Each folder that Claude Code takes skills and agents from, as "personal" or "project".

        Of two skills or agents with the same name, the one in the earlier folder loads.
        """
        chain, top = [self.project, *self.project.parents], repository_of(self.project)
        ends = [
            chain.index(top) + 1 if top else len(chain),
            chain.index(Path.home()) if Path.home() in chain else len(chain),
        ]
        projects = [folder / ".claude" for folder in chain[: min(ends)]]
        return {self.config: "personal"} | {
            folder: "project" for folder in projects if folder.is_dir() and folder != self.config
        }

    @cached_property
    def servers(self) -> dict[str, str]:
        """Each MCP server's name, by the prefix of its tools."""
        return {
            server_prefix(name): name for name in [*self.own_servers, *_servers_of(self.plugins.values())]
        }

    @cached_property
    def has_hooks(self) -> bool:
        """Whether a hook, or a mod other than defer-tools, could add to a request."""
        others = [plugin for installed, plugin in self.plugins.items() if installed.name != MOD_NAME]
        in_settings = any(file.table("hooks") for file in self.settings_files)
        return in_settings or any(Hooks.of(plugin).is_present for plugin in others)

    @cached_property
    def owners(self) -> dict[str, str]:
        """Who owns each `Skill(name)` and `Agent(name)` outside plugins: built-in, personal or project."""
        owners = {f"Skill({name})": "built-in" for name in names.BUILT_IN_SKILLS}
        owners |= {f"Agent({name})": "built-in" for name in names.BUILT_IN_AGENTS}
        for folder, owner in reversed(self.folders.items()):
            owners |= dict.fromkeys(_offered_names(Plugin(Tree(str(locate.real(folder))), ""), ""), owner)
        return owners

    def names(self, others: Sequence[Plugin]) -> OwnNames:
        """The user's MCP tools, skills and agents, with those of `others`, which are not installed."""
        seen = recent_opening(self.config / "projects", "*/*.jsonl").tools
        found = {*self.owners, *seen, *filter(is_mcp_tool, known_tools())}
        for plugin in [*self.plugins.values(), *others]:
            found |= _offered_names(plugin, f"{plugin.declared('name')}:")
        servers = {*self.servers, *map(server_prefix, _servers_of(others))}
        return OwnNames(frozenset(found), frozenset(servers))


def _servers_of(plugins: Iterable[Plugin]) -> list[str]:
    return [f"plugin:{plugin.name}:{name}" for plugin in plugins for name, _ in McpServers.of(plugin).servers]


def _offered_names(plugin: Plugin, prefix: str) -> set[str]:
    """The `Skill(name)` or `Agent(name)` of all that Claude can call in `plugin`, each name with `prefix`."""
    return {
        f"{kind.called_with}({prefix}{name})"
        for kind in KINDS
        if kind.called_with
        for component in kind.of(plugin).components()
        for name in kind.of(plugin).offered_as(component)
    }
