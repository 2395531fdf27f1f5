"""A large marketplace of ordinary plugins."""

import json
import subprocess
from pathlib import Path

from defer_tools_cli.system.blobs import Blob, save_files

_BODY = "Read the files that the user names, and say what could be better.\n" * 20


def generate(root: Path, count: int) -> Path:
    """Each plugin has a manifest, a skill, a command, an agent, a hook with its script, and a README."""
    names = [f"plugin-{number}" for number in range(count)]
    for name in names:
        about = {
            "name": name,
            "version": "1.0.0",
            "description": f"Helps with {name}.",
            "author": {"name": "Team"},
        }
        handler = {"type": "command", "command": f'"${{CLAUDE_PLUGIN_ROOT}}/scripts/{name}.sh"'}
        texts = {
            ".claude-plugin/plugin.json": json.dumps(about, indent=2),
            "skills/review/SKILL.md": f"---\nname: review\ndescription: Reviews {name}. Use when asked.\n---\n{_BODY}",
            "commands/run.md": f'---\ndescription: Runs {name}.\nargument-hint: "[file]"\n---\n{_BODY}',
            "agents/helper.md": f"---\nname: helper\ndescription: Helps with {name}.\ntools: Read, Bash\n---\n{_BODY}",
            "hooks/hooks.json": json.dumps(
                {"hooks": {"PostToolUse": [{"matcher": "Edit", "hooks": [handler]}]}}
            ),
            f"scripts/{name}.sh": "#!/bin/sh\nexit 0\n",
            "README.md": f"# {name}\n\n{_BODY}",
        }
        save_files(
            {path: Blob(text.encode(), path.endswith(".sh")) for path, text in texts.items()},
            root / "plugins" / name,
        )
    entries = [
        {"name": name, "source": f"./plugins/{name}", "description": f"Helps with {name}."} for name in names
    ]
    catalog = {
        "name": "generated",
        "description": "Generated.",
        "owner": {"name": "Team"},
        "plugins": entries,
    }
    Blob(json.dumps(catalog, indent=2).encode()).save(root / ".claude-plugin" / "marketplace.json")
    return root


def commit_all(root: Path) -> None:
    for arguments in (["init", "-q"], ["add", "-A"], ["-c", "gc.auto=0", "commit", "-qm", "Generated"]):
        subprocess.run(["git", *arguments], cwd=root, check=True)


def make_all_copies(root: Path, upstream: Path) -> None:
    """The hardest case for `update --force`: every plugin is a copy, and every file of it changes."""
    copies = [path.name for path in (root / "plugins").glob("plugin-*")]
    origin = f'kind = "folder"\nlocation = "{upstream}"\n'
    (root / "dtm.toml").write_text("".join(f'[[origin]]\nname = "{name}"\n{origin}' for name in copies))
