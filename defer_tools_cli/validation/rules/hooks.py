"""Hooks, in files, in manifests and in frontmatter."""

import json
import re

from defer_tools_cli.claude_code import hook_facts, names
from defer_tools_cli.components.json_kinds import Hooks, matcher_of
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.document import JsonDocument, Node
from defer_tools_cli.formats.shapes import FLAG, TEXT, Record, keys_with
from defer_tools_cli.formats.shell import Variable, read_script
from defer_tools_cli.reporting import did_you_mean
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.findings import Repair
from defer_tools_cli.validation.rule import Example, Group, Rule
from defer_tools_cli.validation.rules import hook_code, options, scripts
from defer_tools_cli.validation.rules.files import check_readable, check_shape, forbid_bom
from defer_tools_cli.validation.rules.matchers import check_matcher
from defer_tools_cli.validation.rules.options import OPTION_REFERENCE

OPTION_UNSET = Rule(
    "option-unset",
    "warning",
    Group.MANIFESTS,
    finds="A hook that uses an option which is not required.",
    effect="The hook fails until the user sets the option, even if it has a default.",
    fix="Set `required` to true.",
)
HOOKS_FILE = Rule(
    "hooks-file",
    "error",
    Group.HOOKS,
    finds="A hooks file without a `hooks` map or a `modules` list.",
    effect="Nothing in the file loads.",
    fix='Put the events inside {"hooks": {...}}.',
    example=Example("hooks/hooks.json", wrong='{"Stop": []}', right='{"hooks": {"Stop": []}}'),
)
HOOK_EVENT = Rule(
    "hook-event",
    "error",
    Group.HOOKS,
    finds="An unknown hook event. --fix corrects only its letter case.",
    effect="Its hooks never run.",
    fix="Correct it. If it is new, add it to `known.events` in dtm.toml.",
    fixable=True,
    example=Example("hooks/hooks.json", wrong='{"hooks": {"stop": []}}', right='{"hooks": {"Stop": []}}'),
)
HOOK_INVALID = Rule(
    "hook-invalid",
    "error",
    Group.HOOKS,
    finds="A malformed hook group or handler, or one that its event does not support.",
    effect="It is dropped; under PreToolUse or PermissionRequest, so is the whole file.",
    fix='Write it as {"matcher": ..., "hooks": [{"type": "command", "command": ...}]}.',
    example=Example(
        "hooks/hooks.json",
        wrong='{"hooks": {"Stop": [\n  {"type": "command", "command": "date"}\n]}}',
        right='{"hooks": {"Stop": [{"hooks": [\n  {"type": "command", "command": "date"}\n]}]}}',
    ),
)
ROOT_UNQUOTED = Rule(
    "root-unquoted",
    "warning",
    Group.HOOKS,
    finds="A folder variable such as CLAUDE_PLUGIN_ROOT, unquoted in a shell command.",
    effect="The hook fails for users whose path has a space.",
    fix="Put double quotes around the variable.",
    fixable=True,
    example=Example(
        "hooks/hooks.json",
        wrong='{"hooks": {"Stop": [{"hooks": [\n  {"type": "command", "command": "ls ${CLAUDE_PLUGIN_ROOT}"}\n]}]}}',
        right='{"hooks": {"Stop": [{"hooks": [\n  {"type": "command", "command": "ls \\"${CLAUDE_PLUGIN_ROOT}\\""}\n]}]}}',
    ),
)
VARIABLE_UNKNOWN = Rule(
    "variable-unknown",
    "warning",
    Group.HOOKS,
    finds="A CLAUDE_PLUGIN_ variable that Claude Code does not set.",
    effect="It is empty when the hook runs.",
    fix="The plugin's folder is CLAUDE_PLUGIN_ROOT.",
    example=Example(
        "hooks/hooks.json",
        wrong='{"hooks": {"Stop": [{"hooks": [\n  {"type": "command", "command": "ls \\"$CLAUDE_PLUGIN_DIR\\""}\n]}]}}',
        right='{"hooks": {"Stop": [{"hooks": [\n  {"type": "command", "command": "ls \\"$CLAUDE_PLUGIN_ROOT\\""}\n]}]}}',
    ),
)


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
    forbid_bom(checker, file)
    if not check_readable(checker, file):
        return
    root = file.root
    check_shape(checker, HOOKS_FILE, root, _FILE)
    outside = [node for key, node in root.fields() if key in names.HOOK_EVENTS]
    for node in outside:
        checker.at_key(HOOKS_FILE, node, f'{node.label} is outside the "hooks" map.')
    if isinstance(root.value, dict) and not outside and not root.has("hooks") and not root.get("modules"):
        checker.at_value(HOOKS_FILE, root, 'The file has neither "hooks" nor a module.')
    check_events(checker, plugin, root["hooks"])


