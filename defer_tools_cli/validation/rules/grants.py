"""What a skill, command or agent has Claude Code do, and what then fails: inline shell, calls and arguments."""

import re

from defer_tools_cli.claude_code.permissions import allows_command
from defer_tools_cli.claude_code.script_starts import script_starts
from defer_tools_cli.components.file_kinds import (
    Agents,
    Commands,
    InlineShell,
    Skills,
    is_in_code_fence,
    with_skill_folder,
)
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.frontmatter import is_true, tool_rules
from defer_tools_cli.formats.shell import ROOT, read_script
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule
from defer_tools_cli.validation.rules.matchers import NAME_UNSCOPED, own_agents
from defer_tools_cli.validation.rules.scripts import check_commands

# Not an error, since it would block a whole marketplace for one skill that teaches the syntax.
EXAMPLE_RUNS = Rule(
    "example-runs",
    "warning",
    Group.LAYOUT,
    finds="An example of inline shell: a placeholder, or one in a code fence whose script is not in the plugin.",
    effect="Claude Code runs it anyway, and then the skill does not load.",
    fix="Put a space after the !, or move the example to another file.",
    example=Example(
        "skills/tea/SKILL.md",
        wrong="```\n!`sh ${CLAUDE_PLUGIN_ROOT}/sample.sh`\n```",
        right="```\n! `sh ${CLAUDE_PLUGIN_ROOT}/sample.sh`\n```",
    ),
)
SHELL_NOT_APPROVED = Rule(
    "shell-not-approved",
    "warning",
    Group.LAYOUT,
    finds="Inline shell that runs a script, and that the file's `allowed-tools` does not cover, arguments included.",
    effect="Under -p, and in the default permission mode, the skill does not load. No one is asked.",
    fix="Add a rule such as Bash(COMMAND *) to `allowed-tools`, with the same quotes as the command.",
    example=Example(
        "commands/steep.md",
        wrong="---\nallowed-tools: Bash(sh steep.sh)\n---\n!`sh steep.sh 3`",
        right="---\nallowed-tools: Bash(sh steep.sh *)\n---\n!`sh steep.sh 3`",
    ),
)
SKILL_NOT_CALLABLE = Rule(
    "skill-not-callable",
    "warning",
    Group.LAYOUT,
    finds="A prompt that has Claude call one of the plugin's skills, which has `disable-model-invocation`.",
    effect="The Skill tool refuses the call, whatever is granted.",
    fix="Remove `disable-model-invocation` from that skill, or have the user type it.",
)
ARGUMENT_OVERWRITES = Rule(
    "argument-overwrites",
    "warning",
    Group.LAYOUT,
    finds="$0, $1 and so on in an awk program or a shell function, in a skill or command that takes arguments.",
    effect="Claude Code puts the skill's arguments there, so Claude gets other code than was written.",
    fix="Write $(1) in awk and ${1} in a shell, or move the code into a script.",
    example=Example(
        "commands/stock.md",
        wrong="Run `awk '{ print $1 }' $ARGUMENTS`.",
        right="Run `awk '{ print $(1) }' $ARGUMENTS`.",
    ),
)

_PLACEHOLDER = re.compile(
    r"\.\.\.|…|<[\w -]+>|(?:(?:shell|bash|your|some|my)[ _-])?(?:command|cmd)(?:[ _-]here)?"
)
_OWN_PARAMETER = re.compile(
    r"""(?:awk(?: +-[Fv] ?\S+)* +'[^'`]{0,2000}?|local \w+="?)(?<!\\)(\$[0-9])(?!\w)"""
)
_AGENT_CALL = re.compile(r"""subagent_type[`"'*]*(?: ?[:=]| )[ `"'*]*([\w:-]+)""")
# As in Skill(tea:boil), Skill(skill: "boil") and "the Skill tool with `tea:boil`".
_CALL = r"""\bSkill(?:\((?:\{? ?skill ?[:=] ?)?["']?|`? tool\b[^.\n]{0,40}?[`"'])/?(?:PLUGIN:)?([\w-]+(?::[\w-]+)*)"""
_NEGATION = re.compile(r"\b(?:not|never|cannot|disallowed-tools)\b|n't", re.IGNORECASE)


