"""The transcripts are copies, with new ids, of one that the pinned Claude Code writes here with a plugin's hooks."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from scripts.benchmarks.timing import report, side_by_side
from scripts.benchmarks.tune import BASELINE
from scripts.billing import Biller, Turn, talk

_ID = re.compile(rb"(?<=msg_)\w{8}|(?<=toolu_)\w{8}|\w{8}(?=-\w{4}-\w{4}-\w{4}-)")


def main(work: Path) -> None:
    _install_talking_plugin(work)
    turns = []
    for number in range(40):
        path = work / f"{number}.py"
        path.write_text(f"def part_{number}(value):\n    return value + 1\n" * 60)
        turns.append(
            Turn("Go on", [("Read", {"file_path": str(path)}), ("Bash", {"command": f"echo {number}"})])
        )
    talk(work, turns, Biller())
    projects = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects")
    (original,) = projects.rglob("*.jsonl")
    pieces = _ID.split(original.read_bytes())
    for number in range(10**9 // original.stat().st_size):
        original.with_stem(str(number)).write_bytes((b"%08x" % number).join(pieces))
    # The round that warms up also learns the prices.
    ours, theirs = side_by_side(["dtm", "cost"], [sys.executable, "-c", BASELINE, projects], rounds=1)
    report("dtm cost on 1 GB", ours, "json.loads", theirs)


def _install_talking_plugin(work: Path) -> None:
    hooks = {}
    for event in ("UserPromptSubmit", "PostToolUse"):
        said = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": "Mind the plan. " * 20}}
        hooks[event] = [{"hooks": [{"type": "command", "command": f"echo '{json.dumps(said)}'"}]}]
    entry = {"name": "talker", "source": "./talker"}
    files = {
        ".claude-plugin/marketplace.json": {"name": "bench", "owner": {"name": "Team"}, "plugins": [entry]},
        "talker/hooks/hooks.json": {"hooks": hooks},
    }
    for name, content in files.items():
        (work / name).parent.mkdir(parents=True)
        (work / name).write_text(json.dumps(content))
    for arguments in (["marketplace", "add", str(work)], ["install", "talker@bench"]):
        subprocess.run(["claude", "plugin", *arguments], capture_output=True, check=True)