def check_events(checker: Checker, plugin: Plugin, events: Node) -> None:
    """Check a map from hook events to their groups of handlers."""
    for event, groups in events.fields():
        if event not in names.HOOK_EVENTS and event not in checker.config.known_events:
            proper = _check_unknown_event(checker, events, event)
            if not proper:
                continue
            event = proper
        check_shape(checker, HOOK_INVALID, groups, shapes.LIST)
        for group in groups.elements():
            check_shape(checker, HOOK_INVALID, group, _GROUP)
            if group.text("matcher"):
                check_matcher(checker, plugin, event, group["matcher"])
            for handler in group["hooks"].elements():
                _check_handler(checker, plugin, event, handler)


def _check_unknown_event(checker: Checker, events: Node, event: str) -> str | None:
    """Report an unknown `event`, and return the known one that differs only in letter case, if any."""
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
    checker.at_key(HOOK_EVENT, node, f"{shapes.shown(event)} is not a hook event.", fix, repair)
    return proper


def _check_handler(checker: Checker, plugin: Plugin, event: str, handler: Node) -> None:
    kind = handler.text("type")
    check_shape(checker, HOOK_INVALID, handler, _HANDLERS.get(kind, _UNKNOWN_HANDLER), "Correct the handler.")
    _check_support(checker, event, handler)
    if kind != "command" or not isinstance(handler.get("command"), str):
        return
    if unknown := _UNKNOWN_VARIABLE.search(" ".join([handler.text("command"), *handler["args"].strings()])):
        checker.at_value(VARIABLE_UNKNOWN, handler["command"], f"Claude Code sets no {unknown[1]}.")
    if not handler.get("command").strip():
        checker.at_value(HOOK_INVALID, handler["command"], "The command is empty.", "Give a command.")
    elif handler.has("args"):
        hook_code.check_input(checker, handler, scripts.check_program(checker, plugin, handler, HOOK_INVALID))
        for name, option in options.check_references(checker, plugin, handler).items():
            if not option.get("required"):
                checker.at_value(OPTION_UNSET, handler, f"The hook uses {name}, which users need not set.")
    else:
        _check_shell_form(checker, plugin, handler)


def _check_support(checker: Checker, event: str, handler: Node) -> None:
    """Report a handler type, or an `if` condition, that the event does not support."""
    kind, facts = handler.text("type"), hook_facts.facts_of(event)
    # No MCP server is connected at startup, but these events also fire later.
    comes_later = event == "InstructionsLoaded" or (
        event == "SessionStart" and hook_facts.matching(matcher_of(handler), ["startup"]) == []
    )
    has_its_server = kind == "mcp_tool" and comes_later
    if facts and kind in _HANDLERS and kind not in facts.handlers and not has_its_server:
        message = f"A hook of type {kind} cannot run on {event}."
        checker.at_value(HOOK_INVALID, handler["type"], message, f"Use {' or '.join(facts.handlers)}.")
    if handler.text("if") and event in names.HOOK_EVENTS and not hook_facts.takes_if(event):
        message = f"{event} has no tool, so with `if` the hook never runs."
        checker.at_key(HOOK_INVALID, handler["if"], message, "Remove it.")


def _check_shell_form(checker: Checker, plugin: Plugin, handler: Node) -> None:
    """Check a command hook that has no `args`, and so is run by a shell."""
    command = handler["command"]
    for name in options.references_in(command):
        fix = f"Give the command `args`, or read $CLAUDE_PLUGIN_OPTION_{name.upper()}."
        checker.at_value(OPTION_REFERENCE, command, f"A shell command may not use the option {name}.", fix)
    if handler.get("shell") == "powershell":
        return
    script = read_script(command.value)
    if script.unquoted_folders:
        message = f"{script.unquoted_folders[0].name} is not in double quotes."
        repair = _quoting_repair(command, script.unquoted_folders)
        checker.at_value(ROOT_UNQUOTED, command, message, repair=repair)
    hook_code.check_posix(checker, command)
    hook_code.check_input(checker, handler, scripts.check_commands(checker, plugin, command, script.commands))


def _quoting_repair(command: Node, variables: list[Variable]) -> Repair | None:
    """The repair that puts double quotes around `variables`, if the command is in a JSON file."""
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
