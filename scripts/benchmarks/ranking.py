"""What the `max` preset sends among 640 real skills, and how often it attaches the ones that a task needs.

A task of SkillsBench comes with the skills that its authors say it needs, and a query of MetaTool with its tool.
"""

import csv
import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path
from statistics import median

from defer_tools_cli.authoring.names import slug
from defer_tools_cli.claude_code.stub_api import stub_api
from defer_tools_cli.system.blobs import Blob, DiskFile, save_files
from scripts.benchmarks.timing import report, side_by_side, timed

_SKILL_COUNT, _QUERY_COUNT = 640, 200
_EVERYDAY_PROMPTS = Path(__file__).with_name("everyday_prompts.txt").read_text("utf-8").splitlines()
# What any mod must ask of Claude Code: to offer a search tool, and to name moved tools in the first request.
_NEEDED_CALLS = """await Promise.all([
  $.tool.register({ name: 'Idle', description: 'Idle.', inputSchema: { type: 'object' }, isDeferred: false }),
  $.session.usage({ breakdown: 'summary' }),
])"""


def main(work: Path, skillsbench: Path, metatool: Path, *collections: Path) -> None:
    timed(["dtm", "init", work / "team"])
    timed(["dtm", "add-tool", "--preset", "max", "-m", work / "team"])
    mod = ["--plugin-dir", str(work / "team" / "plugins" / "defer-tools")]
    print(f"First request, nothing installed: {len(_request('hi', mod)):,} bytes")
    tasks = read_tasks(skillsbench)
    skills = install_skills(work / "skills", [skillsbench / "tasks", *collections])
    empty = _request("hi", [*mod, *skills])
    print(f"With {_SKILL_COUNT} skills: {len(empty):,}; with no mod: {len(_request('hi', skills)):,}")
    _report("SkillsBench", tasks, [*mod, *skills])
    everyday = [_attached(prompt, [*mod, *skills]) for prompt in _EVERYDAY_PROMPTS]
    print(f"{len(everyday)} everyday prompts: {sum(map(len, everyday)):,} bytes in all")
    _report_times(work, mod, skills, max(tasks, key=len))
    _report("MetaTool", _read_queries(metatool), [*mod, *_install_tools(work / "tools", metatool)])


def read_tasks(skillsbench: Path) -> dict[str, set[str]]:
    """Each task's text, with the names of its skills."""
    needed = {
        path.read_text("utf-8"): {
            skill_file.parent.name for skill_file in path.parent.glob("environment/skills/*/SKILL.md")
        }
        for path in sorted(skillsbench.glob("tasks/*/instruction.md"))
    }
    return {text: names for text, names in needed.items() if names}


def install_skills(folder: Path, collections: list[Path]) -> list[str]:
    """The first skill of each name, dealt out to plugins so that a plugin's name gives nothing away."""
    skills: dict[str, Path] = {}
    for path in (path for collection in collections for path in sorted(collection.rglob("SKILL.md"))):
        if path.is_file() and len(skills) < _SKILL_COUNT:
            skills.setdefault(path.parent.name, path)
    if len(skills) < _SKILL_COUNT:
        sys.exit(f"The collections have only {len(skills)} skills.")
    for number, name in enumerate(sorted(skills)):
        DiskFile(skills[name]).save(folder / f"p{number % 16}" / "skills" / name / "SKILL.md")
    return [f"--plugin-dir={plugin}" for plugin in sorted(folder.iterdir())]


def _install_tools(folder: Path, metatool: Path) -> list[str]:
    for name, description in json.loads((metatool / "dataset" / "plugin_des.json").read_bytes()).items():
        text = f"---\ndescription: {json.dumps(description)}\n---\nDo it.\n"
        Blob(text.encode()).save(folder / "skills" / slug(name) / "SKILL.md")
    return [f"--plugin-dir={folder}"]


def _read_queries(metatool: Path) -> dict[str, set[str]]:
    with (metatool / "dataset" / "data" / "all_clean_data.csv").open(encoding="utf-8", newline="") as file:
        rows = random.Random(0).sample(list(csv.DictReader(file)), _QUERY_COUNT)
    return {row["Query"]: {slug(row["Tool"])} for row in rows}


def _report(name: str, tasks: dict[str, set[str]], arguments: list[str]) -> None:
    attached = {text: _attached(text, arguments) for text in tasks}
    found = [len(tasks[text] & set(re.findall(r"\\n- [\w-]+:([\w.-]+)", attached[text]))) for text in tasks]
    print(
        f"{name}, {len(tasks)} tasks: {sum(map(bool, found)) / len(tasks):.0%} with a needed skill attached; "
        f"{sum(found) / sum(map(len, tasks.values())):.0%} of needed skills; "
        f"median {median(map(len, attached.values())):,.0f} bytes"
    )


def _report_times(work: Path, mod: list[str], skills: list[str], longest_task: str) -> None:
    """Two mods that defer nothing show how much of the time is Claude Code's own."""
    runs = {
        "a mod that does nothing": (_install_mod(work / "idle", ""), "hi"),
        "a mod that only makes the two needed calls": (_install_mod(work / "least", _NEEDED_CALLS), "hi"),
        "defer-tools": (mod, "hi"),
        "defer-tools, the longest task": (mod, longest_task),
    }
    for what, (arguments, prompt) in runs.items():
        commands = (["claude", *options, *skills, "-p", "--", prompt] for options in (arguments, []))
        ours, theirs = side_by_side(*commands, rounds=31)
        report(f"claude -p with {what}", ours, "no mod", theirs)


def _install_mod(folder: Path, at_start: str) -> list[str]:
    hook = f"async ($, e, next) => {{ const started = await next(e); {at_start}; return started }}"
    texts = {
        ".claude-plugin/plugin.json": json.dumps({"name": folder.name}),
        "hooks/hooks.json": json.dumps({"modules": ["./register.ts"]}),
        "hooks/register.ts": f"export const register = (on) => {{ on('session.start', {hook}) }}",
    }
    save_files({path: Blob(text.encode()) for path, text in texts.items()}, folder)
    return [f"--plugin-dir={folder}"]


def _attached(prompt: str, arguments: list[str]) -> str:
    """As it stands in the request's JSON."""
    return "".join(re.findall(r"These may fit the task\..*?(?=\\n\\n)", _request(prompt, arguments)))


def _request(prompt: str, arguments: list[str]) -> str:
    with stub_api() as stub:
        environment = os.environ | {"ANTHROPIC_BASE_URL": stub.url}
        command = ["claude", "-p", *arguments]
        subprocess.run(command, input=prompt.encode(), env=environment, capture_output=True, check=True)
    return json.dumps(json.loads(stub.requests[0]))
