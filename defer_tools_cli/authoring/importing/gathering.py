"""Gathering a plugin's files, with paths that lead into the plugin and no secret."""

import json
import re
from collections.abc import Collection, Mapping
from copy import deepcopy
from functools import reduce
from itertools import pairwise
from operator import getitem
from pathlib import Path
from textwrap import indent
from typing import Any

from defer_tools_cli.audit.files import is_shell_script, legible_part
from defer_tools_cli.audit.inventory import settings_of
from defer_tools_cli.authoring.importing.mentions import WRITING, Mentions
from defer_tools_cli.authoring.importing.neighbours import (
    looks_upward_for_the_project,
    needs_packages,
    neighbours_of,
)
from defer_tools_cli.authoring.importing.project import Project, is_own, path_in_plugin
from defer_tools_cli.authoring.importing.variables import Variables
from defer_tools_cli.claude_code.script_starts import takes_shell_code
from defer_tools_cli.components.kinds.inline_shell import INLINE_SHELL
from defer_tools_cli.deferral.entries import server_prefix
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.frontmatter import field_span, tool_rules
from defer_tools_cli.formats.secrets import likely_secrets, secrets_in_code, secrets_in_setting, tokens_in
from defer_tools_cli.formats.shell import ROOT, Command
from defer_tools_cli.system.blobs import Blob, Content, Files
from defer_tools_cli.system.files import MAX_TEXT_BYTES, decode, encode
from defer_tools_cli.system.paths import normalized

_APPROVED = "allowed-tools"


