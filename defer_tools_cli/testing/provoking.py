"""How to make each hook event happen, with nothing done outside the scratch project."""

import re
from collections.abc import Sequence
from pathlib import Path

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.scratch import ScratchClaude
from defer_tools_cli.claude_code.stub_api import Call
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.testing.driving import Scenario

_ALLOWED_TOOLS = ["Read", "Edit", "Write", "Skill", "Agent", "TaskCreate", "TaskUpdate"]
_VARIABLES = {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
# Without a network, package tools would retry until the time is up, and never say why.
_VARIABLES |= {"npm_config_fetch_retries": "0", "PIP_RETRIES": "0", "UV_HTTP_RETRIES": "0"}
_USER_FILES = {
    "CLAUDE.md": "Be brief.\n",
    "skills/dtm-sample/SKILL.md": "---\ndescription: A sample.\n---\nSay ok.\n",
}
_SAMPLE_FILE = "sample.txt"


def agent_call(name: str) -> Call:
    """The tool call that starts the agent `name` and waits for it."""
    return "Agent", {
        "description": "Try it",
        "prompt": "Say ok.",
        "subagent_type": name,
        "run_in_background": False,
    }


def scenarios_for(
    event: str, project: Path, condition: str = "", agents: Sequence[str] = ()
) -> dict[str, Scenario]:
    """The scenarios that trigger `event`, by the value that a matcher is compared with.

    `condition` is the hook's `if`.
    """
    if event in names.TOOL_EVENTS:
        return _tool_scenarios(event, project, condition)
    compact, clear = Scenario(commands=["/compact"]), Scenario(commands=["/clear"])
    task: list[Call] = [
        ("ToolSearch", {"query": "select:TaskCreate,TaskUpdate"}),
        ("TaskCreate", {"subject": "Try", "description": "Try it."}),
    ]
    subagents = {
        name: Scenario([agent_call(name)]) for name in ("general-purpose", "Explore", "Plan", *agents)
    }
    scenarios: dict[str, dict[str, Scenario]] = {
        "SessionStart": {
            "startup": Scenario(),
            "clear": clear,
            "compact": compact,
            "resume": Scenario(arguments=["--continue"]),
        },
        "SessionEnd": {"other": Scenario(), "clear": clear},
        "Setup": {
            "init": Scenario(arguments=["--init"]),
            "maintenance": Scenario(arguments=["--maintenance"]),
        },
        "UserPromptExpansion": {"dtm-sample": Scenario(commands=["/dtm-sample"])},
        "InstructionsLoaded": {"session_start": Scenario()},
        "PostToolBatch": {"": Scenario([("Bash", {"command": "true"})])},
        "StopFailure": {"unknown": Scenario(api_fails=True)},
        "TaskCreated": {"": Scenario(task)},
        "TaskCompleted": {"": Scenario([*task, ("TaskUpdate", {"taskId": "1", "status": "completed"})])},
        "ConfigChange": {
            "user_settings": Scenario(
                [("Bash", {"command": 'echo >> "$CLAUDE_CONFIG_DIR/settings.json"; sleep 3'})]
            )
        },
        **{name: {"": Scenario()} for name in ("UserPromptSubmit", "Stop", "MessageDisplay")},
        **dict.fromkeys(("SubagentStart", "SubagentStop"), subagents),
        **{name: {"manual": compact} for name in ("PreCompact", "PostCompact")},
        **{name: {"": Scenario(commands=["/model haiku"])} for name in ("PreModelSwitch", "PostModelSwitch")},
    }
    return scenarios.get(event, {})


def _tool_scenarios(event: str, project: Path, condition: str) -> dict[str, Scenario]:
    """The scenarios that trigger a tool event and try to meet `condition`, by tool."""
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
        scenarios = {
            "Bash": Scenario(
                [("Bash", {"command": f"touch asked{unreached}"})],
                arguments=["--settings", '{"permissions": {"ask": ["Bash"]}}'],
            )
        }
    elif event == "PostToolUseFailure":
        scenarios = {
            "Bash": Scenario([("Bash", {"command": f"true{unreached}; exit 3"})]),
            "Read": Scenario([("Read", {"file_path": f"{path}.absent"})]),
        }
    else:
        scenarios = {
            "Bash": Scenario([("Bash", {"command": f"true{unreached}"})]),
            "Write": Scenario([read, write], files=files),
            "Edit": Scenario(
                [read, ("Edit", {"file_path": path, "old_string": "one", "new_string": "two"})], files=files
            ),
            "Read": Scenario([read], files=files),
            "Skill": Scenario([("Skill", {"skill": "dtm-sample"})]),
            "Agent": Scenario([agent_call("general-purpose")]),
        }
    return {tool: scenario for tool, scenario in scenarios.items() if not rule or rule[1] == tool}


def prepare_scratch(scratch: ScratchClaude) -> None:
    """Add the variables and files that the scenarios need to `scratch`."""
    scratch.variables |= _VARIABLES
    for name, text in _USER_FILES.items():
        (scratch.config / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch.config / name).write_text(text, encoding="utf-8")


def permissions(with_bash: bool) -> dict[str, object]:
    """The `permissions` setting under which the scenarios' calls need no approval."""
    return {"allow": [*_ALLOWED_TOOLS, "Bash"] if with_bash else _ALLOWED_TOOLS, "defaultMode": "default"}
