"""The scripts that hooks and servers start. What cannot be known for sure is not reported."""

import posixpath
import re
from collections.abc import Iterator

from defer_tools_cli.claude_code.names import words
from defer_tools_cli.claude_code.script_starts import SHELLS, Start, script_starts
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import syntax
from defer_tools_cli.formats.document import Document, Node
from defer_tools_cli.formats.shapes import shown
from defer_tools_cli.formats.shell import ROOT, Command, literal_word, read_script, with_values
from defer_tools_cli.marketplace.delivery import Delivery
from defer_tools_cli.system.files import BOM, MAX_TEXT_BYTES, encode
from defer_tools_cli.system.paths import contains_path, normalized, relative_path
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.findings import Repair
from defer_tools_cli.validation.rule import Example, Group, Rule
from defer_tools_cli.validation.rules.files import FILE_UNREADABLE

SCRIPT_MISSING = Rule(
    "script-missing",
    "error",
    Group.HOOKS,
    finds="A script that is not in the plugin.",
    effect="The hook or server fails whenever it starts.",
    fix="Put the script in the plugin, or correct the path.",
)
SCRIPT_SKIPPED = Rule(
    "script-skipped",
    "warning",
    Group.HOOKS,
    finds="A script that is not in the plugin, in a command that has a || fallback.",
    effect="That part of the hook never runs.",
    fix="Put the script in the plugin, or correct the path.",
)
SCRIPT_PATH = Rule(
    "script-path",
    "error",
    Group.HOOKS,
    finds="A script path that is relative to the project, is specific to this machine, or has backslashes "
    "or an unexpanded plugin root.",
    effect="The script is not found when the hook or server starts.",
    fix="Start the path with ${CLAUDE_PLUGIN_ROOT}/, in double quotes for a shell.",
    example=Example(
        ".mcp.json",
        wrong='{"db": {"command": "node", "args": ["$CLAUDE_PLUGIN_ROOT/db.js"]}}',
        right='{"db": {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/db.js"]}}',
    ),
)
SCRIPT_IN_PROJECT = Rule(
    "script-in-project",
    "warning",
    Group.HOOKS,
    finds="A server, or a script that the plugin has, addressed under ${CLAUDE_PROJECT_DIR}.",
    effect="That is the user's project, so it works only in the author's own checkout.",
    fix="Ship the file in the plugin, and start its path with ${CLAUDE_PLUGIN_ROOT}/.",
    example=Example(
        ".mcp.json",
        wrong='{"db": {"command": "node", "args": ["${CLAUDE_PROJECT_DIR}/build/db.js"]}}',
        right='{"db": {"command": "npx", "args": ["db-server@1.0.0"]}}',
    ),
)
PATH_IN_HOME = Rule(
    "path-in-home",
    "warning",
    Group.HOOKS,
    finds="A path in one person's home folder, in the command of a hook, a server or inline shell.",
    effect="Other users have no such folder.",
    fix="Start it with ${CLAUDE_PLUGIN_ROOT}, ${CLAUDE_PLUGIN_DATA} or ${HOME}, or make it an option.",
)
SCRIPT_NOT_EXECUTABLE = Rule(
    "script-not-executable",
    "error",
    Group.HOOKS,
    finds="A script that is run directly and has no executable bit.",
    effect='It fails with "permission denied".',
    fix="Run `chmod +x` and `git add --chmod=+x` on it.",
    fixable=True,
)
SCRIPT_CRLF = Rule(
    "script-crlf",
    "error",
    Group.HOOKS,
    finds="Windows line ends in a script that cannot run with them.",
    effect="It fails on Linux and macOS.",
    fix="Save it with LF line ends.",
    fixable=True,
)
SCRIPT_BOM = Rule(
    "script-bom",
    "error",
    Group.HOOKS,
    finds="A byte order mark before the #! of a script that is run directly.",
    effect="The #! line is not recognised, so the script fails.",
    fix="Save it as UTF-8 without a BOM.",
    fixable=True,
)


_INSTALLED_LATER = words("node_modules .venv venv")
_ROOT_LOOKALIKE = re.compile(
    r"(?!CLAUDE_PLUGIN_(?:DATA$|OPTION_))\w*(?:PLUGIN|EXTENSION)\w*|CLAUDE_ROOT", re.IGNORECASE
)
# A default that starts at / or in the home folder may be where the plugin is installed.
_ROOT_WITH_DEFAULT = re.compile(r"(?:--[\w-]+=)?\$\{CLAUDE_PLUGIN_ROOT:-(?![/~]|\$\{?HOME)\S*")
_HOME = re.compile(
    r"(?:[\w-]+=)?((?:/home|/Users|[A-Z]:[/\\]Users)[/\\](?!Shared|Public|linuxbrew)\w[\w.-]*)"
)
# Their arguments are paths on another system, or only text.
_OPENS_NO_LOCAL_PATH = words("docker podman ssh kubectl wsl echo printf grep sed [ [[ test")
_CRLF_BLOCK = re.compile(rb"(?m)(?:^|;)[ \t]*(?:then|do|fi|done|esac)\r$")


