"""The server's log on standard error. If nobody reads it, lines are dropped rather than block the server."""

import os
import queue
import sys
import threading
import time
from contextlib import suppress

from defer_tools_cli.cli import output

_MOST_WAITING = 1000
_PATIENCE_SECONDS = 0.5


class ServerLog:
    """A callable that queues timestamped messages for a background thread to write."""

    def __init__(self) -> None:
        self._waiting: queue.Queue[tuple[bytes, threading.Event]] = queue.Queue(_MOST_WAITING)
        self._is_stalled = False
        threading.Thread(target=self._write_waiting, daemon=True).start()

    def __call__(self, message: str) -> None:
        # Further lines are indented and have no time, so that they can be copied, and pass for no entry.
        lines = "\n  ".join(output.disarmed(output.visible(line)) for line in message.split("\n"))
        text = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {lines}\n"
        written = threading.Event()
        with suppress(queue.Full):
            self._waiting.put_nowait((text.encode(), written))
            if not self._is_stalled and not written.wait(_PATIENCE_SECONDS):
                self._is_stalled = True

    def _write_waiting(self) -> None:
        while True:
            text, written = self._waiting.get()
            # Not through sys.stderr, whose lock a blocked write would hold at exit.
            with suppress(OSError):
                os.write(sys.stderr.fileno(), text)
            self._is_stalled = False
            written.set()
