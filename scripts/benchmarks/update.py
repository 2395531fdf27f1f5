"""Updating 3,000 copies that all move, beside an earlier release."""

import os
import shutil
from pathlib import Path
from statistics import median_low

from scripts.benchmarks.generated import commit_all, generate, make_all_copies
from scripts.benchmarks.timing import Timing, report, timed


def main(work: Path, earlier: Path) -> None:
    start = generate(work / "start", 3000)
    commit_all(start)
    make_all_copies(start, generate(work / "upstream", 1) / "plugins" / "plugin-0")

    def update_with(program: str | Path, folder: str) -> Timing:
        root = shutil.copytree(start, work / folder)
        # Otherwise the disk is still busy with that copy.
        os.sync()
        return timed([program, "update", "--force", "-m", root])

    rounds = [(update_with("dtm", f"ours-{n}"), update_with(earlier, f"theirs-{n}")) for n in range(3)]
    ours, theirs = (median_low(column) for column in zip(*rounds, strict=True))
    report("update of 3,000 copies", ours, "earlier", theirs)
