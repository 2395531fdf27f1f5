"""Short scripts that only start another file of the plugin, which is often a build's output."""

import posixpath
import re
from collections.abc import Iterator

from defer_tools_cli.claude_code.script_starts import script_starts
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import syntax
from defer_tools_cli.formats.document import Document
from defer_tools_cli.formats.shell import ROOT, read_script, with_values
from defer_tools_cli.system.paths import normalized, relative_path
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Group, Rule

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


def check_launcher(checker: Checker, plugin: Plugin, path: str) -> None:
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
    for command in read_script(shell).commands if "CLAUDE_PLUGIN_ROOT" in shell else ():
        for word in (*command.assignments, *command.words):
            word.text = with_values(word.text, values)
        for name, _, value in (word.text.partition("=") for word in command.assignments):
            values[name] = "$" if command.is_conditional else value
        for start in script_starts([command]):
            name = start.script.text.removeprefix(f"{ROOT}/")
            if (
                name != start.script.text
                and start.must_exist
                and not start.has_fallback
                and not re.search("[$*]", name)
            ):
                yield name.lstrip("/")


def _imported_by(code: str, folder: str) -> Iterator[str]:
    """The paths in the plugin that a module in `folder` imports at its top level."""
    for statement in syntax.parse_text(code, "typescript").children if "./" in code else ():
        if imported := _RELATIVE_IMPORT.match(code[statement.start_byte : statement.end_byte]):
            yield posixpath.join(folder, imported[1])
