"""Running a program so that, if it has to be stopped, nothing that it started lives on."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from defer_tools_cli.system.concurrency import raise_if_cancelled
from defer_tools_cli.system.host import HOST

_POLL_SECONDS = 0.05


def run_program(
    command: Sequence[str],
    seconds: float,
    cwd: str | Path | None = None,
    environment: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    watch: Callable[[], None] = lambda: None,
) -> subprocess.CompletedProcess[bytes]:
    """Run `command` and capture its output. Raises TimeoutExpired after `seconds`.

    It starts with a path from `HOST.find_program`. `watch` is called while it runs, and may raise to stop it.
    """
    raise_if_cancelled()
    deadline, pipe = time.monotonic() + seconds, subprocess.PIPE
    # It stays in this process group, where git and ssh can ask for a passphrase.
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL if stdin is None else pipe,
        stdout=pipe,
        stderr=pipe,
    ) as process:
        try:
            # Input is handed over in one go, since a second `communicate` would not send the rest.
            output = None if stdin is None else process.communicate(stdin, seconds)
            while output is None:
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=_POLL_SECONDS)
                    break
                raise_if_cancelled()
                watch()
                if time.monotonic() > deadline:
                    raise subprocess.TimeoutExpired(command, seconds)
        except BaseException:
            if process.poll() is None:
                end_process_tree(process.pid)
            raise
    return subprocess.CompletedProcess(command, process.returncode, *output)


def end_process_tree(pid: int, grace_seconds: float = 0.2) -> None:
    """Terminate a process and its descendants, and kill those that are left after `grace_seconds`."""
    # Terminating first lets git remove its lock files.
    import psutil

    processes = []
    with suppress(psutil.Error):
        processes = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    for process in processes:
        with suppress(psutil.Error):
            process.terminate()
    deadline = time.monotonic() + grace_seconds
    for process in processes:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.005)
            process.kill()


def end_marked(variable: str, value: str) -> None:
    """Kill every process whose `variable` is `value`. Only dtm's own children may have that value."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(variable) == value:
                process.kill()


def end_session(process: subprocess.Popen[bytes]) -> None:
    """End a process that was started in a session of its own, and its whole process group."""
    if not HOST.is_windows:
        # SIGTERM comes first, so that it can stop servers that left its process group.
        for request in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, request)
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
    elif process.poll() is None:
        end_process_tree(process.pid)
    process.kill()
    process.wait()
