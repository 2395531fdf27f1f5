"""Whose text is in a transcript's row."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code import records, settings
from defer_tools_cli.claude_code.request import loaded_sizes
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.context.cost.window import CLAUDE_CODE, UNATTRIBUTED, Owner, Source
from defer_tools_cli.context.hook_owners import OWN_HOOKS, HookOwners, rendered_text
from defer_tools_cli.context.transcripts import Row
from defer_tools_cli.deferral.entries import server_of, server_prefix
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.installed import enabled_plugins_here
from defer_tools_cli.system.tree import Tree

BUILT_IN = Source(CLAUDE_CODE, "instructions and tools")
_ENTRY = re.compile(r"- (\S+?)(?:: | \(|$)")
_AFTER_ENTRIES = ("Not described here: ", "Agent types, ", "When you launch ", "</system-reminder>")
_PREFIXED = re.compile(r"/?([\w.-]+):\S")
# An image is billed by its pixels, not its bytes. This weighs it like a page or two of text.
_IMAGE_BYTES = 5000
_FIELD_BYTES = len('"": "", ')


class Sources:
    """Traces text to the plugins that are installed, in any project, or to what else sent it."""

    def __init__(self) -> None:
        self.enabled = enabled_plugins_here()
        self.ids = {*records.installed_records(), *(installed.id for installed in self.enabled)}
        self.plugins: dict[str, Plugin] = {}
        for plugin_id in sorted(self.ids):
            for record in records.installations(plugin_id):
                if isinstance(folder := record.get("installPath"), str):
                    self.plugins[plugin_id.rpartition("@")[0]] = Plugin(Tree(str(locate.real(folder))), "")
        self.plugins |= {found.name: found.plugin for found in reversed(self.enabled) if found.plugin}
        # Skills and servers are named after the manifest, which the catalog's name may differ from.
        self._by_prefix = {plugin.declared("name") or name: name for name, plugin in self.plugins.items()}
        self.hooks = cache(self._hooks_in)
        self.of_tool = cache(self._owner_of_tool)
        self.of_name = cache(self._owner_of_name)
        self.of_listing = lru_cache(64)(self._divide_listing)

    def _hooks_in(self, project: str) -> HookOwners:
        paths = [Path(project, ".claude", name) for name in ("settings.json", "settings.local.json")]
        files = [settings.read_file("user", path) for path in (settings.scope_path("user"), *paths)]
        return HookOwners(self.plugins, [*files, *settings.managed_files()])

    def _owner_of_tool(self, tool: str) -> Owner | None:
        """The plugin or server that has the MCP tool `tool`. None for a built-in tool."""
        server = server_of(tool)
        if server == MOD_NAME:
            return Owner("plugin", MOD_NAME)
        for prefix in sorted(self._by_prefix, key=len, reverse=True):
            if tool.startswith(server_prefix(f"plugin:{prefix}").removesuffix("_")):
                return Owner("plugin", self._by_prefix[prefix])
        return Owner("server", server) if server else None

    def _owner_of_name(self, name: str, project: str) -> Owner | None:
        """The plugin of the skill, command or agent `name`, which may have been uninstalled since."""
        if not (prefixed := _PREFIXED.match(name)):
            return None
        prefix = prefixed[1]
        # A subfolder gives the user's own commands and skills a prefix too.
        own = (
            settings.config_folder() / "commands" / prefix,
            Path(project, ".claude", "commands", prefix),
            Path(project, prefix, ".claude"),
        )
        if prefix not in self._by_prefix and any(map(os.path.isdir, own)):
            return None
        return Owner("plugin", self._by_prefix.get(prefix, prefix))

    def of_head(self, shape: Row) -> Counter[Source]:
        """The bytes of a request's loaded tools and system prompt."""
        sizes: Counter[Source] = Counter()
        for tool, size in loaded_sizes(shape.get("tools") or []).items():
            owner = self.of_tool(tool)
            sizes[Source(owner, "tool schemas") if owner else BUILT_IN] += size
        sizes[BUILT_IN] += content_bytes(shape.get("system") or "")
        return sizes

    def of_attachment(self, row: Row) -> Counter[Source]:
        """The bytes that an attachment sent, unless it is a hook's."""
        attachment, text, project = row["attachment"], rendered_text(row), row.get("cwd", "")
        if names := listed_names(attachment):
            sizes = self.of_listing(text, names, project).copy()
        else:
            sizes = Counter()
            for owner, purpose, part in self._parts_of(attachment, project):
                # A mod may have taken it out.
                if owner and part.strip()[:200] in text:
                    sizes[Source(owner, purpose)] += content_bytes(part) + 1
        sizes[BUILT_IN] += max(0, content_bytes(text) - sizes.total())
        return sizes

    def _parts_of(self, attachment: Row, project: str) -> Iterator[tuple[Owner | None, str, str]]:
        match attachment["type"]:
            case "deferred_tools_delta":
                for tool in attachment["addedNames"]:
                    yield self.of_tool(tool), "listing", tool
            case "mcp_instructions_delta":
                for server, block in zip(attachment["addedNames"], attachment["addedBlocks"], strict=True):
                    yield self.of_tool(server_prefix(server)), "server instructions", block
            case "invoked_skills":
                for skill in attachment["skills"]:
                    yield self.of_name(skill["name"], project), "skill text", skill["content"]
            case "instructions":
                for file in attachment["files"]:
                    yield Owner("memory", file["path"]), "instructions", file["content"]
            case "nested_memory":
                yield Owner("memory", attachment["path"]), "instructions", attachment["content"]["content"]

    def _divide_listing(self, text: str, names: frozenset[str], project: str) -> Counter[Source]:
        """The bytes of each plugin's entries in a listing of `names`. A description may have any lines."""
        sizes: Counter[Source] = Counter()
        prefixes, described = {name.partition(":")[0] for name in names if ":" in name}, None
        for line in text.split("\n"):
            if (entry := _ENTRY.match(line)) and entry[1] in names:
                described = self.of_name(entry[1], project)
            elif line.startswith(_AFTER_ENTRIES):
                described = None
            # The mod names a plugin's skills on one line, as in tea:{brew, pour}.
            is_group = line.partition(":")[0] in prefixes
            if owner := described or (self.of_name(line, project) if is_group else None):
                sizes[Source(owner, "listing")] += content_bytes(line) + 1
        return sizes


def listed_names(attachment: Row) -> frozenset[str]:
    """The skills or agents that an attachment lists, if it is a listing."""
    key = {"skill_listing": "names", "agent_listing_delta": "addedTypes"}.get(attachment["type"])
    return frozenset(attachment.get(key, ()) if key else ())


@cache
def hook_owner(name: str | None) -> Owner:
    """The Owner for an answer of `HookOwners`."""
    if name is None:
        return UNATTRIBUTED
    return Owner("other" if name == OWN_HOOKS else "plugin", name)


def content_bytes(content: Any) -> int:
    """About how many bytes the model reads in a message's content, or in any part of it."""
    if isinstance(content, str):
        return len(content) if content.isascii() else len(content.encode(errors="replace"))
    if isinstance(content, list):
        return sum(map(content_bytes, content))
    if not isinstance(content, dict):
        return len(str(content))
    kind = content.get("type")
    if kind in ("image", "document"):
        return _IMAGE_BYTES
    if kind == "text":
        return content_bytes(content.get("text"))
    size = _FIELD_BYTES * len(content)
    for key, value in content.items():
        size += len(key) + content_bytes(value)
    return size