def check_program(checker: Checker, plugin: Plugin, server: Node, if_malformed: Rule) -> list[str]:
    """Check a `command` with `args`, which no shell reads, and return the plugin's scripts that it starts.

    A `command` that holds its own arguments is reported under `if_malformed`. Claude Code ignores `cwd`.
    """
    if _holds_arguments(plugin, server.text("command")):
        message = f"{shown(server.get('command'))} is treated as one program's name."
        checker.at_value(if_malformed, server["command"], message, "Move the arguments to `args`.")
        return []
    command = Command([literal_word(text) for text in (server.text("command"), *server["args"].strings())])
    for word in command.words:
        if _ROOT_WITH_DEFAULT.fullmatch(word.text):
            message = f"With a default, as in {word.text}, the plugin root is not filled in."
            checker.at_value(SCRIPT_PATH, server["command"], message, f"Write exactly {ROOT}.")
    command.assignments = [literal_word(f"{name}={node.value}") for name, node in server["env"].fields()]
    return check_commands(
        checker, plugin, server["command"], [command], is_server=server.get("type") != "command"
    )


def _holds_arguments(plugin: Plugin, command: str) -> bool:
    """Whether `command` has arguments in it, rather than being just a program's name or path."""
    first, space, rest = re.sub(r"\$\{[^}$]*:-[^}$]*\}", "$", command).partition(" ")
    if first.startswith(f"{ROOT}/"):
        return bool(space) and plugin.tree.kind(plugin.path(first.removeprefix(f"{ROOT}/"))) == "file"
    # An absolute path may have spaces.
    is_path = first.startswith(("/", "$", "~")) or first[1:3] in (":\\", ":/")
    return bool(space) and (not is_path or rest.startswith(("-", ROOT)))


def check_commands(
    checker: Checker, plugin: Plugin, node: Node, commands: list[Command], is_server: bool = False
) -> list[str]:
    """Check that each script which `commands` start is in the plugin and can run, and return their paths."""
    if plugin.folder is None:
        return []
    _check_home_paths(checker, node, commands)
    started = []
    for start in script_starts(commands):
        if start.script.is_dynamic:
            _check_foreign_root(checker, plugin, node, start)
            _check_project_path(checker, plugin, node, start, is_server)
        elif path := _locate_script(checker, plugin, node, start):
            _check_runnable(checker, path, start.reader)
            if start.reader != "cat":
                _check_launcher(checker, plugin, path)
                started.append(path)
    return started


def _check_home_paths(checker: Checker, node: Node, commands: list[Command]) -> None:
    for command in commands:
        if command.is_conditional or any(word.text in _OPENS_NO_LOCAL_PATH for word in command.words[:1]):
            continue
        for word in (*command.assignments, *command.words):
            if home := _HOME.match(word.text):
                checker.at_value(PATH_IN_HOME, node, f"{home[1]} is one person's home folder.")


def _check_project_path(checker: Checker, plugin: Plugin, node: Node, start: Start, is_server: bool) -> None:
    """Report a script under the user's project that is a server, or that belongs to the plugin."""
    name = normalized(start.script.text.partition("/")[2])
    if start.script.first_variable != "CLAUDE_PROJECT_DIR" or not name or start.reader == "cat":
        return
    # A name at the top, such as gradlew, may well be in both.
    is_own = ("/" in name and plugin.has(name)) or (
        contains_path(plugin.path(""), name) and plugin.tree.kind(name) is not None
    )
    # A project may install a server as one of its own packages.
    is_installed = not (_INSTALLED_LATER | {"vendor"}).isdisjoint(name.split("/"))
    if start.must_exist and not start.has_fallback and (is_own or is_server) and not is_installed:
        message = f"{name} is looked for in the user's project, not in the plugin."
        checker.at_value(SCRIPT_IN_PROJECT, node, message)


