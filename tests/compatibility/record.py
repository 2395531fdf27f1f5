"""Record what a release promises: python -m tests.compatibility.record DTM_OF_THAT_RELEASE COMMIT"""

import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from scripts.announcement import read_announcement
from scripts.scratch import scratch_machine
from tests.support.commands import commit_all, run
from tests.support.files import CATALOG, Script, catalog, marketplace, plugin, skill, state_of, under, write
from tests.support.web import stand_in_for_github, zip_of

UPSTREAMS = (
    under("folder", plugin("kettle") | {"run.sh": Script("#!/bin/sh\n")})
    | under("zipped", plugin("urn"))
    | under("hub/team/tea.git", marketplace("pot", "far"))
    | {
        f"hub/team/tea.git/{CATALOG}": catalog(
            "pot",
            "far",
            {"name": "bare", "source": "./bare", "commands": ["./go.md"], "workflows": ["./flow.js"]},
        ),
        "hub/team/tea.git/bare/go.md": skill(),
        "hub/team/tea.git/bare/flow.js": "export const meta = { name: 'flow', description: 'Flows.' }\n",
    }
)
BUILD = [
    "add ../folder",
    "add ../urn.zip",
    "add team/tea --plugin pot",
    "add team/tea --plugin bare",
    "add team/tea --plugin far --link",
    "scaffold own --with skill,hook,mcp",
    "rename kettle boiler",
    "bump pot minor",
    "add-tool Agent mcp__db__query",
    "keep-tool WebFetch",
    "remove-tool ListAgents",
]
# Each is run with --json, in this order, in the stored marketplace.
SCRIPT = [
    "",
    "list",
    "list tea",
    "show own",
    "show boiler",
    "list-tools --all",
    "add-tool Monitor --dry-run",
    "add-tool --preset lean",
    "keep-tool WebSearch",
    "remove-tool WebSearch",
    "update pot --check",
    "scaffold fresh",
    "add ../folder --name second",
    "bump fresh minor",
    "rename fresh stale",
    "remove stale",
    "validate --strict --notes",
    "validate --fix --dry-run",
    "remove stale --delete",
    "explain",
    "explain json-bom",
    "measure",
    "measure own",
    "tune",
    "install --dry-run",
    "doctor",
    "install",
    "init ../other",
]


def write_upstreams():
    """In the current folder, which gets the marketplace too."""
    write(".", UPSTREAMS)
    Path("urn.zip").write_bytes(zip_of("zipped"))
    commit_all("hub/team/tea.git")
    stand_in_for_github("hub")


def write_transcripts():
    """Enough for `tune` to propose something."""
    for number in range(12):
        call = {"type": "tool_use", "id": f"call{number}", "name": "CronList", "input": {}}
        row = {"type": "assistant", "sessionId": str(number), "timestamp": datetime.now(UTC).isoformat()}
        line = json.dumps(row | {"message": {"content": [call]}})
        write(os.environ["CLAUDE_CONFIG_DIR"], {f"projects/shop/{number}.jsonl": f"{line}\n"})


def announced_keys(program):
    command = [*program, "serve-marketplace", "--port", "0", "--json", "--force"]
    with subprocess.Popen(command, cwd="team", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            return sorted(key_paths(read_announcement(server)))
        finally:
            server.terminate()


def key_paths(value, prefix=""):
    """Every key in a JSON value, as in plugins[].name."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, f"{prefix}[]")}
    if not isinstance(value, dict):
        return set()
    return {
        path
        for key, item in value.items()
        for path in (f"{prefix}.{key}", *key_paths(item, f"{prefix}.{key}"))
    }


def flags_of(dtm, command):
    shown = dtm(*command.split(), "--help", env={"COLUMNS": "200"}).out
    rows = re.findall(r"^\W [ *]*(--[\w-]+)(?: +(-\w)\b)?", shown, re.MULTILINE)
    return sorted(flag for row in rows for flag in row if flag)


def outcome_of(dtm, command):
    result = dtm(*command.split(), "--json", code=None, cwd="team")
    return {"exit_code": result.code, "keys": sorted(key_paths(result.json))}


def record(program):
    dtm = partial(run, *program)
    write_upstreams()
    write_transcripts()
    dtm("init", "team")
    for command in BUILD:
        dtm(*command.split(), cwd="team")
    files = {name: content for name, content in state_of("team").items() if content}
    commands = re.findall(r"^\W ([a-z][a-z-]+)  ", dtm("--help").out, re.MULTILINE)
    return {
        "flags": {command: flags_of(dtm, command) for command in ["", *commands]},
        "rules": {rule["id"]: rule["severity"] for rule in dtm("explain", "--json").json},
        "files": {name: data.decode() for name, (data, _) in sorted(files.items())},
        "executable": sorted(name for name, (_, mode) in files.items() if mode & 0o100),
        "announcement": announced_keys(program),
        "script": {command: outcome_of(dtm, command) for command in SCRIPT},
    }


if __name__ == "__main__":
    released, target = Path(sys.argv[1]).absolute(), Path(__file__).with_name(f"{sys.argv[2]}.json")
    with scratch_machine():
        target.write_text(json.dumps(record([released]), indent=1) + "\n")
