"""Running the application until it is interrupted."""

import errno
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ErrorTask

from defer_tools_cli.marketplace.revisions import at_revision
from defer_tools_cli.publishing.access import Access
from defer_tools_cli.publishing.app import MAX_BODY_BYTES, App
from defer_tools_cli.publishing.live import LiveMarketplace, State
from defer_tools_cli.publishing.remote_plugins import RemotePlugins
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.concurrency import in_background

_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.5, 4.0
STALLED_SECONDS = 30
_EVERY_ADDRESS = ("", "0.0.0.0", "::")


@dataclass(frozen=True)
class Server:
    """A listening server: its host and port, and its first state. `run` serves until it is interrupted."""

    authority: str
    state: State
    run: Callable[[], None]


@contextmanager
def open_server(
    root: Path,
    access: Access,
    port: int,
    force: bool,
    log: Callable[[str], None],
    ref: str | None,
    remotes: RemotePlugins | None,
) -> Iterator[Server]:
    with (
        _listen(access.host, port) as listener,
        at_revision(root, ref) if ref else nullcontext() as checkout,
        in_background(partial(remotes.keep_fetching, log)) if remotes else nullcontext(),
    ):
        live = LiveMarketplace(checkout.path if checkout else root, force, log, checkout, remotes)
        logging.getLogger("waitress").addHandler(_LogHandler(log))
        # A full queue is the normal state under load.
        logging.getLogger("waitress.queue").disabled = True
        server: Any = create_server(
            App(live, access, log),
            sockets=[listener],
            ident="dtm",
            connection_limit=900,
            # A client holds a thread while it gets a pack, and git waits for it: nothing is buffered on disk.
            threads=200,
            outbuf_high_watermark=2**19,
            channel_timeout=STALLED_SECONDS,
            cleanup_interval=1,
            asyncore_use_poll=True,
            log_socket_errors=False,
            max_request_body_size=MAX_BODY_BYTES,
            max_request_header_size=2**15,
        )
        server.channel_class = _channel_class(log)
        stop = threading.Event()
        watcher = threading.Thread(target=_watch, args=(live, stop), daemon=True)
        watcher.start()
        try:
            host = socket.gethostname() if access.host in _EVERY_ADDRESS else access.host
            name, port = f"[{host}]" if ":" in host else host, listener.getsockname()[1]
            yield Server(f"{name}:{port}", live.state, server.run)
        finally:
            stop.set()
            watcher.join()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise DtmError(
                f"Port {port} is already in use.", "Stop what uses it, or choose another with --port."
            ) from error
        raise DtmError(
            f"Cannot listen on {host}, port {port}: {error.strerror}", "Check --host and --port."
        ) from error


def _watch(live: LiveMarketplace, stop: threading.Event) -> None:
    """Refresh `live` at intervals until `stop` is set."""
    pause = _POLL_SECONDS
    while not stop.wait(pause):
        start = time.monotonic()
        live.refresh()
        # Looking at thousands of plugins takes time, in which a client would have to wait.
        pause = min(max(_POLL_SECONDS, 5 * (time.monotonic() - start)), _LONGEST_POLL_SECONDS)


class _LogHandler(logging.Handler):
    def __init__(self, log: Callable[[str], None]) -> None:
        super().__init__()
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        self._log(f"{record.getMessage()} {record.exc_info[1]!r}" if record.exc_info else record.getMessage())


def _channel_class(log: Callable[[str], None]) -> type[HTTPChannel]:
    """A Waitress channel that logs the requests that Waitress refuses, and drops stalled clients."""
    # Waitress answers malformed and oversized requests itself, and would not log them.

    class Refusal(ErrorTask):
        def execute(self) -> None:
            request: Any = self.request
            error = request.error
            if error.code == 501:
                error.code, error.reason = 400, "Bad Request"
            log(f"{self.channel.addr[0]} {error.reason} {error.code}")
            super().execute()

    class Channel(HTTPChannel):
        error_task_class = Refusal

        def writable(self) -> bool:
            # Waitress closes an idle channel when it can next write to it, which for a stalled client is never.
            is_stalled = self.total_outbufs_len and time.time() - self.last_activity > STALLED_SECONDS
            if is_stalled and self.socket:
                with suppress(OSError):
                    self.socket.shutdown(socket.SHUT_RDWR)
            return bool(super().writable())

    return Channel