def _check_foreign_root(checker: Checker, plugin: Plugin, node: Node, start: Start) -> None:
    """Report a script path that starts with a plugin-root variable which Claude Code does not set."""
    variable = start.script.first_variable
    name = normalized(start.script.text.partition("/")[2])
    is_unset = _ROOT_LOOKALIKE.fullmatch(variable) and f"{variable}=" not in node.document.text
    if is_unset and start.must_exist and not start.has_fallback and name and plugin.has(name):
        checker.at_value(SCRIPT_PATH, node, f"Claude Code sets no {variable}, so {name} is not found.")


def _locate_script(checker: Checker, plugin: Plugin, node: Node, start: Start) -> str | None:
    """The script's path in the tree, if the command reaches it. A wrong or missing path is reported."""
    tree, script = plugin.tree, start.script
    if_missing = SCRIPT_SKIPPED if start.has_fallback else SCRIPT_MISSING
    if script.has_unexpanded_root:
        message = f"{script.text} is used literally: nothing fills in the plugin root."
        checker.at_value(SCRIPT_PATH, node, message)
        return None
    if script.text.startswith(ROOT) and "\\" in script.text:
        checker.at_value(SCRIPT_PATH, node, f"{script.text} has backslashes.", "Write / on every system.")
        return None
    if script.text.startswith(tree.absolute(plugin.path("")) + "/"):
        checker.at_value(SCRIPT_PATH, node, f"{script.text} is the plugin's path on this machine only.")
        return None
    if not script.text.startswith(f"{ROOT}/"):
        relative = normalized(script.text)
        is_meant_to_run = start.must_exist and not start.has_fallback and start.reader != "cat"
        if start.in_project and is_meant_to_run and relative and tree.kind(plugin.path(relative)) == "file":
            message = f"{script.text} is looked for in the user's project, not in the plugin."
            checker.at_value(SCRIPT_PATH, node, message)
        return None
    name = posixpath.normpath(script.text.removeprefix(ROOT).lstrip("/"))
    path = plugin.path(name)
    if name.partition("/")[0] == "..":
        if start.must_exist:
            checker.at_value(if_missing, node, f"{name} is outside the plugin, so it is not installed.")
    elif tree.kind(path) == "file":
        checker.needed.add(path)
        return path
    elif start.must_exist and name != "." and not _may_resolve(plugin, name):
        other, fix = tree.in_other_case(path), ""
        if other and other != path:
            fix = f"Check the letter case: the file is {relative_path(plugin.path(''), other)}."
        checker.at_value(if_missing, node, f"The plugin has no file {name}.", fix)
    return None


def _may_resolve(plugin: Plugin, name: str) -> bool:
    """Whether a path that is not a file may still be found at run time."""
    # Node finds `server` as server.js or a folder, and packages are installed on the first run.
    kinds = {plugin.tree.kind(plugin.path(name + suffix)) for suffix in ("", ".js", ".ts")}
    return "file" in kinds or "folder" in kinds or not _INSTALLED_LATER.isdisjoint(name.split("/"))


def _check_runnable(checker: Checker, path: str, reader: str) -> None:
    """Report a missing executable bit, a BOM or CRLF line ends that stop a script from running.

    `reader` is the interpreter that is given the script, or "" if it is run directly.
    """
    if reader and reader not in SHELLS:
        return
    try:
        file = checker.tree.file(path)
        data = file.head(MAX_TEXT_BYTES)
    except OSError as error:
        checker.at_path(FILE_UNREADABLE, path, f"The file cannot be read ({error.strerror}).")
        return
    delivery = Delivery.of(checker.tree)
    if not reader and delivery.lacks_executable_bit(path, file.executable):
        where = " in git's index" if file.executable else ""
        message = f"The script is run directly, but has no executable bit{where}."
        checker.at_path(SCRIPT_NOT_EXECUTABLE, path, message, repair=Repair("executable-bit"))
    data = delivery.with_gits_line_ends(path, data)
    attributes = None if b"\0" in data else delivery.crlf_rule(path)
    fix = ""
    if attributes:
        data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        fix = f"{attributes} gives it CRLF in every clone. Add `{posixpath.basename(path)} eol=lf` there."
    first_line = data.removeprefix(encode(BOM)).partition(b"\n")[0]
    has_shebang = first_line.startswith(b"#!")
    if not reader and has_shebang and not data.startswith(b"#!"):
        message = "A byte order mark comes before the #!."
        checker.at_path(SCRIPT_BOM, path, message, repair=Repair("replace", 0, 1))
    repair = None if b"\0" in data or attributes else Repair("line-ends")
    if not reader and has_shebang and first_line.endswith(b"\r"):
        checker.at_path(SCRIPT_CRLF, path, "The #! line ends in a carriage return (CRLF).", fix, repair)
    elif b"\0" not in data and (reader or not has_shebang) and _CRLF_BLOCK.search(_without_comments(data)):
        checker.at_path(SCRIPT_CRLF, path, "A shell cannot read this script's blocks with CRLF.", fix, repair)