def check_grants(checker: Checker, plugin: Plugin) -> None:
    if plugin.is_present:
        _check_inline_shell(checker, plugin)
        _check_skill_calls(checker, plugin)
        _check_agent_calls(checker, plugin)
        _check_parameters(checker, plugin)


def _check_inline_shell(checker: Checker, plugin: Plugin) -> None:
    for shell in InlineShell.of(plugin).components():
        assert shell.node
        code = with_skill_folder(shell.node.value, plugin, shell)
        commands = read_script(code).commands
        if _PLACEHOLDER.fullmatch(code.strip()):
            checker.at_value(EXAMPLE_RUNS, shell.node, f"The placeholder {code.strip()} is run as a command.")
        if is_in_code_fence(shell.node):
            paths = (start.script.text for start in script_starts(commands))
            if any(path.startswith(ROOT) and not plugin.has(path[len(ROOT) + 1 :]) for path in paths):
                message = "This is run, although it is in a code fence, and its script is missing."
                checker.at_value(EXAMPLE_RUNS, shell.node, message)
            continue
        check_commands(checker, plugin, shell.node, commands)
        allowed = tool_rules(shell.node.document.root["allowed-tools"])
        rules = [with_skill_folder(rule, plugin, shell) for rule in allowed]
        for command in commands:
            # Claude Code lets many commands that only read pass unasked, but no script.
            runs_a_script = any(start.reader != "cat" for start in script_starts([command]))
            if runs_a_script and not allows_command(rules, command.as_written(code)):
                message = f"`allowed-tools` does not cover {command.as_written(code)[:120]}."
                checker.at_value(SHELL_NOT_APPROVED, shell.node, message)


def _check_skill_calls(checker: Checker, plugin: Plugin) -> None:
    kinds = Skills.of(plugin), Commands.of(plugin)
    user_only = {
        kind.name_of(file.path): file.path
        for kind in kinds
        for file in kind.documents
        if is_true(file.root["disable-model-invocation"])
    }
    if not user_only:
        return
    for file in (file for kind in (*kinds, Agents.of(plugin)) for file in kind.documents):
        called: dict[str, int] = {}
        for call in re.finditer(_CALL.replace("PLUGIN", re.escape(plugin.declared("name"))), file.text):
            if user_only.get(call[1], file.path) != file.path and not _is_negated(call):
                called.setdefault(call[1], call.start())
        for name, offset in called.items():
            checker.in_text(SKILL_NOT_CALLABLE, file, offset, f"Only a user can call {name}.")


def _check_agent_calls(checker: Checker, plugin: Plugin) -> None:
    prompts = (file for kind in (Skills, Commands, Agents) for file in kind.of(plugin).documents)
    callers = [file for file in prompts if "subagent_type" in file.text]
    own = own_agents(plugin) if callers else set()
    for file in callers:
        called: dict[str, int] = {}
        for call in _AGENT_CALL.finditer(file.text):
            if call[1] in own and not _is_negated(call):
                called.setdefault(call[1], call.start(1))
        for name, offset in called.items():
            full_name = f"{plugin.declared('name')}:{name}"
            # A prompt that has both names serves those who copy the agent into a project, too.
            if file.text.count(full_name) == file.text.count(f"/{full_name}"):
                checker.in_text(NAME_UNSCOPED, file, offset, f"The plugin's own agent is called {full_name}.")


def _is_negated(call: re.Match[str]) -> bool:
    line_start = call.string.rfind("\n", 0, call.start()) + 1
    return _NEGATION.search(call.string, line_start, call.end()) is not None


def _check_parameters(checker: Checker, plugin: Plugin) -> None:
    for file in Skills.of(plugin).documents + Commands.of(plugin).documents:
        takes_arguments = (
            "$ARGUMENTS" in file.text or file.root.get("argument-hint") or file.root.get("arguments")
        )
        if takes_arguments and (used := _OWN_PARAMETER.search(file.text)):
            checker.in_text(ARGUMENT_OVERWRITES, file, used.start(1), f"An argument replaces this {used[1]}.")
