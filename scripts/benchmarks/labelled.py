"""Public requests, each with the skills that its own authors say should answer it."""

import csv
import json
import random
import re
from pathlib import Path

from defer_tools_cli.authoring.names import slug

# Each request's text, with the names of its skills' folders.
Requests = dict[str, set[str]]

_METATOOL_SAMPLE = 200
# Such an eval tests that the skill hands the request to another.
_MEANT_FOR_ANOTHER = re.compile(r"\b(?:defer|redirect|cross-reference|hand off|route)", re.IGNORECASE)
_PROMPT_LIST = re.compile(
    r"const \w+(?:: string\[\])? = \[\n(.*?)\n\s*\];.*?\.toBe\((true|false)\)", re.DOTALL
)


def skillsbench_tasks(clone: Path) -> Requests:
    needed = {
        path.read_text("utf-8"): {
            skill.parent.name for skill in path.parent.glob("environment/skills/*/SKILL.md")
        }
        for path in sorted(clone.glob("tasks/*/instruction.md"))
    }
    return {text: names for text, names in needed.items() if names}


def metatool_queries(clone: Path, count: int = _METATOOL_SAMPLE) -> Requests:
    with (clone / "dataset" / "data" / "all_clean_data.csv").open(encoding="utf-8", newline="") as file:
        rows = random.Random(0).sample(list(csv.DictReader(file)), count)
    return {row["Query"]: {slug(row["Tool"])} for row in rows}


def marketing_evals(clone: Path) -> Requests:
    return {
        case["prompt"]: {path.parents[1].name}
        for path in sorted(clone.glob("skills/*/evals/evals.json"))
        for case in json.loads(path.read_bytes())["evals"]
        if not _MEANT_FOR_ANOTHER.search(case["expected_output"][:250])
    }


def azure_triggers(clone: Path) -> Requests:
    """The prompts that each skill's tests expect to trigger it."""
    return {
        prompt: {path.parent.name}
        for path in sorted(clone.glob("tests/*/triggers.test.ts"))
        if (clone / "plugin" / "skills" / path.parent.name).is_dir()
        for prompts, should_trigger in _PROMPT_LIST.findall(path.read_text("utf-8"))
        if should_trigger == "true"
        for prompt in re.findall(r'^\s*"([^"\\]+)",?', prompts, re.MULTILINE)
    }
