import sys
from pathlib import Path

from scripts.benchmarks.timing import report, side_by_side

_BASELINE = """
import typer
from rich.console import Console
from rich.table import Table

def main(name: str = "world") -> None:
    table = Table("Name", "Value")
    table.add_row(name, "1")
    Console().print(table)

typer.run(main)
"""


def main(work: Path, official: Path) -> None:
    (work / "baseline.py").write_text(_BASELINE)
    commands = [["--version"], ["list"], ["list-tools"], ["list", "-m", str(official)]]
    for arguments in commands:
        ours, theirs = side_by_side(["dtm", *arguments], [sys.executable, "baseline.py"], rounds=15)
        report(f"dtm {' '.join(arguments[:2])}", ours, "Typer and Rich", theirs)
