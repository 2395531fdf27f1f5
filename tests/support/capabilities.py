"""What a test needs of the machine. Most ask through the helpers that they use, and are skipped without it."""

import os
import signal
from importlib import import_module
from importlib.util import find_spec

import pytest

from defer_tools_cli.system.host import HOST, can_make_links

_PRESENT = {
    "links": can_make_links(),
    "executable bits": HOST.has_executable_bits,
    "fork": HOST.can_fork,
    "signals": hasattr(signal, "SIGKILL"),
    "FIFOs": hasattr(os, "mkfifo"),
    "/proc": os.path.exists("/proc/self/status") and not HOST.is_windows,
    "terminals": find_spec("termios") is not None,
    "resource limits": find_spec("resource") is not None,
    "case-sensitive names": not os.path.exists(__file__.upper()),
    "case-insensitive names": os.path.exists(__file__.upper()),
}
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)


def require(*capabilities):
    if missing := [capability for capability in capabilities if not _PRESENT[capability]]:
        pytest.skip(f"This machine has no {', '.join(missing)}.")


def needs(*capabilities):
    missing = [capability for capability in capabilities if not _PRESENT[capability]]
    return pytest.mark.skipif(bool(missing), reason=f"This machine has no {', '.join(missing)}.")


def open_terminal():
    require("terminals")
    return import_module("pty").openpty()


def resource_limits():
    require("resource limits")
    return import_module("resource")
