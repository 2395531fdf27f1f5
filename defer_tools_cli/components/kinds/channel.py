"""Channels: an MCP server of the plugin that can push messages into a conversation."""

from defer_tools_cli.components.kind import Component, Kind
from defer_tools_cli.components.manifest_key import ManifestKey
from defer_tools_cli.formats.shapes import FILLED_TEXT, OBJECT, TEXT, ListOf, Record

_CHANNEL = Record({"server": FILLED_TEXT}, {"displayName": TEXT, "userConfig": OBJECT}, others="fatal")


class Channels(Kind):
    name = "channel"
    manifest_key = ManifestKey("channels", ListOf(_CHANNEL))

    def components(self) -> list[Component]:
        return [
            Component(
                self.name,
                channel.text("server"),
                channel.document.path,
                description=channel.text("displayName"),
            )
            for channel in self.declared
        ]
