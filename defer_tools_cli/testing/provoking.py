"""How to make each hook event happen, with nothing done outside the scratch project."""

import re
from collections.abc import Sequence
from pathlib import Path

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.scratch import ScratchClaude
from defer_tools_cli.claude_code.stub_api import Call
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.testing.driving import Scene

_ALLOWED_TOOLS = ["Bash", "Read", "Edit", "Write", "Skill", "Agent", "TaskCreate", "TaskUpdate"]
_VARIABLES = {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
_USER_FILES = {
    "CLAUDE.md": "Be brief.\n",
    "skills/dtm-sample/SKILL.md": "---\ndescription: A sample.\n---\nSay ok.\n",
}
_SAMPLE_FILE = "sample.txt"


def agent_call(name: str) -> Call:
    return "Agent", {
        "description": "Try it",
        "prompt": "Say ok.",
        "subagent_type": name,
        "run_in_background": False,
    }


def scenes_for(
    event: str, project: Path, condition: str = "", agents: Sequence[str] = ()
) -> dict[str, Scene]:
    """By the value that a matcher is compared with. `condition` is the hook's `if`."""
    if event in names.TOOL_EVENTS:
        return _tool_scenes(event, project, condition)
    compact, clear = Scene(commands=["/compact"]), Scene(commands=["/clear"])
    task: list[Call] = [
        ("ToolSearch", {"query": "select:TaskCreate,TaskUpdate"}),
        ("TaskCreate", {"subject": "Try", "description": "Try it."}),
    ]
    subagents = {name: Scene([agent_call(name)]) for name in ("general-purpose", "Explore", "Plan", *agents)}
    scenes: dict[str, dict[str, Scene]] = {
        "SessionStart": {
            "startup": Scene(),
            "clear": clear,
            "compact": compact,
            "resume": Scene(arguments=["--continue"]),
        },
        "SessionEnd": {"other": Scene(), "clear": clear},
        "Setup": {"init": Scene(arguments=["--init"]), "maintenance": Scene(arguments=["--maintenance"])},
        "UserPromptExpansion": {"dtm-sample": Scene(commands=["/dtm-sample"])},
        "InstructionsLoaded": {"session_start": Scene()},
        "PostToolBatch": {"": Scene([("Bash", {"command": "true"})])},
        "StopFailure": {"unknown": Scene(api_fails=True)},
        "TaskCreated": {"": Scene(task)},
        "TaskCompleted": {"": Scene([*task, ("TaskUpdate", {"taskId": "1", "status": "completed"})])},
        "ConfigChange": {
            "user_settings": Scene(
                [("Bash", {"command": 'echo >> "$CLAUDE_CONFIG_DIR/settings.json"; sleep 3'})]
            )
        },
        **{name: {"": Scene()} for name in ("UserPromptSubmit", "Stop", "MessageDisplay")},
        **dict.fromkeys(("SubagentStart", "SubagentStop"), subagents),
        **{name: {"manual": compact} for name in ("PreCompact", "PostCompact")},
        **{name: {"": Scene(commands=["/model haiku"])} for name in ("PreModelSwitch", "PostModelSwitch")},
    }
    return scenes.get(event, {})


def _tool_scenes(event: str, project: Path, condition: str) -> dict[str, Scene]:
    rule = re.fullmatch(r"(\w+)\((.*)\)", condition)
    sample = re.sub(r":\*$|\*\*/", "", rule[2]).replace("*", "x") if rule else ""
    name = (normalized(sample) if rule and rule[1] != "Bash" else None) or _SAMPLE_FILE
    path, files = str(project / name), {name: "one\n"}
    # The command that the condition names is there to be matched, and never runs.
    is_plain = rule and rule[1] == "Bash" and re.fullmatch(r"[\w ./=:@-]+", sample)
    unreached = f" || {sample}" if is_plain else ""
    read: Call = ("Read", {"file_path": path})
    write: Call = ("Write", {"file_path": path, "content": "two\n"})
    if event == "PermissionDenied":
        return {}
    if event == "PermissionRequest":
        scenes = {
            "Bash": Scene(
                [("Bash", {"command": f"touch asked{unreached}"})],
                arguments=["--settings", '{"permissions": {"ask": ["Bash"]}}'],
            )
        }
    elif event == "PostToolUseFailure":
        scenes = {
            "Bash": Scene([("Bash", {"command": f"true{unreached}; exit 3"})]),
            "Read": Scene([("Read", {"file_path": f"{path}.absent"})]),
        }
    else:
        scenes = {
            "Bash": Scene([("Bash", {"command": f"true{unreached}"})]),
            "Write": Scene([read, write], files=files),
            "Edit": Scene(
                [read, ("Edit", {"file_path": path, "old_string": "one", "new_string": "two"})], files=files
            ),
            "Read": Scene([read], files=files),
            "Skill": Scene([("Skill", {"skill": "dtm-sample"})]),
            "Agent": Scene([agent_call("general-purpose")]),
        }
    return {tool: scene for tool, scene in scenes.items() if not rule or rule[1] == tool}


def prepare_scratch(scratch: ScratchClaude) -> None:
    """Give it what the scenes need, beside the settings that it has."""
    scratch.variables |= _VARIABLES
    for name, text in _USER_FILES.items():
        (scratch.config / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch.config / name).write_text(text, encoding="utf-8")
    scratch.add_settings({"permissions": {"allow": _ALLOWED_TOOLS, "defaultMode": "default"}})
