"""Timing whole commands."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

Command = Sequence[str | Path]


class Timing(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds * 1000:,.0f} ms" + (f", {self.megabytes:.0f} MB" if self.megabytes else "")


def timed(command: Command, may_fail: bool = False) -> Timing:
    start = time.perf_counter()
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if status and not may_fail:
        sys.exit(f"{' '.join(map(str, command))} failed.")
    return Timing(time.perf_counter() - start, usage.ru_maxrss / 1024)


def side_by_side(*commands: Command, rounds: int = 9) -> list[Timing]:
    """Medians of runs that take turns, after a round to warm up. Only the first command must succeed."""
    runs = [
        [timed(command, may_fail=number > 0) for number, command in enumerate(commands)]
        for _ in range(rounds + 1)
    ]
    return [
        Timing(median(timing.seconds for timing in column), max(timing.megabytes for timing in column))
        for column in zip(*runs[1:], strict=True)
    ]


def report(what: str, ours: Timing, other: str, theirs: Timing) -> None:
    print(f"{what}: {ours}; {other}: {theirs}; ratio {ours.seconds / theirs.seconds:.2f}", flush=True)
