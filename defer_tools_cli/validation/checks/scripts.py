"""The scripts that hooks and servers start. What cannot be known for sure is passed over."""

import os
import posixpath
import re
from itertools import pairwise

from defer_tools_cli.files import BOM, MAX_TEXT_BYTES, encode
from defer_tools_cli.host.names import words
from defer_tools_cli.marketplace.catalog import Plugin
from defer_tools_cli.marketplace.document import Node
from defer_tools_cli.marketplace.tree import below, normalized
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.findings import Repair
from defer_tools_cli.validation.shell import ROOT, Command, Word, literal_word

_SHELLS = words("sh bash zsh dash ksh source .")
_READERS = words("node bun deno tsx ts-node ruby perl php pwsh powershell uv cat") | _SHELLS
_PYTHON = re.compile(r"python[0-9.]*|py")
_PREFIXES = words("exec env nohup time then else do { !")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_LAUNCHER = re.compile(r"timeout|npx|bunx|-y|--yes|[0-9][0-9.]*[smh]?")
_SHELL_CODE = re.compile(r"-[a-zA-Z]*c")
_OTHER_CODE = re.compile(r"-[a-zA-Z]*c|-[emp]|--(?:eval|print|cwd|directory|project)(?:=.*)?|-Command")
_TAKES_A_VALUE = words("--with --python --env-file --import --require -o -r -X -W")
# After any other program, a file may have been made or tested for.
_MAKES_NO_FILE = words("echo printf cd export set true : sleep cat jq")
_INSTALLED_LATER = words("node_modules .venv venv")
_CRLF_BLOCK = re.compile(rb"(?m)(?:^|;)[ \t]*(?:then|do|fi|done|esac)\r$")


def check_program(checker: Checker, plugin: Plugin, server: Node) -> None:
    """Check a `command` with `args`, which no shell reads."""
    command = Command([literal_word(text) for text in (server.text("command"), *server["args"].strings())])
    check_commands(checker, plugin, server["command"], [command], in_project=not server.has("cwd"))


def check_commands(
    checker: Checker, plugin: Plugin, node: Node, commands: list[Command], in_project: bool = True
) -> None:
    if plugin.folder is None:
        return
    must_exist = True
    for command in commands:
        arguments = _without_prefixes(command.words)
        if not arguments:
            continue
        program = posixpath.basename(arguments[0].text)
        if program == "chmod":
            return
        script, reader = _script_of(program, arguments)
        if script and not script.is_dynamic:
            # Reading a file that is absent, and going on, is a common way to make it optional.
            is_optional = command.then == "||" and reader in ("cat", ".", "source")
            if_missing = "script-skipped" if command.then == "||" else "script-missing"
            is_relative_script = in_project and must_exist and command.then != "||" and reader != "cat"
            path = _find(
                checker,
                plugin,
                node,
                script,
                is_relative_script,
                if_missing if must_exist and not is_optional else None,
            )
            if path:
                _check_runnable(checker, path, reader)
        is_harmless = program in _MAKES_NO_FILE or (script is not None and script.text.startswith(ROOT))
        must_exist = must_exist and is_harmless and not command.writes and command.then != "||"
        in_project = in_project and program not in ("cd", "pushd")


def _without_prefixes(arguments: list[Word]) -> list[Word]:
    for index, word in enumerate(arguments):
        if (
            word.text not in _PREFIXES
            and not _ASSIGNMENT.match(word.text)
            and not _LAUNCHER.fullmatch(word.text)
        ):
            return arguments[index:]
    return []


def _script_of(program: str, arguments: list[Word]) -> tuple[Word | None, str]:
    """The word that names a script, and the program that reads it, if it is not run directly."""
    is_own = "CLAUDE_PLUGIN_ROOT" in arguments[0].text
    if is_own or not (program in _READERS or _PYTHON.fullmatch(program)):
        return (arguments[0] if is_own or "/" in arguments[0].text else None), ""
    for before, word in pairwise(arguments):
        if (_SHELL_CODE if program in _SHELLS else _OTHER_CODE).fullmatch(word.text):
            break
        if not word.text.startswith("-") and word.text != "run" and before.text not in _TAKES_A_VALUE:
            return word, program
    return None, program


