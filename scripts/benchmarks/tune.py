"""The transcripts are copies, with new ids, of one that the pinned Claude Code writes here."""

import os
import subprocess
import sys
from pathlib import Path

from defer_tools_cli.claude_code.stub_api import stub_api
from scripts.benchmarks.timing import report, side_by_side

BASELINE = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"):
        json.loads(line)
"""


def main(work: Path) -> None:
    projects = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects")
    calls = []
    for number in range(40):
        (work / f"{number}.py").write_text(f"def part_{number}(value):\n    return value + 1\n" * 60)
        calls += [
            ("Read", {"file_path": str(work / f"{number}.py")}),
            ("Bash", {"command": f"echo {number}"}),
        ]
    with stub_api(lambda request: calls.pop() if calls else None) as stub:
        environment = os.environ | {"ANTHROPIC_BASE_URL": stub.url}
        command = ["claude", "-p", "hi", "--allowedTools", "Read,Bash"]
        subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    (original,) = projects.rglob("*.jsonl")
    text = original.read_bytes()
    for number in range(10**9 // len(text)):
        copy = text.replace(original.stem.encode(), b"%036d" % number).replace(
            b"toolu_", b"toolu_%d" % number
        )
        original.with_stem(str(number)).write_bytes(copy)
    # Without its probe, whose Claude Code would count as dtm's memory.
    reading = "import sys, pathlib, defer_tools_cli.context.transcripts as t; t.read_usage(pathlib.Path(sys.argv[1]), 30)"
    ours, alone, theirs = side_by_side(
        ["dtm", "tune"],
        [sys.executable, "-c", reading, projects],
        [sys.executable, "-c", BASELINE, projects],
        rounds=3,
    )
    report("dtm tune on 1 GB, with its probe", ours, "json.loads", theirs)
    report("reading alone", alone, "json.loads", theirs)
