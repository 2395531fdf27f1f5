"""The entry point: where expected failures become messages and exit codes."""

import io
import os
import signal
import sys
from contextlib import suppress

from defer_tools_cli.reporting.errors import DtmError

_SHORT_FORMS = {"serve": "serve-marketplace", "help": "--help"}


def main() -> None:
    # Plugins' files are named in UTF-8 whatever the locale says.
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        # nohup asks that a hang-up be ignored.
        if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        try:
            from defer_tools_cli.cli.app import build_command

            arguments = [_SHORT_FORMS.get(word, word) for word in sys.argv[1:2]] + sys.argv[2:]
            build_command(arguments)(arguments, prog_name="dtm")
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except DtmError as error:
        _fail(error)
    except BrokenPipeError:
        _fail(None)
    except OSError as error:
        place = (
            f": {os.fsdecode(error.filename)}"
            if isinstance(error.filename, str | bytes | os.PathLike)
            else ""
        )
        _fail(
            DtmError(f"{error.strerror or error}{place}", "Check permissions and free space, and try again.")
        )


def _fail(error: DtmError | None) -> None:
    from defer_tools_cli.cli import output

    # Python would try once more at exit to write what is left, and print a traceback.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if error:
        with suppress(OSError):
            output.complain("Error", "red", error.cause, error.next_step)
    sys.exit(1)
