"""Updating 300 copies and 3,000, to show that the time grows no faster than the marketplace."""

import os
from pathlib import Path

from scripts.benchmarks.generated import commit_all, generate, make_all_copies
from scripts.benchmarks.timing import Timing, report, timed


def main(work: Path) -> None:
    upstream = generate(work / "upstream", 1) / "plugins" / "plugin-0"

    def update(count: int) -> Timing:
        root = generate(work / f"size-{count}", count)
        commit_all(root)
        make_all_copies(root, upstream)
        # Otherwise the disk is still busy with those files.
        os.sync()
        return timed(["dtm", "update", "--force", "-m", root])

    report("update of 3,000 copies", update(3000), "300", update(300))
