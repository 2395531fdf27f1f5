from pathlib import Path

from scripts.benchmarks.generated import generate
from scripts.benchmarks.timing import report, side_by_side


def main(work: Path, official: Path, agnix: Path) -> None:
    ours, theirs = side_by_side(
        ["dtm", "validate", official], ["claude", "plugin", "validate", official], rounds=15
    )
    report("claude-plugins-official", ours, "claude plugin validate", theirs)
    small, large = generate(work / "small", 1000), generate(work / "large", 10_000)
    on_small, theirs, on_large = side_by_side(
        ["dtm", "validate", small],
        ["claude", "plugin", "validate", small],
        ["dtm", "validate", large],
        rounds=5,
    )
    report("1,000 plugins", on_small, "claude plugin validate", theirs)
    report("10,000 plugins", on_large, "1,000 plugins", on_small)
    # agnix stops at 10,000 files unless told otherwise.
    ours, theirs = side_by_side(
        ["dtm", "validate", large], [agnix, "--max-files", "1000000", large], rounds=3
    )
    report("10,000 plugins", ours, "agnix", theirs)
