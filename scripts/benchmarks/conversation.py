"""What the mod saves over a whole scripted conversation, by Claude Code's own total."""

import json
from pathlib import Path

from scripts.benchmarks.timing import timed
from scripts.billing import Biller, Turn, talk

_PROMPTS = Path(__file__).with_name("everyday_prompts.txt").read_text("utf-8").splitlines()[:20]
_READS_PER_PROMPT = 3
_LINES_PER_FILE = 60


def main(work: Path, *plugins: Path) -> None:
    project = work / "project"
    turns = _write_project(project)
    timed(["dtm", "init", work / "team"])
    installed = [f"--plugin-dir={plugin}" for plugin in plugins]
    with_mod = [*installed, f"--plugin-dir={work / 'team' / 'plugins' / 'defer-tools'}"]

    plain_usd = _report("No mod", project, turns, installed)
    for name, entries in {"max": ["--preset", "max"], "max and Hook(*)": ["Hook(*)"]}.items():
        timed(["dtm", "add-tool", *entries, "-m", work / "team"])
        usd = _report(name, project, turns, with_mod)
        print(f"  {1 - usd / plain_usd:.0%} less than with no mod")


def _write_project(project: Path) -> list[Turn]:
    """Write the project's files, and return a conversation that reads each once."""
    project.mkdir()
    turns = []
    for number, prompt in enumerate(_PROMPTS):
        paths = [project / f"module_{number}_{read}.py" for read in range(_READS_PER_PROMPT)]
        for path in paths:
            path.write_text(
                "".join(f"total_{n} = measure({path.stem}, {n})\n" for n in range(_LINES_PER_FILE))
            )
        turns.append(Turn(prompt, [("Read", {"file_path": str(path)}) for path in paths]))
    return turns


def _report(name: str, project: Path, turns: list[Turn], arguments: list[str]) -> float:
    held = talk(project, turns, Biller(), arguments)
    first, last = (len(json.dumps(held.requests[at], ensure_ascii=False).encode()) for at in (0, -1))
    print(
        f"{name}: {len(held.requests)} requests, from {first:,} to {last:,} bytes, ${held.usd:.2f}",
        flush=True,
    )
    return held.usd
