"""Hooks, in files, in manifests and in frontmatter."""

import json
import re

from defer_tools_cli.claude_code import names
from defer_tools_cli.components.kinds.hook import Hooks
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.document import JsonDocument, Node
from defer_tools_cli.formats.shapes import FLAG, TEXT, Record, keys_with
from defer_tools_cli.formats.shell import Variable, read_script
from defer_tools_cli.reporting.spelling import did_you_mean
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.checks import options, scripts
from defer_tools_cli.validation.checks.matchers import check_matcher
from defer_tools_cli.validation.findings import Repair

_UNKNOWN_VARIABLE = re.compile(r"\$\{?(CLAUDE_PLUGIN_(?!ROOT\b|DATA\b|OPTION_)\w++)(?!:)")
_COMMON = keys_with(TEXT, "type if statusMessage") | {"timeout": shapes.POSITIVE, "once": FLAG}
_ON_FAILURE = {"onFailure": shapes.one_of("continue", "block")}
_HANDLERS = {
    "command": Record(
        {"command": TEXT},
        _COMMON
        | _ON_FAILURE
        | keys_with(FLAG, "async asyncRewake")
        | keys_with(shapes.FILLED_TEXT, "rewakeMessage rewakeSummary")
        | {"args": shapes.TEXTS, "shell": shapes.one_of("bash", "powershell")},
    ),
    "prompt": Record({"prompt": TEXT}, _COMMON | {"model": TEXT, "continueOnBlock": FLAG}),
    "agent": Record({"prompt": TEXT}, _COMMON | {"model": TEXT}),
    "http": Record(
        {"url": shapes.URL},
        _COMMON | _ON_FAILURE | {"headers": shapes.TEXT_MAP, "allowedEnvVars": shapes.TEXTS},
    ),
    "mcp_tool": Record(keys_with(TEXT, "server tool"), _COMMON | {"input": shapes.OBJECT}),
}
_UNKNOWN_HANDLER = Record({"type": shapes.one_of(*_HANDLERS)})
_GROUP = Record({"hooks": shapes.LIST}, {"matcher": TEXT})
_FILE = Record({}, {"description": TEXT, "hooks": shapes.OBJECT, "modules": shapes.TEXTS})


def check_hooks(checker: Checker, plugin: Plugin) -> None:
    hooks = Hooks.of(plugin)
    for file in hooks.documents:
        _check_file(checker, plugin, file)
    for events in hooks.inline:
        check_events(checker, plugin, events)


def _check_file(checker: Checker, plugin: Plugin, file: JsonDocument) -> None:
    checker.forbid_bom(file)
    if not checker.check_readable(file):
        return
    root = file.root
    checker.check_shape("hooks-file", root, _FILE)
    outside = [node for key, node in root.fields() if key in names.HOOK_EVENTS]
    for node in outside:
        checker.at_key("hooks-file", node, f'{node.label} stands outside the "hooks" map.')
    if isinstance(root.value, dict) and not outside and not root.has("hooks") and not root.get("modules"):
        checker.at_value("hooks-file", root, 'The file has neither "hooks" nor a module.')
    check_events(checker, plugin, root["hooks"])


def check_events(checker: Checker, plugin: Plugin, events: Node) -> None:
    for event, groups in events.fields():
        if event not in names.HOOK_EVENTS and event not in checker.config.known_events:
            proper = _check_unknown_event(checker, events, event)
            if not proper:
                continue
            event = proper
        checker.check_shape("hook-invalid", groups, shapes.LIST)
        for group in groups.elements():
            checker.check_shape("hook-invalid", group, _GROUP)
            if group.text("matcher"):
                check_matcher(checker, event, group["matcher"])
            for handler in group["hooks"].elements():
                _check_handler(checker, plugin, event, handler)


def _check_unknown_event(checker: Checker, events: Node, event: str) -> str | None:
    """Report `event`, and give the known one that differs only in letter case."""
    node, document = events[event], events.document
    proper = next((known for known in names.HOOK_EVENTS if known.lower() == event.lower()), None)
    repair = None
    start = document.locate(node.path).start + isinstance(document, JsonDocument)
    # With two spellings of one event, the repaired key would hide the other.
    is_alone = proper and [key.lower() for key in events.value].count(event.lower()) == 1
    if proper and is_alone and document.text.startswith(event, start):
        repair = Repair("replace", start, start + len(event), proper)
    wrapper = "Remove this wrapper: only a hooks file has one." if event == "hooks" else ""
    fix = wrapper or did_you_mean(event, names.HOOK_EVENTS)
    checker.at_key("hook-event", node, f"{shapes.shown(event)} is not a hook event.", fix, repair)
    return proper


def _check_handler(checker: Checker, plugin: Plugin, event: str, handler: Node) -> None:
    kind = handler.text("type")
    checker.check_shape(
        "hook-invalid", handler, _HANDLERS.get(kind, _UNKNOWN_HANDLER), "Correct the handler."
    )
    if kind == "prompt" and event == "SessionStart":
        fix = "Use a command that prints the text."
        checker.at_value("hook-invalid", handler["type"], "A prompt hook cannot run on SessionStart.", fix)
    if kind != "command" or not isinstance(handler.get("command"), str):
        return
    if unknown := _UNKNOWN_VARIABLE.search(" ".join([handler.text("command"), *handler["args"].strings()])):
        checker.at_value("variable-unknown", handler["command"], f"Claude Code sets no {unknown[1]}.")
    if not handler.get("command").strip():
        checker.at_value("hook-invalid", handler["command"], "The command is empty.", "Give a command.")
    elif handler.has("args"):
        scripts.check_program(checker, plugin, handler)
        for name, option in options.check_references(checker, plugin, handler).items():
            if not option.get("required"):
                checker.at_value("option-unset", handler, f"The hook uses {name}, which users need not set.")
    else:
        _check_shell_form(checker, plugin, handler)


def _check_shell_form(checker: Checker, plugin: Plugin, handler: Node) -> None:
    command = handler["command"]
    for name in options.references_in(command):
        fix = f"Give the command `args`, or read $CLAUDE_PLUGIN_OPTION_{name.upper()}."
        checker.at_value("option-reference", command, f"A shell command may not use the option {name}.", fix)
    if handler.get("shell") == "powershell":
        return
    script = read_script(command.value)
    if script.unquoted_folders:
        message = f"{script.unquoted_folders[0].name} is not in double quotes."
        checker.at_value("root-unquoted", command, message, repair=_quoting(command, script.unquoted_folders))
    scripts.check_commands(checker, plugin, command, script.commands)


def _quoting(command: Node, variables: list[Variable]) -> Repair | None:
    # In YAML a leading quote would change how the whole value is read.
    if not isinstance(command.document, JsonDocument):
        return None
    text, pieces, done = command.value, [], 0
    for variable in variables:
        pieces += [text[done : variable.start], text[variable.start : variable.end]]
        done = variable.end
    place = command.document.locate(command.path)
    was_ascii = command.document.text[place.value_start : place.end].isascii()
    quoted = json.dumps('"'.join([*pieces, text[done:]]), ensure_ascii=was_ascii)
    return Repair("replace", place.value_start, place.end, quoted)
