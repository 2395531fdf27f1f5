"""Try each hook event with each type of handler, a matcher and `if`: python -m scripts.try_hooks

It writes what the pinned Claude Code did to claude_code/hook_facts.json, which the validator reads. The values that a
matcher can have are from the types that Claude Code writes for mods. An event that no scenario provokes is left out.
"""

import json
import re
import sys
from functools import partial
from pathlib import Path

from defer_tools_cli.claude_code import names
from defer_tools_cli.claude_code.claude import Claude
from defer_tools_cli.claude_code.driving import Recording, play, prepare_scratch, scenarios_for
from defer_tools_cli.claude_code.scratch import ScratchClaude, scratch_claude
from defer_tools_cli.claude_code.stub_api import Json, stub_api
from defer_tools_cli.components.plugin import MANIFEST
from defer_tools_cli.deferral.mod import bundled_files
from defer_tools_cli.system.blobs import Blob
from defer_tools_cli.system.concurrency import run_concurrently
from scripts.scratch import scratch_machine

FACTS = Path(names.__file__).with_name("hook_facts.json")
_SERVER = """
import json, sys
for ask in map(json.loads, sys.stdin):
    if ask.get("method") == "tools/call":
        open(sys.argv[1], "w").close()
    if "id" in ask:
        tools = [{"name": "mark", "inputSchema": {"type": "object"}}]
        about = {"serverInfo": {"name": "s", "version": "1"}, "capabilities": {"tools": {}}, "tools": tools, "content": []}
        about["protocolVersion"] = ask.get("params", {}).get("protocolVersion")
        print(json.dumps({"jsonrpc": "2.0", "id": ask["id"], "result": about}), flush=True)
"""


def main() -> None:
    with scratch_machine():
        claude, events = Claude.find(), sorted(names.HOOK_EVENTS)
        types = _mod_types(claude)
        tried = run_concurrently([partial(try_event, claude, event, types) for event in events], 2)
    facts = {event: found for event, found in zip(events, tried, strict=True) if found}
    lines = ",\n".join(f"    {json.dumps(event)}: {json.dumps(found)}" for event, found in facts.items())
    FACTS.write_text(
        f'{{\n  "format": 1,\n  "claude_code": "{names.SEEN_ON}",\n  "events": {{\n{lines}\n  }}\n}}\n'
    )
    print(f"Not provoked: {', '.join(sorted(names.HOOK_EVENTS - facts.keys()))}")


def try_event(claude: Claude, event: str, types: str) -> Json | None:
    """Find out what `event` supports, or return None if no scenario triggers it."""
    with scratch_claude(claude) as scratch, stub_api() as listener:
        marks = scratch.folder / "marks"
        marks.mkdir()

        def marking(name: str, **fields: str) -> Json:
            return {"type": "command", "command": f"cat > {marks}/{name}", **fields}

        handlers = [
            marking("command"),
            marking("if", **{"if": "Bash"}),
            *({"type": kind, "prompt": f"MARK-{kind}"} for kind in ("prompt", "agent")),
            {"type": "http", "url": f"{listener.url}/hook"},
            {"type": "mcp_tool", "server": "plugin:trial:s", "tool": "mark"},
        ]
        groups: list[Json] = [
            {"hooks": handlers},
            {"matcher": "NoSuchValue", "hooks": [marking("unmatched")]},
        ]
        recording = _play(scratch, event, groups)
        if not recording or not (marks / "command").exists():
            return None
        ran = {path.name for path in marks.iterdir()}
        ran |= {kind for kind in ("prompt", "agent") if f"MARK-{kind}" in json.dumps(recording.requests)}
        ran |= {"http"} if listener.other_paths else set()
        facts: Json = {
            "handlers": [handler["type"] for handler in handlers[1:] if handler["type"] in ran],
            "takes_if": "if" in ran,
        }
        if "unmatched" in ran:
            return facts | {"matcher": None}
        given = json.loads((marks / "command").read_bytes())
        fields = {
            key: value
            for key, value in given.items()
            if isinstance(value, str) and re.fullmatch(r"[\w-]+", value)
        }
        _play(scratch, event, [{"matcher": value, "hooks": [marking(key)]} for key, value in fields.items()])
        field = next((key for key in fields if (marks / key).exists()), "unknown")
        return facts | {"matcher": field, "values": _values(types, event, field)}


def _play(scratch: ScratchClaude, event: str, groups: list[Json]) -> Recording | None:
    """Trigger `event` with a plugin that has these hook `groups`. None if there is no scenario for it."""
    scenario = next(iter(scenarios_for(event, scratch.project).values()), None)
    if not scenario:
        return None
    prepare_scratch(scratch)
    server = {"command": sys.executable, "args": ["-c", _SERVER, str(scratch.folder / "marks" / "mcp_tool")]}
    manifest = {"name": "trial", "hooks": {event: groups}, "mcpServers": {"s": server}}
    plugin = scratch.plugin_arguments([{MANIFEST: Blob(json.dumps(manifest).encode())}])
    return play(scratch, scenario._replace(arguments=[*scenario.arguments, *plugin]), 60)


def _mod_types(claude: Claude) -> str:
    """The TypeScript declarations that Claude Code writes for mods."""
    with scratch_claude(claude) as scratch:
        scratch.variables["CLAUDE_CODE_PLUGIN_DIR_WATCH"] = "1"
        arguments = scratch.plugin_arguments([bundled_files()])
        scratch.run([*arguments, "-p", "/usage"], 60)
        return Path(arguments[1], ".claude-plugin/types/claude-code/index.d.ts").read_text("utf-8")


def _values(types: str, event: str, field: str) -> list[str] | None:
    """The values that `field` of the event's input can have, or None unless its type is a closed set."""
    declared = re.search(rf"type {event}HookInput = .*?\n  }};", types, re.DOTALL)
    found = declared and re.search(rf"\n +{field}\??: (.*);", declared[0])
    written = found[1] if found else ""
    if alias := written.isidentifier() and re.search(rf"type {written} = (.*);", types):
        written = alias[1]
    return re.findall(r"'([\w-]+)'", written) if re.fullmatch(r"'[\w-]+'(?: \| '[\w-]+')*", written) else None


if __name__ == "__main__":
    main()