class Gathering:
    """`servers` are the MCP servers that the plugin `name` takes, whose tools get its prefix.

    `agents` maps the name of each agent that it takes to its name in the plugin.
    """

    def __init__(
        self, project: Project, name: str, servers: Collection[str], agents: Mapping[str, str]
    ) -> None:
        self.project, self.name, self._servers, self.agents = project, name, servers, agents
        self.files: Files = {}
        self.variables = Variables(name)
        self.warnings: list[str] = []
        self._taken: set[str] = set()
        self._mentions = Mentions(project)

    def take(self, path: str) -> None:
        content = None if path in self._taken else self.project.file(path)
        if not content:
            return
        self._taken.add(path)
        data = b"".join(content.chunks()) if content.size <= MAX_TEXT_BYTES else b"\0"
        if b"\0" in data:
            self._take_as_it_is(path, content)
            return
        text = decode(data)
        if any(secret.what == "a private key" for secret in tokens_in(text)):
            self.warnings.append(f"{path} holds a private key, and was left out.")
            return
        text = self._prompt(text, path) if path.endswith(".md") else self._code(text, path)
        self.files[path_in_plugin(path)] = Blob(encode(self.with_tool_names(text)), content.executable)

    def program(self, node: Node, place: str, is_server: bool = False) -> dict[str, Any]:
        """A hook or a server: a command with arguments, or an address."""
        new = deepcopy(node.value)
        code, commands = _shell_code(node), self._commands_of(node)
        started = self._mentions.started_by(commands, is_server)
        self.warnings += [
            f"A command in {place} needs {path}, and so works only in a project that has it."
            for path in self._mentions.run_in_place(commands)
            if path not in started
        ]
        for lead, setting in settings_of(node):
            *keys, last = setting.path[len(node.path) :]
            if last == "headersHelper" or (code and setting.path == code.path):
                text = self._command(setting.value, place, is_server)
            else:
                text = self._with_paths(setting.value, started, in_shell=False)
                # The argument before this one may be a secret itself, so only an option's name goes in a label.
                option = lead if re.fullmatch(r"--[a-z-]+ ?", lead) else "secret"
                label = f"{node.path[-1]} {option if keys == ['args'] else last}"
                usual_name = str(last) if keys == ["env"] else ""
                text = self.variables.in_place_of(
                    secrets_in_setting(text, lead), text, f"{place}, at {setting.label},", label, usual_name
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

    def _take_as_it_is(self, path: str, content: Content) -> None:
        if secrets_in_code(legible_part(content)):
            self.warnings.append(f"{path} holds a secret and is no UTF-8 text, so it was left out.")
        else:
            self.files[path_in_plugin(path)] = content

    def _code(self, text: str, path: str) -> str:
        """A script, or its data."""
        if is_shell_script(path, text):
            text = re.sub(r"(?m)^.+$", lambda line: self._command(line[0], path), text)
        else:
            text = self._without_likely_secrets(text, path)
            if ".claude" in text:
                self.warnings.append(f"{path} names .claude. Check that it works without the project's.")
        if looks_upward_for_the_project(path, text):
            self.warnings.append(
                f"If {path} looks for the project above itself, make it use $CLAUDE_PROJECT_DIR."
            )
        if needs_packages(self.project, path):
            self.warnings.append(
                f"{path} has dependencies, which are not installed with the plugin from there."
            )
        for neighbour in neighbours_of(self.project, path, text):
            self.take(neighbour)
        return text

    def _command(self, text: str, place: str, is_server: bool = False) -> str:
        """A shell command."""
        started = self._mentions.started_by(self._mentions.in_shell(text), is_server)
        text = self._with_paths(text, started, in_shell=True)
        secrets = secrets_in_setting(text) or secrets_in_code(text)
        return self.variables.in_place_of(secrets, text, place, "secret", in_shell=True)

    def _prompt(self, text: str, path: str) -> str:
        """Claude Code fills the plugin's root in here, in inline shell and in the frontmatter too."""
        fields = self.project.markdown(path).root
        commands = [self._mentions.in_shell(found[1] or found[2]) for found in INLINE_SHELL.finditer(text)]
        commands += map(self._commands_of, _handlers_in(fields["hooks"]))
        started = {path for each in commands for path in self._mentions.started_by(each)}

        def rewritten(shell: re.Match[str]) -> str:
            command = shell[1] or shell[2]
            return shell[0].replace(command, self._command(command, path), 1)

        if (agent := self.agents.get(fields.text("agent"))) and (span := field_span(text, "agent")):
            text = f"{text[: span[0]]}agent: {json.dumps(agent, ensure_ascii=False)}{text[span[1] :]}"
        text = self._with_approved_tools(text, fields[_APPROVED], started)
        text = INLINE_SHELL.sub(rewritten, self._with_hooks(text, fields["hooks"], path))
        return self._without_likely_secrets(self._with_paths(text, started, in_shell=False), path)

    def _with_hooks(self, text: str, hooks: Node, path: str) -> str:
        """Those of the frontmatter are rewritten as those of the settings are."""
        new = deepcopy(hooks.value)
        for handler in _handlers_in(hooks):
            *keys, last = handler.path[len(hooks.path) :]
            reduce(getitem, keys, new)[last] = self.program(handler, path)
        span = field_span(text, "hooks")
        if not span or new == hooks.value:
            return text
        # On the key's own line, Claude Code's second try at the YAML would make a string of it.
        block = indent(json.dumps(new, indent=2, ensure_ascii=False), "  ")
        return f"{text[: span[0]]}hooks:\n{block}{text[span[1] :]}"

    def _with_approved_tools(self, text: str, approved: Node, started: set[str]) -> str:
        """A rule fits only a command with the same quotes. Inline shell has them, and prose has none."""
        rules = tool_rules(approved)
        forms = [
            self._with_paths(rule, started, in_shell)
            for rule in rules
            for in_shell in (False, rule.startswith("Bash("))
        ]
        span = field_span(text, _APPROVED)
        if not span or set(forms) == set(rules):
            return text
        listed = json.dumps(list(dict.fromkeys(forms)), ensure_ascii=False)
        return f"{text[: span[0]]}{_APPROVED}: {listed}{text[span[1] :]}"

    def _without_likely_secrets(self, text: str, path: str) -> str:
        if secrets := likely_secrets(text):
            self.warnings.append(f"{path} had a secret. Make it read the variable that now stands there.")
        return self.variables.in_place_of(secrets, text, path, Path(path).stem)

    def _commands_of(self, program: Node) -> list[Command]:
        if code := _shell_code(program):
            return self._mentions.in_shell(code.value)
        return self._mentions.in_arguments([program.text("command"), *program["args"].strings()])

    def _with_paths(self, text: str, started: set[str], in_shell: bool) -> str:
        """Takes what is `started`, and any file of Claude Code's folder."""

        def rewritten(found: re.Match[str]) -> str:
            path = normalized(found["path"]) or ""
            files = [path] if (is_own(path) or path in started) and self.project.file(path) else []
            if path in started and not files:
                files = self.project.files_in(path)
            if not files or (in_shell and re.search(rf"{WRITING}\Z", text[: found.start()][-20:])):
                return found[0]
            for each in files:
                self.take(each)
            is_quoted = text.count('"', 0, found.start()) % 2 == 1 and not found[0].startswith('"')
            root = f'"{ROOT}"' if in_shell and not is_quoted else ROOT
            return f"{root}/{path_in_plugin(path)}"

        return self._mentions.pattern.sub(rewritten, text)


def _shell_code(program: Node) -> Node | None:
    """The setting that a shell reads: a hook's command with no `args`, or what follows `sh -c`."""
    if program.get("type") == "command" and not program.has("args"):
        return program["command"] if program.text("command") else None
    arguments = [each for each in program["args"].elements() if isinstance(each.value, str)]
    return next(
        (
            code
            for option, code in pairwise(arguments)
            if takes_shell_code(program.text("command"), option.value)
        ),
        None,
    )


def _handlers_in(hooks: Node) -> list[Node]:
    groups = [group for _, event in hooks.fields() for group in event.elements()]
    return [each for group in groups for each in group["hooks"].elements() if isinstance(each.value, dict)]
