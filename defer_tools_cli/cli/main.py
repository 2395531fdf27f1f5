"""The entry point: where failures and interruptions become messages and exit codes."""

import io
import os
import signal
import sys
from contextlib import suppress
from types import FrameType

from defer_tools_cli.cli import output
from defer_tools_cli.cli.crash_log import logged
from defer_tools_cli.reporting import DtmError

_STOPPING_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def main() -> None:
    _prepare_streams()
    for number in _STOPPING_SIGNALS:
        # nohup asks that a hang-up be ignored.
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        try:
            # Typer is slow to import. Here, a Ctrl-C during that time exits without a traceback.
            from defer_tools_cli.cli.app import run_command  # noqa: PLC0415

            run_command(sys.argv[1:])
        finally:
            sys.stdout.flush()
            _ignore_signals()
    except KeyboardInterrupt:
        sys.exit(130)
    except DtmError as error:
        _fail(error)
    except BrokenPipeError:
        _fail(None)
    except OSError as error:
        has_path = isinstance(error.filename, str | bytes | os.PathLike)
        place = f": {os.fsdecode(error.filename)}" if has_path else ""
        _fail(
            DtmError(f"{error.strerror or error}{place}", "Check permissions and free space, and try again.")
        )
    except Exception as error:
        _fail(logged(error))


def _prepare_streams() -> None:
    """Replace closed standard streams with the null device, and escape output that cannot be encoded."""
    for name in ("stdin", "stdout", "stderr"):
        # A closed stream is None. Replacing it also keeps the next opened file from getting its descriptor.
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r" if name == "stdin" else "w"))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _interrupt(number: int, frame: FrameType | None) -> None:
    # A second signal must not interrupt the cleanup.
    _ignore_signals()
    raise KeyboardInterrupt


def _ignore_signals() -> None:
    for number in _STOPPING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _fail(error: DtmError | None) -> None:
    """Print the error, if there is one, and exit with 1."""
    # Python would try once more at exit to write what is left, and print a traceback.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if error:
        with suppress(OSError):
            output.complain("Error", "red", error.cause, error.next_step)
    sys.exit(1)
