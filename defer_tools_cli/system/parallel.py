"""Sharing thousands of plugins between processes, where that is safe."""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.host import HOST

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Item = TypeVar("Item")
Result = TypeVar("Result")
_SMALLEST_SHARE, _MOST_PROCESSES = 400, 4


def map_in_processes(work: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> list[Result]:
    """The results of `work` on consecutive shares of `items`."""
    can_fork = HOST.can_fork and threading.active_count() == 1
    count = min(os.cpu_count() or 1, _MOST_PROCESSES, len(items) // _SMALLEST_SHARE) if can_fork else 1
    if count < 2:
        return [work(items)]
    import multiprocessing

    def send_result(share: Sequence[Item], pipe: "Connection") -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        pipe.send(work(share))

    context, pipes = multiprocessing.get_context("fork"), []
    own, *others = (items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count))
    for share in others:
        receiver, sender = context.Pipe(duplex=False)
        with sender:
            context.Process(target=send_result, args=(share, sender), daemon=True).start()
        pipes.append(receiver)
    try:
        return [work(own), *(pipe.recv() for pipe in pipes)]
    except EOFError:
        raise DtmError("A process that was checking plugins ended early.", "Try again.") from None
