"""The listings of plugins that are stored elsewhere. They are for the site, and change nothing that is installed."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from defer_tools_cli.authoring.upstream.downloads import Downloads, open_downloads
from defer_tools_cli.authoring.upstream.fetch import DOWNLOADS_AT_ONCE, fetchable_source
from defer_tools_cli.authoring.upstream.kept import kept_or_fetched
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.addresses import without_credentials
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.remote import Remote, remote_of
from defer_tools_cli.publishing.listing import Listing, listing_of
from defer_tools_cli.reporting import DtmError, Progress, counted
from defer_tools_cli.system.concurrency import raise_if_cancelled, run_concurrently
from defer_tools_cli.vcs.anonymous import NeedsCredentialsError

_POLL_SECONDS = 0.2


class RemotePlugins:
    """Fetches each remote entry once. `warn` is told of each that fails."""

    def __init__(self, with_credentials: bool, warn: Callable[[str], None]) -> None:
        self._is_anonymous, self._warn = not with_credentials, warn
        # By entry: the plugin over its fetched files with its listing, or why there is none.
        self._outcomes: dict[str, tuple[Plugin, Listing] | str] = {}
        self._reading = threading.Lock()
        self._waiting: Marketplace | None = None
        # Set whenever a fetch ends, and cleared by whoever is about to call `shown`.
        self.has_news = False

    def fetch(self, marketplace: Marketplace, progress: Progress) -> None:
        """Fetch the entries that have not been tried yet, side by side."""
        with open_downloads(self._is_anonymous) as downloads:
            tasks = [
                partial(self._fetch, downloads, marketplace, plugin, remote)
                for plugin in marketplace.plugins
                if (remote := remote_of(plugin)) and _key(plugin) not in self._outcomes
            ]
            run_concurrently(tasks, DOWNLOADS_AT_ONCE, progress)

    def keep_fetching(self, log: Callable[[str], None]) -> None:
        """Fetch whatever `shown` has found missing, until this thread is cancelled."""

        def progress(done: int, total: int | None) -> None:
            if done % 10 == 0 or done == total:
                log(f"Fetching: {done} of {counted(total or 0, 'remote plugin')} tried.")

        fetched_for = None
        while True:
            raise_if_cancelled()
            if self._waiting and self._waiting is not fetched_for:
                fetched_for = self._waiting
                self.fetch(fetched_for, progress)
            time.sleep(_POLL_SECONDS)

    def shown(self, marketplace: Marketplace, listings: dict[Plugin, Listing]) -> dict[Plugin, Listing]:
        """`listings`, in order, with each fetched plugin in the place of its bare entry. It waits for nothing."""
        shown = {}
        for plugin, listing in listings.items():
            outcome = self._outcomes.get(_key(plugin)) if listing.remote else (plugin, listing)
            if outcome is None:
                self._waiting, outcome = marketplace, "Its files are being fetched. Reload in a moment."
            if isinstance(outcome, str):
                outcome = plugin, replace(listing, why_not_fetched=outcome)
            shown[outcome[0]] = outcome[1]
        return shown

    def _fetch(self, downloads: Downloads, marketplace: Marketplace, plugin: Plugin, remote: Remote) -> None:
        assert plugin.entry
        source = None
        try:
            source = fetchable_source(remote)
            contents, revision = kept_or_fetched(downloads, source, remote.pin)
            fetched = Plugin(contents.tree, "", plugin.entry)
            # Reading takes the processor, which a server needs for its clients too.
            with self._reading:
                listing = listing_of(marketplace, fetched, plugin.entry.value, contents, contents.read())
            fetched.forget_components()
            self._outcomes[_key(plugin)] = fetched, replace(listing, fetched_at=revision)
        except (DtmError, OSError) as error:
            why = without_credentials(error.cause if isinstance(error, DtmError) else str(error.strerror))
            # Any other cause may name a mirror, a proxy or a folder of this machine.
            is_for_visitors = source is None or isinstance(error, NeedsCredentialsError)
            self._outcomes[_key(plugin)] = "Its files could not be fetched" + (
                f": {why}" if is_for_visitors else "."
            )
            self._warn(f"{plugin.name} was not fetched: {why}")
        self.has_news = True


def _key(plugin: Plugin) -> str:
    return json.dumps(plugin.entry and plugin.entry.value, sort_keys=True)
