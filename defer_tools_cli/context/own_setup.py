"""What the user's Claude Code has in the current folder, read from its files."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.components.json_kinds import Hooks, McpServers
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
        """The enabled plugins that load here: the first of each name whose files exist."""
        first_with: dict[str, tuple[InstalledPlugin, Plugin]] = {}
        for installed in enabled_plugins_here():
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
        names = list(settings.mcp_servers())
        names += [
            f"plugin:{plugin.name}:{name}"
            for plugin in self.plugins.values()
            for name, _ in McpServers.of(plugin).servers
        ]
        return {server_prefix(name): name for name in names}

    @cached_property
    def has_hooks(self) -> bool:
        """Whether a hook, or a mod other than defer-tools, could add to a request."""
        others = [plugin for installed, plugin in self.plugins.items() if installed.name != MOD_NAME]
        in_settings = any(file.table("hooks") for file in settings.settings_files())
        return in_settings or any(Hooks.of(plugin).is_present for plugin in others)

    @cached_property
    def owners(self) -> dict[str, str]:
        """Who owns each `Skill(name)` and `Agent(name)` outside plugins: built-in, personal or project."""
        owners = {f"Skill({name})": "built-in" for name in names.BUILT_IN_SKILLS}
        owners |= {f"Agent({name})": "built-in" for name in names.BUILT_IN_AGENTS}
        for folder, owner in reversed(self.folders.items()):
            owners |= dict.fromkeys(offered_names(Plugin(Tree(str(locate.real(folder))), ""), ""), owner)
        return owners

    def names(self, others: Iterable[Plugin] = ()) -> OwnNames:
        """The user's MCP tools, skills and agents, with those of `others`, which are not installed."""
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
    """The `Skill(name)` or `Agent(name)` of all that Claude can call in `plugin`, each name with `prefix`."""
    return {
        f"{kind.called_with}({prefix}{name})"
        for kind in KINDS
        if kind.called_with
        for component in kind.of(plugin).components()
        for name in kind.of(plugin).offered_as(component)
    }
