"""What the `max` preset sends among real skills, and how often the one that a request needs is named or described."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path
from statistics import median

from defer_tools_cli.authoring.names import slug
from defer_tools_cli.claude_code.request import size_of
from defer_tools_cli.claude_code.stub_api import stub_api
from defer_tools_cli.system.blobs import Blob, DiskFile, save_files
from scripts.benchmarks import labelled
from scripts.benchmarks.timing import report, side_by_side, timed

_SAMPLE = 50
_PLUGINS = 16
_EVERYDAY_PROMPTS = Path(__file__).with_name("everyday_prompts.txt").read_text("utf-8").splitlines()


def main(
    work: Path, skillsbench: Path, metatool: Path, marketing: Path, azure: Path, *collections: Path
) -> None:
    timed(["dtm", "init", work / "team"])
    timed(["dtm", "add-tool", "--preset", "max", "-m", work / "team"])
    mod = [f"--plugin-dir={work / 'team' / 'plugins' / 'defer-tools'}"]
    print(f"First request, nothing installed: {len(_request('hi', mod).encode()):,} bytes")
    short = _sample(labelled.marketing_evals(marketing)) | _sample(labelled.azure_triggers(azure))
    for count in (160, 770):
        sources = [marketing / "skills", azure / "plugin", *collections, skillsbench / "tasks"]
        skills = install_skills(work / f"among-{count}", sources, count)
        _report(f"Short requests among {count}", short, [*mod, *skills])
        # Without the mod, the listing does not depend on the prompt.
        plain = _request("hi", skills)
        print(f"  With no mod: {_figures(short, dict.fromkeys(short, plain))}")
    everyday = [_attached(_request(prompt, [*mod, *skills])) for prompt in _EVERYDAY_PROMPTS]
    print(
        f"{len(everyday)} everyday prompts among 770: {sum(map(bool, everyday))} get a match, "
        f"{len(''.join(everyday).encode()):,} bytes in all"
    )
    budget = Path(os.environ["CLAUDE_CONFIG_DIR"], "defer-tools.json")
    budget.write_text('{"listing_bytes": 0}')
    print(f"Among 770 with listing_bytes 0: {len(_request('hi', [*mod, *skills]).encode()):,} bytes")
    budget.unlink()

    tasks = labelled.skillsbench_tasks(skillsbench)
    skills = install_skills(work / "among-640", [skillsbench / "tasks", *collections], 640)
    _report("SkillsBench among 640", tasks, [*mod, *skills])
    print(f"  With no mod: {_figures(tasks, dict.fromkeys(tasks, _request('hi', skills)))}")
    _report(
        "MetaTool",
        _sample(labelled.metatool_queries(metatool)),
        [*mod, *_install_tools(work / "tools", metatool)],
    )
    for what, prompt in {"hi": "hi", "the longest task": max(tasks, key=len)}.items():
        commands = (["claude", *options, *skills, "-p", "--", prompt] for options in (mod, []))
        ours, theirs = side_by_side(*commands, rounds=15)
        report(f"claude -p among 640, {what}", ours, "no mod", theirs)


def install_skills(folder: Path, collections: list[Path], count: int) -> list[str]:
    """Install the first skill of each name, dealt out to plugins so that a plugin's name gives nothing away."""
    skills: dict[str, Path] = {}
    for path in (path for collection in collections for path in sorted(collection.rglob("SKILL.md"))):
        if path.is_file() and len(skills) < count:
            skills.setdefault(path.parent.name, path)
    if len(skills) < count:
        sys.exit(f"The collections have only {len(skills)} skills.")
    for number, name in enumerate(sorted(skills)):
        DiskFile(skills[name]).save(folder / f"p{number % _PLUGINS}" / "skills" / name / "SKILL.md")
    return [f"--plugin-dir={plugin}" for plugin in sorted(folder.iterdir())]


def _install_tools(folder: Path, metatool: Path) -> list[str]:
    descriptions = json.loads((metatool / "dataset" / "plugin_des.json").read_bytes())
    texts = {
        slug(name): f"---\ndescription: {json.dumps(text)}\n---\nDo it.\n"
        for name, text in descriptions.items()
    }
    save_files(
        {f"skills/{name}/SKILL.md": Blob(text.encode()) for name, text in texts.items()}, folder / "p0"
    )
    return [f"--plugin-dir={folder / 'p0'}"]


def _sample(requests: labelled.Requests) -> labelled.Requests:
    return dict(random.Random(0).sample(list(requests.items()), _SAMPLE))


def _report(name: str, requests: labelled.Requests, arguments: list[str]) -> None:
    sent = {text: _request(text, arguments) for text in requests}
    attached = [len(_attached(request).encode()) for request in sent.values()]
    print(
        f"{name}, {len(requests)} requests: {_figures(requests, sent)}; "
        f"attached {median(attached):,.0f} bytes, at most {max(attached):,}",
        flush=True,
    )


def _figures(requests: labelled.Requests, sent: dict[str, str]) -> str:
    """The median size less the prompt's own, and how often a needed skill is named and described."""
    named = described = 0
    for text, needed in requests.items():
        with_description = set(re.findall(r"\\n- p\d+:([\w.-]+)(?: \([^()]*\))?: ", sent[text]))
        alone = re.findall(r"\\n(?:- )?p\d+:([\w.-]+)", sent[text])
        in_groups = ", ".join(re.findall(r"\\np\d+:\{(.*?)\}", sent[text])).split(", ")
        named += not needed.isdisjoint([*alone, *in_groups])
        described += not needed.isdisjoint(with_description)
    size = median(len(request.encode()) - size_of(text) for text, request in sent.items())
    return f"{size:,.0f} bytes, {named / len(requests):.0%} named, {described / len(requests):.0%} described"


def _attached(request: str) -> str:
    """The matches, as they stand in the request's JSON."""
    return "".join(re.findall(r"These may fit the task\..*?(?=\\n\\n)", request))


def _request(prompt: str, arguments: list[str]) -> str:
    with stub_api() as stub:
        environment = os.environ | {"ANTHROPIC_BASE_URL": stub.url}
        command = ["claude", "-p", *arguments]
        subprocess.run(command, input=prompt.encode(), env=environment, capture_output=True, check=True)
    return json.dumps(json.loads(stub.requests[0]), ensure_ascii=False)
