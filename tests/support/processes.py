"""Watching other processes. They run on meanwhile, so what one call lists may be gone by the next."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.capabilities import require

# Well below the life of any process that a test leaves to be killed.
_PATIENCE_SECONDS = 30


def wait_until(is_done):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not is_done():
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.02)


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    return False


def assert_ended(pids):
    """A process that was killed needs a moment to go."""
    wait_until(lambda: not any(map(is_running, pids)))


def pids_in(path):
    """Those written so far, one to a line."""
    return [int(line) for line in path.read_text().splitlines()] if path.exists() else []


def open_bytes(pid, folder):
    """The size of the files in `folder` that a process has open. Unlike psutil, it counts deleted ones."""
    require("/proc")
    total = 0
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if os.readlink(descriptor).startswith(folder):
                total += descriptor.stat().st_size
    return total
