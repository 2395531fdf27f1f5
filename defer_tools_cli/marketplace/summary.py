"""A plugin as `list`, `show` and the catalog page present it."""

from dataclasses import dataclass
from typing import Any

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.remote import remote_of


@dataclass(frozen=True)
class Summary:
    name: str
    version: str | None
    description: str
    source: Any
    category: str
    tags: list[str]


def summarize(plugin: Plugin) -> Summary:
    source = plugin.entry.get("source") if plugin.entry else None
    tags = [
        tag for node in plugin.declarations for key in ("tags", "keywords") for tag in node[key].strings()
    ]
    category = plugin.declared("category")
    return Summary(
        plugin.name, plugin.version or None, plugin.description, source, category, [*dict.fromkeys(tags)]
    )


def source_text(plugin: Plugin) -> str:
    remote = remote_of(plugin)
    return str(remote) if remote else f"./{plugin.folder or ''}"
