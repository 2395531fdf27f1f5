"""Code in a hook that counts on what Claude Code does not give it: bash, or the event in variables."""

import re

from defer_tools_cli.formats import syntax
from defer_tools_cli.formats.document import Document, Node
from defer_tools_cli.formats.shapes import shown
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Group, Rule

HOOK_INPUT_UNSET = Rule(
    "hook-input-unset",
    "warning",
    Group.HOOKS,
    finds="A hook that takes its input from a variable such as TOOL_INPUT, which Claude Code never sets.",
    effect="The hook sees nothing, so a guard lets everything through.",
    fix="Read the JSON on standard input, as in `jq -r .tool_input.command`.",
)
HOOK_NEEDS_BASH = Rule(
    "hook-needs-bash",
    "warning",
    Group.HOOKS,
    finds="Syntax of bash in a hook's command, which /bin/sh runs.",
    effect="It fails, or does something else, where /bin/sh is dash, as on Debian and Ubuntu.",
    fix="Write it for a POSIX shell, or move it into a script that starts with #!/usr/bin/env bash.",
)

_INPUT_VARIABLE = re.compile(
    r"""(?:\$\{?|\benv\.|\b(?:environ\.get|environ|getenv|env)[(\[]["'])"""
    r"((?:CLAUDE_)?(?:TOOL_(?:NAME|INPUT|OUTPUT|RESULT|RESPONSE|ARG|PARAM)\w*|FILE_PATHS?|USER_PROMPT|HOOK_INPUT)"
    r"|CLAUDE_(?:TOOL_\w+|FILE|PROMPT|COMMAND|NOTIFICATION))\b(?!:?-\$\()"
)
# A script that takes in other code may read its input there.
_MAY_READ_INPUT = re.compile(
    r"stdin|\bcat\s*(?:[-)`|]|2>|$)|\bread\s|\binput\(|readFileSync\(0|(?:^|\$\()\s*(?:jq|source|\.|exec)\s(?!.*<<<)"
    r"""|["']\.\.?/\S+["']\)?;?$""",
    re.MULTILINE | re.IGNORECASE,
)
_ONLY_IN_BASH = {
    "test_command": r"\[\[|\[ \S+ == ",
    "compound_statement": r"\(\(",
    "expansion": r"\$\{(?:!\w|\w+(?:[/^,\[]|:[^-=?+]))",
    "command_name": r"(?:source|shopt|pushd|mapfile|let)$",
    "declaration_command": r"declare|typeset",
    "function_definition": r"function\s",
    "file_redirect": r"&>",
} | dict.fromkeys(("herestring_redirect", "process_substitution", "array", "c_style_for_statement", "|&"), "")


def check_input(checker: Checker, handler: Node, scripts: list[str]) -> None:
    """Report input that a handler's command, or one of the `scripts` that it starts, takes from a variable."""
    files = [Document(checker.tree, path) for path in scripts]
    codes = [_without_comments(file.text) for file in files]
    # The plain search settles most scripts, and is much quicker than the pattern.
    if any("stdin" in code or _MAY_READ_INPUT.search(code) for code in codes):
        return
    command = " ".join([handler.text("command"), *handler["args"].strings()])
    if used := _unset_input(command):
        checker.at_value(HOOK_INPUT_UNSET, handler["command"], f"Claude Code sets no {used[1]}.")
        return
    for file, code in zip(files, codes, strict=True):
        if (used := _unset_input(code)) and used[1] not in command:
            checker.in_text(HOOK_INPUT_UNSET, file, used.start(), f"Claude Code sets no {used[1]}.")


def _without_comments(code: str) -> str:
    """`code` with spaces for its lines of comment, so that offsets stay."""
    return re.sub(r"(?m)^[ \t]*(?:#|//).*", lambda comment: " " * len(comment[0]), code)


def _unset_input(code: str) -> re.Match[str] | None:
    """The first use of an input variable that `code` gives no value of its own."""
    for used in _INPUT_VARIABLE.finditer(code):
        name = used[1]
        assignment = rf"""\b{name}=(?!"?\$\{{?{name}\b)|\b(?:read|for|--arg|arg)\b[^\n;$]* {name}\b"""
        if not re.search(assignment, code):
            return used
    return None


def check_posix(checker: Checker, command: Node) -> None:
    """Report the first thing in a shell command that only bash understands."""
    root = syntax.parse_text(command.value, "bash")
    if root.has_error:
        return
    for node in syntax.descendants(root):
        code = command.value[node.start_byte : node.end_byte]
        if node.type in _ONLY_IN_BASH and re.match(_ONLY_IN_BASH[node.type], code):
            checker.at_value(HOOK_NEEDS_BASH, command, f"{shown(code)} needs bash.")
            return
