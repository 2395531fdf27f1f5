"""Entries whose plugin lives elsewhere."""

from dataclasses import dataclass
from urllib.parse import quote

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.addresses import git_url, host_of, without_credentials
from defer_tools_cli.formats.document import Node
from defer_tools_cli.marketplace.origin import Source
from defer_tools_cli.system.paths import normalized

_ADDRESS_KEYS = {
    "github": "repo",
    "url": "url",
    "git-subdir": "url",
    "archive": "url",
    "npm": "package",
    "command": "command",
}


@dataclass(frozen=True)
class Remote:
    """The `source` object of an entry whose plugin is not stored in the marketplace."""

    node: Node
    type: str
    address: str

    @property
    def pin_key(self) -> str:
        return "sha256" if self.type == "archive" else "sha"

    @property
    def pin(self) -> str:
        """The commit or archive digest that the entry is pinned to. Empty if it is not pinned."""
        return self.node.text(self.pin_key).lower()

    @property
    def source(self) -> Source | None:
        """How to fetch it, for the types that dtm can fetch."""
        if self.type == "archive":
            return Source("zip", self.address)
        if self.type in ("github", "url", "git-subdir"):
            return Source("git", git_url(self.address), self.node.text("ref"), self.node.text("path"))
        return None

    @property
    def web_page(self) -> str:
        """The address of a web page that shows the plugin. Empty if dtm knows none."""
        address = self.address if self.type == "npm" else git_url(self.address)
        url = without_credentials(address).removesuffix(".git")
        if self.type == "command" or not url.startswith(("https://", "http://")):
            return ""
        if host_of(url) != "github.com" or self.type == "archive":
            return url
        revision, folder = self.pin or self.node.text("ref") or "HEAD", normalized(self.node.text("path"))
        return url + quote(f"/tree/{revision}/{folder or ''}".rstrip("/"))

    def __str__(self) -> str:
        path = f" {self.node.text('path')}" if self.node.text("path") else ""
        return f"{self.type} {self.address}{path}"


def remote_of(plugin: Plugin) -> Remote | None:
    if plugin.entry is None:
        return None
    source = plugin.entry["source"]
    key = _ADDRESS_KEYS.get(source.text("source"))
    return Remote(source, source.text("source"), source.text(key)) if key else None
