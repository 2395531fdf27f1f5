"""Claude Code's records of the marketplaces that it knows and the plugins that it has installed."""

from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code.settings import config_folder, read_file, scope_path
from defer_tools_cli.system.host import HOST


def installations(plugin_id: str) -> list[dict[str, Any]]:
    """Claude Code's records of where a plugin is installed, in any project."""
    records = installed_records().get(plugin_id)
    return [record for record in records if isinstance(record, dict)] if isinstance(records, list) else []


def installed_records() -> dict[str, Any]:
    """Claude Code's records of all installed plugins, by `plugin@marketplace`."""
    return read_file("user", config_folder() / "plugins" / "installed_plugins.json").table("plugins")


def registered_source(marketplace: str) -> Path | str | None:
    """The folder or URL that Claude Code has under this marketplace name."""
    source = source_object(marketplace)
    if not source:
        return None
    if source.get("source") in ("directory", "file"):
        return HOST.real_path(str(source.get("path")))
    return str(source.get("url") or source.get("repo") or source.get("source"))


def source_object(marketplace: str) -> dict[str, Any]:
    """A registered marketplace's source, in the form that settings use. Empty if it is not registered."""
    source = _registered(marketplace).get("source")
    return source if isinstance(source, dict) else {}


def stored_at(marketplace: str, config: Path | None = None) -> Path | None:
    """The folder that Claude Code reads a marketplace from: the registered one, or its own clone."""
    location = _registered(marketplace, config).get("installLocation")
    return Path(location) if isinstance(location, str) else None


def _registered(marketplace: str, config: Path | None = None) -> dict[str, Any]:
    """Claude Code's record of a marketplace. Empty if it has none."""
    return read_file("user", (config or config_folder()) / "plugins" / "known_marketplaces.json").table(
        marketplace
    )


def applies_here(record: dict[str, Any]) -> bool:
    """Whether a record from `installations` is for every project, or for the one that the current folder is in."""
    project = record.get("projectPath")
    if not isinstance(project, str):
        return record.get("scope") in ("user", "managed")
    return is_for_current_folder(record) or HOST.real_path(project) == scope_path("local").parent.parent


def is_for_current_folder(record: dict[str, Any]) -> bool:
    """Whether a record from `installations` is for the project in the current folder."""
    project = record.get("projectPath")
    return isinstance(project, str) and HOST.real_path(project) == HOST.real_path(".")
