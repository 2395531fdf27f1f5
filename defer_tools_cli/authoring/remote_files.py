"""Downloading remote plugins' files, so that they can be audited."""

from functools import partial

from defer_tools_cli.authoring.upstream.downloads import Downloads
from defer_tools_cli.authoring.upstream.fetch import download_whole
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import with_dependencies
from defer_tools_cli.marketplace.remote import Remote, remote_of
from defer_tools_cli.reporting import DtmError, Progress
from defer_tools_cli.system.concurrency import run_concurrently
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.system.tree import Tree

_AT_ONCE = 6


def fetch_remotes(
    marketplace: Marketplace, downloads: Downloads, plugins: list[Plugin], progress: Progress
) -> tuple[dict[Plugin, Plugin], list[str]]:
    """Download the remote plugins among `plugins` and their dependencies.

    Returns a map from each one to a Plugin over its downloaded files, and a message for each that failed.
    """
    failures = []

    def fetch(plugin: Plugin, remote: Remote) -> Plugin | None:
        try:
            if not remote.source or remote.source.is_on_this_machine:
                raise DtmError(f"dtm cannot fetch this {remote.type} source.")
            download = download_whole(downloads, remote.source, remote.pin)
        except DtmError as error:
            failures.append(f"{plugin.name}: {error.cause}")
            return None
        return Plugin(Tree(str(download.root)), normalized(remote.source.path), plugin.entry)

    family = {member for plugin in plugins for member in with_dependencies(marketplace, plugin)}
    remotes = {plugin: remote for plugin in family if (remote := remote_of(plugin))}
    fetched = run_concurrently([partial(fetch, *pair) for pair in remotes.items()], _AT_ONCE, progress)
    return {plugin: files for plugin, files in zip(remotes, fetched, strict=True) if files}, sorted(failures)
