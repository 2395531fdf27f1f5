"""A plugin's components by name, and what it would run on a user's machine."""

import posixpath
import re
from dataclasses import dataclass

from defer_tools_cli.formats.addresses import without_credentials
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.frontmatter import Markdown
from defer_tools_cli.marketplace.catalog import Plugin
from defer_tools_cli.marketplace.components import declared, read_components
from defer_tools_cli.marketplace.remote import remote_of

KINDS = (
    "skill",
    "command",
    "agent",
    "hook",
    "mod",
    "mcp",
    "lsp",
    "monitor",
    "output-style",
    "shell",
    "program",
)
# In a skill or command, Claude Code runs these before Claude sees the text.
_INLINE_SHELL = re.compile(r"(?<!\S)!`([^`\n]+)`|^```!\s*\n(.*?)\n```", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Component:
    """`file` is where it is defined; `runs` is the command, module or address, for those that run."""

    kind: str
    name: str
    file: str
    runs: str = ""

    def __str__(self) -> str:
        return (
            f"{self.kind} {self.name}: {self.runs}" if self.runs != self.name else f"{self.kind} {self.name}"
        )


def inventory(plugin: Plugin) -> list[Component]:
    parts = read_components(plugin)
    found = [
        Component("skill", posixpath.basename(posixpath.dirname(path)) or plugin.name, path)
        for path in parts.skills
    ]
    for kind, paths in {
        "command": parts.commands,
        "agent": parts.agents,
        "output-style": parts.styles,
    }.items():
        found += [Component(kind, posixpath.basename(path).removesuffix(".md"), path) for path in paths]
    for commands in declared(plugin.declarations, "commands"):
        found += [_inline("command", name, node) for name, node in commands.fields() if node.has("content")]

    prompts = [
        (each, Markdown(plugin.tree, each.file)) for each in found if each.kind in ("skill", "command")
    ]
    for owner, prompt in prompts:
        commands_run = dict.fromkeys(line or block for line, block in _INLINE_SHELL.findall(prompt.text))
        found += [
            Component("shell", f"in {owner.name}", owner.file, without_credentials(each))
            for each in commands_run
        ]
    for name in plugin.tree.entries(plugin.path("bin")) if plugin.folder is not None else ():
        found.append(
            Component("program", name, plugin.path(f"bin/{name}"), "on the PATH of Claude's commands")
        )
    configured = {"hook": parts.hooks, "mcp": parts.mcp, "lsp": parts.lsp, "monitor": parts.monitors}
    for kind, file in [
        *((kind, file) for kind, each in configured.items() for file in each.files),
        ("hook", plugin.manifest),
    ]:
        if file and file.fault:
            found.append(
                Component(kind, "unknown", file.path, f"{posixpath.basename(file.path)} cannot be read")
            )
    for events in (*parts.hook_maps, *(prompt.root["hooks"] for _, prompt in prompts)):
        for event, groups in events.fields():
            handlers = [handler for group in groups.elements() for handler in group["hooks"].elements()]
            found += [_running("hook", event, handler) for handler in handlers]
    found += [_inline("mod", str(module.value), module, str(module.value)) for module in parts.modules]
    for kind, maps in {"mcp": parts.mcp_maps, "lsp": parts.lsp_maps}.items():
        servers = [(name, server) for servers in maps for name, server in servers.fields()]
        found += [_running(kind, name, server) for name, server in servers if server.value]
    for bundle in declared(plugin.declarations[:1], "mcpServers"):
        if isinstance(bundle.value, str) and not bundle.value.endswith(".json"):
            found.append(_inline("mcp", "bundle", bundle, without_credentials(bundle.value)))
    monitors = [
        monitor for file in parts.monitors.files for monitor in file.root.elements()
    ] + parts.monitors.inline
    found += [_running("monitor", monitor.text("name"), monitor) for monitor in monitors]
    remote = remote_of(plugin)
    if remote and remote.type == "command":
        found.append(_running("installer", "source", remote.node))
    return found


def what_runs(plugin: Plugin) -> list[str]:
    return [str(component) for component in inventory(plugin) if component.runs]


def _inline(kind: str, name: str, node: Node, runs: str = "") -> Component:
    return Component(kind, name, node.document.path, runs)


def _running(kind: str, name: str, node: Node) -> Component:
    # env and headers are left out, since they may hold secrets.
    words = [node.text("command") or node.text("url") or node.text("type") or "?", *node["args"].strings()]
    if node.text("headersHelper"):
        words.append(f"(headers from: {node.text('headersHelper')})")
    return _inline(kind, name, node, without_credentials(" ".join(words)))
