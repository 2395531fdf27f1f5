"""Running dtm's entry point inside the test's process, which saves starting Python for every command."""

import os
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack, chdir
from pathlib import Path
from subprocess import CompletedProcess
from unittest.mock import patch

from defer_tools_cli.cli.main import main

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def run_in_process(arguments, cwd, variables, streams_folder):
    """Run `main`, and then put back all that it changes in a process."""
    assert threading.current_thread() is threading.main_thread(), "In a thread, use dtm_process."
    paths = {name: Path(streams_folder, name) for name in ("stdout", "stderr")}
    with ExitStack() as stack:
        for number in _SIGNALS:
            stack.callback(signal.signal, number, signal.getsignal(number))
        # Real files, since dtm uses their descriptors.
        streams = {
            name: stack.enter_context(path.open("w", encoding="utf-8")) for name, path in paths.items()
        }
        stack.enter_context(patch.multiple(sys, argv=["dtm", *map(str, arguments)], **streams))
        stack.enter_context(patch.dict(os.environ, variables))
        # tempfile remembers the first TMPDIR that it saw.
        stack.enter_context(patch.object(tempfile, "tempdir", None))
        stack.enter_context(chdir(cwd))
        try:
            main()
        except SystemExit as end:
            code = end.code or 0
    return CompletedProcess(arguments, code, *(path.read_text("utf-8") for path in paths.values()))
