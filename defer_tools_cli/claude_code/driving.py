"""Scripted conversations: playing and recording one, and which one makes each hook event happen.

None does anything outside the scratch project.
"""

import itertools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.scratch import ScratchClaude
from defer_tools_cli.claude_code.stub_api import Call, Json
from defer_tools_cli.system.paths import normalized

# Tells the main conversation's requests from those of subagents and hooks.
PROMPT = "Go through dtm's test."
_STREAMS = (
    "--input-format",
    "stream-json",
    "--output-format",
    "stream-json",
    "--verbose",
    "--include-hook-events",
)
# How often Claude Code lets a Stop hook send Claude back to work, before it ends the turn anyway.
MOST_RESTARTS = 8
_EXTRA_TURNS = MOST_RESTARTS + 2
_ALLOWED_TOOLS = ["Read", "Edit", "Write", "Skill", "Agent", "TaskCreate", "TaskUpdate"]
_VARIABLES = {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
# Without a network, package tools would retry until the time is up, and never say why.
_VARIABLES |= {"npm_config_fetch_retries": "0", "PIP_RETRIES": "0", "UV_HTTP_RETRIES": "0"}
_USER_FILES = {
    "CLAUDE.md": "Be brief.\n",
    "skills/dtm-sample/SKILL.md": "---\ndescription: A sample.\n---\nSay ok.\n",
}
_SAMPLE_FILE = "sample.txt"


class Scenario(NamedTuple):
    """The script of one conversation.

    The stub answers PROMPT with `calls`, one a request. `commands` are typed after it, and `files` are put in
    the project.
    """

    calls: Sequence[Call] = ()
    commands: Sequence[str] = ()
    arguments: Sequence[str] = ()
    files: Mapping[str, str] = {}
    api_fails: bool = False
    # Called before the first answer, which waits for it.
    first: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Recording:
    """What Claude Code printed, sent and logged in one conversation.

    `rows` are its output. `requests_after` has, for each call, what was sent up to the next.
    """

    rows: list[Json]
    requests: list[Json]
    requests_after: list[list[Json]]
    log: str
    last_line: str

    def system_rows(self, subtype: str) -> list[Json]:
        return [row for row in self.rows if row.get("type") == "system" and row.get("subtype") == subtype]

    @property
    def opening(self) -> Json:
        """What Claude Code says that it has loaded."""
        return next(iter(self.system_rows("init")), {})

    def responses_on(self, event: str) -> list[Json]:
        return [row for row in self.system_rows("hook_response") if row.get("hook_event") == event]

    @property
    def course(self) -> tuple[int, list[bool]]:
        """How the conversation went, whatever its words: how many requests it made, and which calls failed."""
        return len(self.requests), [bool(self.error_of(call)) for call in range(len(self.requests_after))]

    def has_sent(self, text: str) -> bool:
        sent = (whole for request in self.requests for whole in strings_in(request["messages"]))
        return bool(text) and any(text in whole for whole in sent)

    def has_loaded(self, plugin: str) -> bool:
        return any(
            loaded.get("source", "").rpartition("@")[0] == plugin
            for loaded in self.opening.get("plugins", ())
        )

    def error_of(self, number: int) -> str | None:
        """The error that the scenario's call at index `number` was answered with, if any."""
        for request in filter(is_main, self.requests_after[number]):
            for block in new_blocks(request):
                if block.get("type") == "tool_result" and block.get("is_error"):
                    return re.sub("</?tool_use_error>", "", "\n".join(strings_in(block["content"])))
        return None


def play(scratch: ScratchClaude, scenario: Scenario, seconds: float) -> Recording:
    """Run `scenario` in `scratch`, and record it. Raises HungError after `seconds`."""
    requests: list[Json] = []
    requests_after: list[list[Json]] = []

    def answer(request: Json) -> Call | str | int | None:
        requests.append(request)
        if requests_after:
            requests_after[-1].append(request)
        if any(tool["name"] == "StructuredOutput" for tool in request.get("tools", ())):
            return None if len(request["messages"]) > 2 else ("StructuredOutput", {"ok": True})
        if not is_main(request):
            # As a prompt hook expects. To a subagent it is as good as any answer.
            return '{"ok": true}'
        if len(requests) == 1:
            scenario.first()
        if scenario.api_fails:
            return 400
        if len(requests_after) == len(scenario.calls):
            return None
        requests_after.append([])
        return scenario.calls[len(requests_after) - 1]

    for name, text in scenario.files.items():
        (scratch.project / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch.project / name).write_text(text, encoding="utf-8")
    typed = "".join(
        json.dumps({"type": "user", "message": {"role": "user", "content": text}}) + "\n"
        for text in (PROMPT, *scenario.commands)
    )
    arguments = ["-p", *_STREAMS, f"--max-turns={len(scenario.calls) + _EXTRA_TURNS}", *scenario.arguments]
    run = scratch.converse(arguments, seconds, answer, typed=typed)
    rows = [
        json.loads(line)
        for line in run.outcome.stdout.split("\n")
        if line.startswith('{"type"') and line.endswith("}")
    ]
    requests_after += [[] for _ in scenario.calls[len(requests_after) :]]
    return Recording(rows, requests, requests_after, run.log, run.outcome.last_line)


def is_main(request: Json) -> bool:
    """Whether `request` is from the main conversation, not from a subagent or a hook."""
    return bool(request.get("tools")) and PROMPT in strings_in(request["messages"][0])


def new_blocks(request: Json) -> list[Json]:
    """The content blocks that `request` has after Claude's last answer."""
    messages = itertools.takewhile(
        lambda message: message["role"] != "assistant", reversed(request["messages"])
    )
    blocks: list[Json] = []
    for message in messages:
        content = message["content"]
        blocks += [{"text": content}] if isinstance(content, str) else content
    return blocks


def strings_in(value: Any) -> list[str]:
    """The texts of messages and their blocks."""
    if isinstance(value, dict):
        return strings_in(value.get("text") or value.get("content"))
    if isinstance(value, list):
        return [text for item in value for text in strings_in(item)]
    return [value.strip()] if isinstance(value, str) else []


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
            # Claude Code has these two only if they are asked for.
            **{
                tool: Scenario([(tool, {"pattern": "absent"})], arguments=[f"--allowedTools={tool}"])
                for tool in ("Grep", "Glob")
            },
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