def _find(
    checker: Checker, plugin: Plugin, node: Node, script: Word, in_project: bool, if_missing: str | None
) -> str | None:
    """The script's path in the tree, if the command reaches it. `if_missing` is the rule for its absence."""
    tree = plugin.tree
    if script.has_unexpanded_root:
        message = f"{script.text} is taken as it stands: nothing fills in the plugin root."
        checker.at_value("script-path", node, message)
        return None
    if script.text.startswith(ROOT) and "\\" in script.text:
        checker.at_value("script-path", node, f"{script.text} has backslashes.", "Write / on every system.")
        return None
    if script.text.startswith(tree.absolute(plugin.path("")) + "/"):
        checker.at_value("script-path", node, f"{script.text} is the plugin's place on this machine only.")
        return None
    if not script.text.startswith(f"{ROOT}/"):
        relative = normalized(script.text)
        if in_project and relative and tree.kind(plugin.path(relative)) == "file":
            message = f"{script.text} is looked for in the user's project, not in the plugin."
            checker.at_value("script-path", node, message)
        return None
    name = posixpath.normpath(script.text.removeprefix(ROOT).lstrip("/"))
    path = plugin.path(name)
    if name.partition("/")[0] == "..":
        if if_missing:
            checker.at_value(if_missing, node, f"{name} is outside the plugin, so it is not installed.")
    elif tree.kind(path) == "file":
        checker.needed.add(path)
        return path
    elif if_missing and name != "." and not _may_resolve(plugin, name):
        other = tree.in_other_case(path)
        fix = f"Mind the letter case: the file is {below(plugin.folder or '', other)}." if other else ""
        checker.at_value(if_missing, node, f"The plugin has no file {name}.", fix if other != path else "")
    return None


def _may_resolve(plugin: Plugin, name: str) -> bool:
    """Node finds `server` as server.js or a folder, and packages come with the first run."""
    kinds = (plugin.tree.kind(plugin.path(name + suffix)) for suffix in ("", ".js", ".ts"))
    return not _INSTALLED_LATER.isdisjoint(name.split("/")) or any(
        kind in ("file", "folder") for kind in kinds
    )


def _check_runnable(checker: Checker, path: str, reader: str) -> None:
    if reader and reader not in _SHELLS:
        return
    try:
        with open(checker.tree.absolute(path), "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            data = file.read(min(status.st_size, MAX_TEXT_BYTES))
    except OSError as error:
        checker.at_path("file-unreadable", path, f"The file cannot be read ({error.strerror}).")
        return
    if not reader and os.name == "posix" and not status.st_mode & 0o100:
        message = "The script is run directly, but has no run bit."
        checker.at_path("script-not-executable", path, message, repair=Repair("run-bit"))
    first_line = data.removeprefix(encode(BOM)).partition(b"\n")[0]
    has_shebang = first_line.startswith(b"#!")
    if not reader and has_shebang and not data.startswith(b"#!"):
        checker.at_path(
            "script-bom", path, "A byte order mark stands before the #!.", repair=Repair("replace", 0, 1)
        )
    repair = None if b"\0" in data else Repair("line-ends")
    if not reader and has_shebang and first_line.endswith(b"\r"):
        checker.at_path("script-crlf", path, "The #! line ends in a carriage return (CRLF).", repair=repair)
    elif repair and (reader or not has_shebang) and b"\r" in data and _CRLF_BLOCK.search(_code_of(data)):
        checker.at_path(
            "script-crlf", path, "A shell cannot read this script's blocks with CRLF.", repair=repair
        )


def _code_of(script: bytes) -> bytes:
    return re.sub(rb"(?m)(?:^|(?<=\s))#[^\n]*", b"", script)
