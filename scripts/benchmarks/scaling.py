import subprocess
import time
from pathlib import Path

from scripts.benchmarks.generated import commit_all, generate, make_all_copies
from scripts.benchmarks.timing import Timing, report, timed

_COMMANDS = (
    *("add defer-tools", "add-tool Agent", "list-tools", "list", "list helper", "show plugin-7", "validate"),
    *(
        "validate --since HEAD",
        "validate --fix",
        "scaffold fresh",
        "add ../extra/plugins/plugin-0 --name extra",
    ),
    *("update", "bump plugin-7", "bump --changed", "rename plugin-7 seven", "remove seven --delete"),
    *("install", "doctor", "measure", "measure plugin-8"),
)


def main(work: Path) -> None:
    generate(work / "extra", 1)
    small, large = (_time_all(generate(work / f"size-{count}", count)) for count in (300, 3000))
    for command, timing in large.items():
        report(f"{command}, 3,000 plugins", timing, "300", small[command])


def _time_all(root: Path) -> dict[str, Timing]:
    commit_all(root)
    commands = {command: command.replace("..", str(root.parent)).split() for command in _COMMANDS}
    timings = {command: timed(["dtm", *arguments, "-m", root]) for command, arguments in commands.items()}
    timed(["claude", "plugin", "marketplace", "remove", "generated"])
    make_all_copies(root, root.parent / "extra" / "plugins" / "plugin-0")
    timings["update of every plugin"] = timed(["dtm", "update", "--force", "-m", root])
    timings["bump of every plugin"] = timed(["dtm", "bump", "--changed", "-m", root])
    start = time.perf_counter()
    with subprocess.Popen(
        ["dtm", "serve-marketplace", "--port", "0", "-m", root], stdout=subprocess.PIPE
    ) as server:
        assert server.stdout and server.stdout.readline()
        timings["serve-marketplace, until ready"] = Timing(time.perf_counter() - start, 0)
        server.terminate()
    return timings
