"""Making and comparing folders of real files."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from defer_tools_cli.system.host import HOST
from tests.support.capabilities import require

REPOSITORY = Path(__file__).parents[2]
CATALOG = ".claude-plugin/marketplace.json"
MANIFEST = ".claude-plugin/plugin.json"
REGISTER = "plugins/defer-tools/hooks/register.ts"
DEFAULT_TOOLS = ["Workflow", "ScheduleWakeup", "ListAgents", "CronCreate", "CronDelete", "CronList"]


@dataclass
class Link:
    target: str


class Script(str):
    """Text with the executable bit."""


def write(root, files):
    """Each value is text, bytes, a Link, or a value to write as JSON."""
    root = Path(root)
    for name, content in files.items():
        if not HOST.allows_name(name):
            pytest.skip(f"This machine has no names like {name!r}.")
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Link):
            require("links")
            path.symlink_to(content.target)
            continue
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2) + "\n"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        if isinstance(content, Script):
            require("executable bits")
            path.chmod(0o755)
    return root


def read_json(path):
    return json.loads(Path(path).read_bytes())


def edit_json(path, **values):
    write(".", {str(path): read_json(path) | values})


def entry_of(name, root="."):
    return next(entry for entry in read_json(Path(root, CATALOG))["plugins"] if entry["name"] == name)


def state_of(root):
    """Everything in a folder but for git's and dtm's own."""
    state = {}
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name not in (".git", ".dtm")]
        for path in (Path(folder, name) for name in names + subfolders):
            is_file = path.is_file() and not path.is_symlink()
            content = (
                (path.read_bytes(), path.stat().st_mode)
                if is_file
                else path.is_symlink() and os.readlink(path)
            )
            state[path.relative_to(root).as_posix()] = content
    return state


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def skill(description="Makes tea."):
    return f"---\ndescription: {description}\n---\n\nBoil water.\n"


def manifest(name="kettle", **fields):
    return {"name": name, "version": "1.0.0", "description": "Tea.", "author": {"name": "Team"}} | fields


def plugin(name="kettle", **fields):
    return {MANIFEST: manifest(name, **fields), "skills/brew/SKILL.md": skill()}


def catalog(*entries, **fields):
    plugins = [
        {"name": entry, "source": f"./plugins/{entry}"} if isinstance(entry, str) else entry
        for entry in entries
    ]
    return {"name": "teahouse", "description": "Tea.", "owner": {"name": "Team"}, "plugins": plugins} | fields


def marketplace(*names):
    files = {CATALOG: catalog(*names)}
    for name in names:
        files |= under(f"plugins/{name}", plugin(name))
    return files


def hooks(command, event="Stop", **fields):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command, **fields}]}]}}
