"""Logging an unexpected exception."""

import platform
import sys
import tempfile
import traceback

from defer_tools_cli import __version__
from defer_tools_cli.formats.secrets import redacted
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system import userdirs
from defer_tools_cli.system.host import HOST


def logged(error: Exception) -> DtmError:
    """Write the details to a log, and give the short message that names it."""
    cause = redacted(f"dtm met a fault of its own: {type(error).__name__}: {error}")[:300]
    details = [
        f"dtm {__version__}, Python {platform.python_version()}, {platform.platform()}\n",
        redacted(f"{HOST.command_line(['dtm', *sys.argv[1:]])}\n\n"),
        *map(redacted, traceback.format_exception(error)),
    ]
    try:
        userdirs.cache_folder().mkdir(parents=True, exist_ok=True)
        descriptor, path = tempfile.mkstemp(".log", "error-", userdirs.cache_folder())
        with open(descriptor, "w", encoding="utf-8", errors="backslashreplace") as log:
            log.writelines(details)
    except OSError as failure:
        return DtmError(cause, f"No log could be written: {failure.strerror}.")
    return DtmError(cause, f"Please report it, with the log: {path}")
