"""This checkout beside an earlier release, to show that it has not become slower."""

from pathlib import Path

from scripts.benchmarks.generated import generate
from scripts.benchmarks.timing import report, side_by_side, timed


def main(work: Path, official: Path, earlier_dtm: Path) -> None:
    large, team = generate(work / "large", 1000), work / "team"
    timed([earlier_dtm, "init", team])
    commands: dict[str, list[str | Path]] = {
        "validate, claude-plugins-official": ["validate", official],
        "validate, 1,000 plugins": ["validate", large],
        "list, claude-plugins-official": ["list", "-m", official],
        "list, one plugin": ["list", "-m", team],
    }
    for what, arguments in commands.items():
        ours, theirs = side_by_side(["dtm", *arguments], [earlier_dtm, *arguments], rounds=21)
        report(what, ours, "earlier", theirs)
    # Each run must have something to write, so the tool is taken out again in between.
    add, undo = (["add-tool", "Agent", "-m", str(team)], ["dtm", "remove-tool", "Agent", "-m", str(team)])
    ours, _, theirs, _ = side_by_side(["dtm", *add], undo, [earlier_dtm, *add], undo, rounds=21)
    report("add-tool", ours, "earlier", theirs)
