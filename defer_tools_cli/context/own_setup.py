"""What the user's Claude Code has in the current folder, read from its files."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.components.kinds.hook import Hooks
from defer_tools_cli.components.kinds.mcp import McpServers
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.context.recent import read_recent
from defer_tools_cli.deferral.entries import is_mcp_tool, server_prefix
from defer_tools_cli.deferral.known import OwnNames, known_tools
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.installed import InstalledPlugin, enabled_plugins_here
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.vcs.repository import repository_of


class OwnSetup:
    def __init__(self) -> None:
        self.project, self.config = Path.cwd(), settings.config_folder()

    @cached_property
    def plugins(self) -> dict[InstalledPlugin, Plugin]:
        first_with: dict[str, tuple[InstalledPlugin, Plugin]] = {}
        for installed in enabled_plugins_here():
            if installed.plugin:
                first_with.setdefault(installed.name, (installed, installed.plugin))
        return dict(first_with.values())

    @cached_property
    def folders(self) -> dict[Path, str]:
        """Each folder with skills and agents, and whose it is. Of two with one name, the first loads."""
        chain, top = [self.project, *self.project.parents], repository_of(self.project)
        ends = [
            chain.index(top) + 1 if top else len(chain),
            chain.index(Path.home()) if Path.home() in chain else len(chain),
        ]
        projects = [folder / ".claude" for folder in chain[: min(ends)]]
        return {self.config: "personal"} | {
            each: "project" for each in projects if each.is_dir() and each != self.config
        }

    @cached_property
    def memory_files(self) -> list[Path]:
        """The project's, outermost first. Rules are folders."""
        names = ("CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules", "CLAUDE.local.md")
        paths = (folder / name for folder in [*self.project.parents[::-1], self.project] for name in names)
        return [path for path in paths if os.path.exists(path) and path.parent != self.config]

    @cached_property
    def servers(self) -> dict[str, str]:
        """Each MCP server's name, by the prefix of its tools."""
        names = list(settings.mcp_servers())
        names += [
            f"plugin:{plugin.name}:{name}"
            for plugin in self.plugins.values()
            for name, _ in McpServers.of(plugin).servers
        ]
        return {server_prefix(name): name for name in names}

    @cached_property
    def has_hooks(self) -> bool:
        """Or other plugins' mods, which can add to a request as hooks do."""
        others = [plugin for installed, plugin in self.plugins.items() if installed.name != MOD_NAME]
        in_settings = any(file.table("hooks") for file in settings.settings_files())
        return in_settings or any(Hooks.of(plugin).is_present for plugin in others)

    @cached_property
    def owners(self) -> dict[str, str]:
        """Whose each `Skill(name)` and `Agent(name)` is, for those that are no plugin's."""
        owners = {f"Skill({name})": "built-in" for name in names.BUILT_IN_SKILLS}
        owners |= {f"Agent({name})": "built-in" for name in names.BUILT_IN_AGENTS}
        for folder, owner in reversed(self.folders.items()):
            owners |= dict.fromkeys(offered_names(Plugin(Tree(str(locate.real(folder))), ""), ""), owner)
        return owners

    def names(self, others: Iterable[Plugin] = ()) -> OwnNames:
        """`others` are plugins that count although they are not installed."""
        everywhere = (self.config / "projects").glob("*")
        found = {*self.owners, *read_recent(everywhere).tools, *filter(is_mcp_tool, known_tools())}
        servers = set(self.servers)
        for plugin in [*self.plugins.values(), *others]:
            found |= offered_names(plugin, f"{plugin.declared('name')}:")
            servers |= {
                server_prefix(f"plugin:{plugin.name}:{name}") for name, _ in McpServers.of(plugin).servers
            }
        return OwnNames(frozenset(found), frozenset(servers))


def offered_names(plugin: Plugin, prefix: str) -> set[str]:
    return {
        f"{kind.called_with}({prefix}{name})"
        for kind in KINDS
        if kind.called_with
        for component in kind.of(plugin).components()
        for name in kind.of(plugin).offered_as(component)
    }
