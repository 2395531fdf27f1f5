"""Sharing thousands of plugins or files between processes, where that is safe."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import TypeVar, cast

from defer_tools_cli.system.host import HOST

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_PROCESSES = 4


def map_in_processes(
    work: Callable[[Sequence[Item]], Result], items: Sequence[Item], smallest_share: int = 400
) -> list[Result]:
    """Split `items` into consecutive shares, run `work` on each, and return the results in order.

    The shares run in forked processes. With few items, or where forking is unsafe, there is only one share.
    """
    can_fork = HOST.can_fork and threading.active_count() == 1
    count = min(os.cpu_count() or 1, _MOST_PROCESSES, len(items) // smallest_share) if can_fork else 1
    if count < 2:
        return [work(items)]
    context = multiprocessing.get_context("fork")
    own, *others = (
        items[len(items) * index // count : len(items) * (index + 1) // count] for index in range(count)
    )
    receivers: list[Connection] = []

    def send_result(share: Sequence[Item], sender: Connection) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        # Otherwise it would wait forever for a parent that was killed.
        for receiver in receivers:
            receiver.close()
        with suppress(Exception):
            sender.send(work(share))

    def result_of(share: Sequence[Item], receiver: Connection) -> Result:
        with suppress(EOFError, OSError):
            return cast(Result, receiver.recv())
        # Whatever stopped the other process is met again here, where it can be reported.
        return work(share)

    with ExitStack() as stack:
        for share in others:
            receiver, sender = context.Pipe(duplex=False)
            receivers.append(stack.enter_context(receiver))
            process = context.Process(target=send_result, args=(share, sender), daemon=True)
            with sender:
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        return [work(own), *map(result_of, others, receivers)]
