"""`dtm audit` beside `dtm validate`."""

from pathlib import Path

from scripts.benchmarks.generated import generate
from scripts.benchmarks.timing import report, side_by_side


def main(work: Path, official: Path) -> None:
    for what, root in {
        "claude-plugins-official": official,
        "1,000 plugins": generate(work / "large", 1000),
    }.items():
        ours, theirs = side_by_side(["dtm", "audit", "-m", root], ["dtm", "validate", root])
        report(what, ours, "validate", theirs)
