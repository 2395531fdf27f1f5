"""The entry point: where failures and interruptions become messages and exit codes."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from types import FrameType

from defer_tools_cli.reporting.errors import DtmError

_SHORT_FORMS = {"serve": "serve-marketplace", "help": "--help"}
_STOPPING_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def main() -> None:
    # Plugins' files are named in UTF-8 whatever the locale says.
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    _prepare_streams()
    for number in _STOPPING_SIGNALS:
        # nohup asks that a hang-up be ignored.
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        try:
            # Imports make no garbage, so looking for it meanwhile is time lost.
            gc.disable()
            from defer_tools_cli.cli.app import build_command, option_given_twice

            arguments = [_SHORT_FORMS.get(word, word) for word in sys.argv[1:2]] + sys.argv[2:]
            command = build_command(arguments)
            gc.freeze()
            gc.enable()
            if option := option_given_twice(command, arguments):
                print(f"Error: {option} is given twice, and takes one value.", file=sys.stderr)
                sys.exit(2)
            command(arguments, prog_name="dtm")
        finally:
            sys.stdout.flush()
            _ignore_signals()
            # Nor need the exit wait for a last search.
            gc.freeze()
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
        from defer_tools_cli.cli.crash_log import logged

        _fail(logged(error))


def _prepare_streams() -> None:
    for name in ("stdin", "stdout", "stderr"):
        # A closed stream is None. Filling its place also keeps the next file from getting its number.
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r" if name == "stdin" else "w"))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _interrupt(number: int, frame: FrameType | None) -> None:
    # A second signal must not cut the clearing up short.
    _ignore_signals()
    raise KeyboardInterrupt


def _ignore_signals() -> None:
    for number in _STOPPING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _fail(error: DtmError | None) -> None:
    from defer_tools_cli.cli import output

    # Python would try once more at exit to write what is left, and print a traceback.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if error:
        with suppress(OSError):
            output.complain("Error", "red", error.cause, error.next_step)
    sys.exit(1)