def _without_comments(script: bytes) -> bytes:
    return re.sub(rb"(?m)(?:^|(?<=\s))#[^\n]*", b"", script)


LAUNCHER_TARGET_MISSING = Rule(
    "launcher-target-missing",
    "warning",
    Group.HOOKS,
    finds="A script of a hook or server that starts a file which is not in the plugin, and does not build it.",
    effect="It fails for everyone who installs the plugin: Claude Code runs no build.",
    fix="Commit that file.",
)

_LONGEST_LAUNCHER = 4000
_OWN_PATH = r"(?:0|BASH_SOURCE(?:\[0\])?)"
_DIRNAME = rf"""\$\(dirname (?:-- )?"?\$\{{?{_OWN_PATH}\}}?"?\)"""
# The usual ways in which a script finds its own folder, or one above that.
_OWN_FOLDER = re.compile(
    rf"""\$\(\s*(?:CDPATH=\S* )?cd (?:-[-P] )*"?{_DIRNAME}(?P<up>[/.]*)"?[^()]*pwd[^()]*\)"""
    rf"|{_DIRNAME}|\$\{{{_OWN_PATH}%/\*\}}"
)
_RELATIVE_IMPORT = re.compile(
    r"""(?:import (?!type )(?:[^"']*from )?|(?:\w+ [^=]+= )?(?:await )?(?:require|import)\()"""
    r"""["'](\.\.?/[^"']+)["']\)?;?$"""
)
# A launcher with one of these may make its target, or do without it.
_PROVIDES = re.compile(
    r"\b(?:install|make|tsc|curl|wget|cp|ln|tar|unzip|existsSync)\b|\b(?:run|go|cargo|bun) build|npm ci|-[efrsxd] \"?\$"
)
_SUFFIXES_TRIED = ("", ".js", ".ts", ".json", ".mjs", ".cjs")


def _check_launcher(checker: Checker, plugin: Plugin, path: str) -> None:
    """Report what the script at `path` starts and the plugin lacks, and record what it has as needed."""
    if checker.tree.file(path).size > _LONGEST_LAUNCHER:
        return
    file = Document(checker.tree, path)
    folder = posixpath.dirname(relative_path(plugin.path(""), path))
    if path.endswith((".js", ".mjs", ".cjs", ".ts")):
        targets = _imported_by(file.text, folder)
    elif path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", file.text):
        targets = _started_by(file.text, folder)
    else:
        return
    if _PROVIDES.search(re.sub(r"(?m)^\s*(?:#|//).*", "", file.text)):
        return
    for name in filter(None, (normalized(posixpath.normpath(target)) for target in targets)):
        if "node_modules" in name or "venv" in name:
            continue
        names = [name + suffix for suffix in _SUFFIXES_TRIED]
        if path.endswith(".ts"):
            # TypeScript imports a.ts as a.js.
            names.append(re.sub(r"\.js$", ".ts", name))
        if found := next(filter(plugin.has, names), None):
            checker.needed.add(plugin.path(found))
        else:
            offset = max(0, file.text.rfind(posixpath.basename(name)))
            checker.in_text(LAUNCHER_TARGET_MISSING, file, offset, f"The plugin has no file {name}.")


def _started_by(shell: str, folder: str) -> Iterator[str]:
    """The paths in the plugin that a shell script in `folder` always starts."""
    shell = _OWN_FOLDER.sub(lambda found: f"{ROOT}/{folder}{found['up'] or ''}", shell)
    values: dict[str, str] = {}
    for command in read_script(shell).commands:
        for word in (*command.assignments, *command.words):
            word.text = with_values(word.text, values)
        for name, _, value in (word.text.partition("=") for word in command.assignments):
            values[name] = "$" if command.is_conditional else value
        for start in script_starts([command]):
            path, always_runs = start.script.text, start.must_exist and not start.has_fallback
            name = path.removeprefix(f"{ROOT}/")
            if always_runs and name != path and not re.search("[$*]", name):
                yield name.lstrip("/")


def _imported_by(code: str, folder: str) -> Iterator[str]:
    """The paths in the plugin that a module in `folder` imports at its top level."""
    for statement in syntax.parse_text(code, "typescript").children:
        if imported := _RELATIVE_IMPORT.match(code[statement.start_byte : statement.end_byte]):
            yield posixpath.join(folder, imported[1])
