"""Running slow tasks in threads, so that a failure or an interruption ends them all."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

from defer_tools_cli.reporting import Progress, unreported

Result = TypeVar("Result")
_worker = threading.local()


class CancelledError(Exception):
    """Raised in a task whose result nobody waits for any more."""


def raise_if_cancelled() -> None:
    """Raise CancelledError if this thread's task was cancelled. Long tasks call this now and then."""
    cancelled = getattr(_worker, "cancelled", None)
    if cancelled and cancelled.is_set():
        raise CancelledError


def run_concurrently(
    tasks: Sequence[Callable[[], Result]],
    at_once: int,
    progress: Progress = unreported,
    grace_seconds: float = 0.5,
) -> list[Result]:
    """Run `tasks`, `at_once` at a time, and return their results in order.

    The first failure cancels the rest, which get `grace_seconds` to clean up and never hold up the exit.
    """
    waiting, cancelled = deque(enumerate(tasks)), threading.Event()
    ended: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    results: dict[int, Result] = {}

    def work() -> None:
        _worker.cancelled = cancelled
        with suppress(IndexError):
            while not cancelled.is_set():
                number, task = waiting.popleft()
                try:
                    results[number] = task()
                    ended.put(None)
                except BaseException as error:
                    ended.put(error)

    # Not a ThreadPoolExecutor: Python waits for its threads at exit, so a stalled download would outlast Ctrl-C.
    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(at_once, len(tasks)))]
    try:
        for thread in threads:
            thread.start()
        for done in range(1, len(tasks) + 1):
            if error := _next_of(ended):
                raise error
            progress(done, len(tasks))
    finally:
        cancelled.set()
        deadline = time.monotonic() + grace_seconds
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(0, deadline - time.monotonic()))
    return [results[number] for number in range(len(tasks))]


def _next_of(results: queue.SimpleQueue[Result]) -> Result:
    """Wait for the next result, unless the waiting thread is itself cancelled."""
    while True:
        raise_if_cancelled()
        with suppress(queue.Empty):
            return results.get(timeout=0.1)


@contextmanager
def in_background(task: Callable[[], None], grace_seconds: float = 5) -> Iterator[None]:
    """Run `task` in a thread. It is cancelled when the block ends, and gets `grace_seconds` to clean up."""
    cancelled = threading.Event()

    def work() -> None:
        _worker.cancelled = cancelled
        with suppress(CancelledError):
            task()

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield
    finally:
        cancelled.set()
        thread.join(grace_seconds)
