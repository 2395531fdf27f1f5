"""Gathering a plugin's files, with paths that lead into the plugin and no secret."""

import json
import posixpath
import re
from collections.abc import Callable, Collection
from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from defer_tools_cli.audit.inventory import settings_of
from defer_tools_cli.authoring.importing.project import Project, is_own, path_in_plugin
from defer_tools_cli.claude_code.script_starts import script_starts
from defer_tools_cli.components.kind import Component
from defer_tools_cli.deferral.entries import server_prefix
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.secrets import Secret, replaced, secrets_in_code, secrets_in_setting, tokens_in
from defer_tools_cli.formats.shell import ROOT, Command, literal_word, read_script
from defer_tools_cli.marketplace import locate
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import MAX_TEXT_BYTES, decode, encode
from defer_tools_cli.system.paths import normalized, relative_path

_PROJECT = r"""\$CLAUDE_PROJECT_DIR|\$\{CLAUDE_PROJECT_DIR(?::-[^}]*)?\}|\$\{?PWD\}?|\$\(git rev-parse --show-toplevel\)"""
_HOME = r"~|\$HOME|\$\{HOME\}"


class Gathering:
    """`servers` are the MCP servers that the plugin `name` takes, whose tools get its prefix."""

    def __init__(self, project: Project, name: str, servers: Collection[str]) -> None:
        self.project, self.name, self._servers = project, name, servers
        self.files: Files = {}
        # Each variable that stands for a secret, and where that was.
        self.variables: dict[str, str] = {}
        self.warnings: list[str] = []
        self._taken: set[str] = set()
        roots = "|".join(
            [
                _PROJECT,
                re.escape(project.root.as_posix()),
                *([_HOME] if project.root == locate.real(Path.home()) else []),
            ]
        )
        # A start, perhaps in quotes of its own, then a path from the project's root.
        self._path = re.compile(
            rf"""(?:"(?:{roots})"/|(?:{roots})/|(?<![\w./$}}~-])(?:\./)?)(?P<path>[\w.][\w.+-]*(?:/[\w.+@-]+)*(?<!\.))"""
        )

    def take(self, path: str) -> None:
        content = None if path in self._taken else self.project.file(path)
        if not content:
            return
        self._taken.add(path)
        data = b"".join(content.chunks()) if content.size <= MAX_TEXT_BYTES else b"\0"
        if b"\0" in data:
            self.files[path_in_plugin(path)] = content
            return
        text = decode(data)
        secrets = tokens_in(text) if path.endswith(".md") else secrets_in_code(text)
        if any(secret.what == "a private key" for secret in secrets):
            self.warnings.append(f"{path} holds a private key, and was left out.")
            return
        is_shell = path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text) is not None
        if is_shell:
            text = re.sub(r"(?m)^.+$", lambda line: self.command(line[0], path), text)
        else:
            text = self._without(text, secrets, path, Path(path).stem)
            if secrets:
                self.warnings.append(f"{path} had a secret. Make it read the variable that now stands there.")
            text = self._prompt(text, path) if path.endswith(".md") else text
        if not path.endswith(".md"):
            self._take_neighbours(path, text)
        if not is_shell and not path.endswith(".md") and ".claude" in text:
            self.warnings.append(f"{path} names .claude. Check that it works without the project's.")
        self.files[path_in_plugin(path)] = Blob(encode(self.with_tool_names(text)), content.executable)

    def command(self, text: str, place: str) -> str:
        """A shell command."""
        bare = self._path.sub(lambda found: found["path"], text)
        started = {normalized(start.script.text) for start in script_starts(read_script(bare).commands)}
        text = self._with_paths(text, lambda path: is_own(path) or path in started, in_shell=True)
        secrets = secrets_in_setting(text) or secrets_in_code(text)
        return self._without(text, secrets, place, "secret")

    def program(self, node: Node, place: str) -> dict[str, Any]:
        """A hook or a server: a command with arguments, or an address."""
        new = deepcopy(node.value)
        words = [
            self._path.sub(lambda found: found["path"], text)
            for text in (node.text("command"), *node["args"].strings())
        ]
        started = {
            normalized(start.script.text)
            for start in script_starts([Command(list(map(literal_word, words)))])
        }
        is_shell_form = node.get("type") == "command" and not node.has("args")
        for lead, setting in settings_of(Component("", "", "", node=node)):
            *keys, last = setting.path[len(node.path) :]
            if last == "headersHelper" or (last == "command" and is_shell_form):
                text = self.command(setting.value, place)
            else:
                text = self._with_paths(
                    setting.value, lambda path: is_own(path) or path in started, in_shell=False
                )
                # The argument before this one may be a secret itself, so only an option's name goes in a label.
                option = lead if re.fullmatch(r"--[a-z-]+ ?", lead) else "secret"
                label = (
                    str(last)
                    if keys == ["env"]
                    else f"{node.path[-1]} {option if keys == ['args'] else last}"
                )
                text = self._without(
                    text, secrets_in_setting(text, lead), place, label, is_exact=keys == ["env"]
                )
            reduce(getitem, keys, new)[last] = text
        result: dict[str, Any] = json.loads(self.with_tool_names(json.dumps(new)))
        return result

    def with_tool_names(self, text: str) -> str:
        for server in self._servers:
            old, new = (
                server_prefix(each).removesuffix("__") for each in (server, f"plugin:{self.name}:{server}")
            )
            text = re.sub(rf"\b{old}(?=__|(?![\w-]))", new, text)
        return text

    def _prompt(self, text: str, place: str) -> str:
        """Claude Code fills the plugin's root in here, in inline shell and in the frontmatter too."""
        text = re.sub(r"(?<=!`)[^`\n]+(?=`)", lambda shell: self.command(shell[0], place), text)
        return self._with_paths(text, is_own, in_shell=False)

    def _with_paths(self, text: str, is_wanted: Callable[[str], bool], in_shell: bool) -> str:
        def rewritten(found: re.Match[str]) -> str:
            path = normalized(found["path"]) or ""
            if not is_wanted(path) or not self.project.file(path):
                return found[0]
            self.take(path)
            is_quoted = text.count('"', 0, found.start()) % 2 == 1 and not found[0].startswith('"')
            root = f'"{ROOT}"' if in_shell and not is_quoted else ROOT
            return f"{root}/{path_in_plugin(path)}"

        return self._path.sub(rewritten, text)

    def _take_neighbours(self, path: str, text: str) -> None:
        """The files beside and below a script that it names, as in an import."""
        folder, words = posixpath.dirname(path), set(re.findall(r"[\w-]+", text))
        if not folder:
            beside = [
                name for name in self.project.tree.entries("") if Path(name).suffix == Path(path).suffix
            ]
        else:
            beside = [
                each
                for each in self.project.files_in(folder)
                if is_own(path) or Path(each).suffix in (Path(path).suffix, ".json")
            ]
        for other in beside:
            parts = Path(relative_path(folder, other)).with_suffix("").parts
            if not other.endswith(".md") and all(
                part in words or part in ("__init__", "index") for part in parts
            ):
                self.take(other)

    def _without(
        self, text: str, secrets: list[Secret], place: str, label: str, is_exact: bool = False
    ) -> str:
        for secret in sorted(secrets, reverse=True):
            assigned = re.search(r"(\w+)=[\"']?$", text[: secret.start])
            words = label if is_exact else f"{self.name} {assigned[1] if assigned else label}"
            if re.search(r"://[^\s/:@]*:$", text[: secret.start]):
                # It holds just the password, not the whole address.
                words = f"{words.removesuffix(' secret')} password"
            variable = re.sub(r"[^A-Z0-9]+", "_", words.upper()).strip("_")
            variable += f"_{len(self.variables)}" if variable in self.variables and not is_exact else ""
            self.variables[variable] = place
            # A shell fills nothing in between single quotes.
            is_quoted = text.count("'", 0, secret.start) % 2 == 1 and place.endswith((".sh", "settings.json"))
            text = replaced(text, [secret], f"'\"${{{variable}}}\"'" if is_quoted else f"${{{variable}}}")
        return text
