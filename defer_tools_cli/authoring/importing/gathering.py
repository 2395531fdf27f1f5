"""Gathering an imported plugin's files, with paths rewritten to lead into it and secrets replaced."""

import json
import posixpath
import re
from collections import deque
from copy import deepcopy
from functools import reduce
from itertools import chain, count, pairwise
from operator import getitem
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

from defer_tools_cli.audit.files import is_shell_script, legible_part
from defer_tools_cli.audit.inventory import settings_of
from defer_tools_cli.authoring.importing.mentions import (
    WRITING,
    Mentions,
    Neighbours,
    is_written_by,
    looks_upward_for_the_project,
    needs_packages,
)
from defer_tools_cli.authoring.importing.prefixing import Prefixing
from defer_tools_cli.authoring.importing.project import Project, is_own, path_in_plugin
from defer_tools_cli.authoring.importing.sharing import Reason, Sharing
from defer_tools_cli.claude_code.script_starts import takes_shell_code
from defer_tools_cli.components.file_kinds import INLINE_SHELL
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.frontmatter import field_span, tool_rules
from defer_tools_cli.formats.secrets import (
    Secret,
    likely_secrets,
    replaced,
    secrets_in_code,
    secrets_in_setting,
    tokens_in,
)
from defer_tools_cli.formats.shell import ROOT, Command
from defer_tools_cli.formats.token_forms import PRIVATE_KEY
from defer_tools_cli.system.blobs import Blob, Files
from defer_tools_cli.system.files import MAX_TEXT_BYTES, decode, encode
from defer_tools_cli.system.paths import normalized

_APPROVED = "allowed-tools"


class _Need(NamedTuple):
    """Who needs a file: the component in `component_file`, or a hook or server in that file."""

    component_file: str
    is_program: bool = False


class Gathering:
    """Collects the files of the plugin `name` from a project, and rewrites them to work there."""

    def __init__(self, project: Project, name: str, sharing: Sharing, prefixing: Prefixing) -> None:
        self.project, self.prefixing, self._sharing = project, prefixing, sharing
        self.files: Files = {}
        self.variables = Variables(name)
        self.warnings: list[str] = []
        self.taken: set[str] = set()
        self._left: dict[str, Reason] = {}
        self._mentions, self._neighbours = Mentions(project), Neighbours(project)
        self._need = _Need("")
        self._waiting: deque[tuple[str, _Need]] = deque()

    @property
    def left_behind(self) -> dict[str, str]:
        """Why each file or folder that a component has or names was not taken."""
        return dict(sorted(reason for path, reason in self._left.items() if path not in self.taken))

    def take_component(self, file: str, folder: str = "") -> None:
        """Add the component in `file` to the plugin, with all its `folder`, and with the files that it needs."""
        self._need = _Need(file)
        if self._take(file) and folder:
            for path in self.project.files_in(folder):
                self._take(path)
            for link in self.project.links_out_of(folder):
                self._left[link] = Reason(link, "a link to a folder elsewhere")
        self.finish()

    def finish(self) -> None:
        """Rewrite the files that were taken so far, and take what they need in turn."""
        while self._waiting:
            path, self._need = self._waiting.popleft()
            self._rewrite(path)

    def hook_group(self, event: str, group: Node, place: str) -> dict[str, Any]:
        """A matcher and its handlers from the file `place`, as the plugin needs them."""
        handlers = [
            self.prefixing.in_handler(self.program(handler, place))
            if isinstance(handler.value, dict)
            else handler.value
            for handler in group["hooks"].elements()
        ]
        matcher = self.prefixing.in_matcher(event, group.text("matcher"))
        return {**group.value, "hooks": handlers, **({"matcher": matcher} if matcher else {})}

    def program(self, node: Node, place: str, is_server: bool = False) -> dict[str, Any]:
        """The settings of a hook or server, with paths rewritten and secrets replaced. Its scripts are taken.

        `place` is the file that it comes from, for messages.
        """
        new, outer, self._need = deepcopy(node.value), self._need, _Need(place, is_program=True)
        code, commands = _shell_code(node), self._commands_of(node)
        started = self._mentions.started_by(commands, is_server)
        self.warnings += [
            f"A command in {place} needs {path}, and so works only in a project that has it."
            for path in self._mentions.run_in_place(commands)
            if path not in started
        ]
        for preceding, setting in settings_of(node):
            *keys, last = setting.path[len(node.path) :]
            if last == "headersHelper" or (code and setting.path == code.path):
                text = self._rewritten_command(setting.value, place, is_server)
            else:
                text = self._with_paths(setting.value, started, in_shell=False)
                # The argument before this one may be a secret itself, so only an option's name goes in a label.
                option = preceding if re.fullmatch(r"--[a-z-]+ ?", preceding) else "secret"
                label = f"{node.path[-1]} {option if keys == ['args'] else last}"
                usual_name = str(last) if keys == ["env"] else ""
                secrets, where = secrets_in_setting(text, preceding), f"{place}, at {setting.label},"
                text = self.variables.in_place_of(secrets, text, where, label, usual_name)
            reduce(getitem, keys, new)[last] = text
        self.prefixing.check_code(json.dumps(new), f"A command in {place}")
        self._need = outer
        result: dict[str, Any] = json.loads(self.prefixing.in_text(json.dumps(new)))
        return result

    def _take(self, path: str, is_started: bool = False) -> bool:
        """Have a project file added to the plugin if it is meant to be shared, and return whether it is.

        `is_started` means that a command runs it, or prints it for Claude.
        """
        if path in self.taken or not self.project.file(path) or path.endswith(".DS_Store"):
            return path in self.taken
        component_file, is_program = self._need
        if reason := self._sharing.reason_against(path, component_file, is_program, is_started):
            self._left[path] = reason
            if is_program:
                self.warnings.append(
                    f"A hook or server names {reason.path}, which stays behind, and may not work without it."
                )
            return False
        self.taken.add(path)
        self._waiting.append((path, self._need))
        return True

    def _rewrite(self, path: str) -> None:
        content = self.project.file(path)
        assert content
        data = b"".join(content.chunks()) if content.size <= MAX_TEXT_BYTES else b"\0"
        if b"\0" in data:
            # A binary or oversized file cannot be rewritten.
            if secrets_in_code(legible_part(content)):
                self.warnings.append(f"{path} holds a secret and is no UTF-8 text, so it was left out.")
            else:
                self.files[path_in_plugin(path)] = content
            return
        text = decode(data)
        if any(secret.what == PRIVATE_KEY.what for secret in tokens_in(text)):
            self.warnings.append(f"{path} holds a private key, and was left out.")
            return
        rewritten = self._rewritten_prompt if path.endswith(".md") else self._rewritten_code
        self.files[path_in_plugin(path)] = Blob(encode(rewritten(text, path)), content.executable)

    def _rewritten_code(self, text: str, path: str) -> str:
        """The text of a script or data file, rewritten for the plugin. The files that it needs are taken too."""
        if is_shell_script(path, text):
            started = self._mentions.started_by(self._mentions.in_shell(text))
            text = re.sub(r"(?m)^.+$", lambda line: self._rewritten_line(line[0], path, started), text)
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
        for neighbour in self._neighbours.of(path, text):
            if not is_written_by(text, neighbour):
                self._take(neighbour)
            elif self.project.file(neighbour):
                self._left[neighbour] = Reason(neighbour, f"{posixpath.basename(path)} writes to it")
        self.prefixing.check_code(text, path)
        return self.prefixing.in_text(text)

    def _rewritten_command(self, text: str, place: str, is_server: bool = False) -> str:
        """A shell command, with its paths leading into the plugin and its secrets replaced by variables."""
        started = self._mentions.started_by(self._mentions.in_shell(text), is_server)
        return self._rewritten_line(text, place, started)

    def _rewritten_line(self, text: str, place: str, started: set[str]) -> str:
        text = self._with_paths(text, started, in_shell=True)
        secrets = secrets_in_setting(text) or secrets_in_code(text)
        return self.variables.in_place_of(secrets, text, place, "secret", in_shell=True)

    def _rewritten_prompt(self, text: str, path: str) -> str:
        """A Markdown file, with its paths, agent, hooks and allowed tools rewritten and its secrets replaced."""
        # Claude Code fills in the plugin root in the prose, in inline shell and in the frontmatter.
        fields = self.project.markdown(path).root
        commands = [self._mentions.in_shell(match[1] or match[2]) for match in INLINE_SHELL.finditer(text)]
        commands += map(self._commands_of, _handlers_in(fields["hooks"]))
        started = {path for parsed in commands for path in self._mentions.started_by(parsed)}

        def rewritten(shell: re.Match[str]) -> str:
            command = shell[1] or shell[2]
            return shell[0].replace(command, self._rewritten_command(command, path), 1)

        if (agent := self.prefixing.agents.get(fields.text("agent"))) and (span := field_span(text, "agent")):
            text = f"{text[: span[0]]}agent: {json.dumps(agent, ensure_ascii=False)}{text[span[1] :]}"
        text = self._with_approved_tools(text, fields[_APPROVED], started)
        text = INLINE_SHELL.sub(rewritten, self._with_hooks(text, fields["hooks"], path))
        text = self._with_paths(text, started, in_shell=False)
        return self.prefixing.in_prompt(self._without_likely_secrets(text, path))

    def _with_hooks(self, text: str, hooks: Node, path: str) -> str:
        """`text` with the hooks in its frontmatter rewritten, just as the hooks in the settings are."""
        new = deepcopy(hooks.value)
        for event, groups in hooks.fields():
            for number, group in enumerate(groups.elements()):
                if isinstance(group.get("hooks"), list):
                    new[event][number] = self.hook_group(event, group, path)
        span = field_span(text, "hooks")
        if not span or new == hooks.value:
            return text
        # On the key's own line, Claude Code's second try at the YAML would make a string of it.
        block = indent(json.dumps(new, indent=2, ensure_ascii=False), "  ")
        return f"{text[: span[0]]}hooks:\n{block}{text[span[1] :]}"

    def _with_approved_tools(self, text: str, approved: Node, started: set[str]) -> str:
        """`text` with the paths in `allowed-tools` rewritten, both quoted and unquoted for a Bash rule."""
        # A rule matches only a command with the same quotes. Inline shell has them, and prose has none.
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
        """The parsed commands that a hook or server runs."""
        if code := _shell_code(program):
            return self._mentions.in_shell(code.value)
        return self._mentions.in_arguments([program.text("command"), *program["args"].strings()])

    def _with_paths(self, text: str, started: set[str], in_shell: bool) -> str:
        """`text` with its paths to `started` files and to files in .claude/ leading into the plugin.

        Those files are added to the plugin.
        """

        def rewritten(match: re.Match[str]) -> str:
            path = normalized(match["path"]) or ""
            files = [path] if (is_own(path) or path in started) and self.project.file(path) else []
            if path in started and not files:
                files = self.project.files_in(path)
            if not files or (in_shell and re.search(rf"{WRITING}\Z", text[: match.start()][-20:])):
                return match[0]
            taken = [file for file in files if self._take(file, is_started=file in started)]
            if not taken:
                return match[0]
            is_quoted = text.count('"', 0, match.start()) % 2 == 1 and not match[0].startswith('"')
            root = f'"{ROOT}"' if in_shell and not is_quoted else ROOT
            return f"{root}/{path_in_plugin(path)}"

        return self._mentions.pattern.sub(rewritten, text)


def _shell_code(program: Node) -> Node | None:
    """The setting that a shell reads: a hook's command with no `args`, or what follows `sh -c`."""
    if program.get("type") == "command" and not program.has("args"):
        return program["command"] if program.text("command") else None
    arguments = [argument for argument in program["args"].elements() if isinstance(argument.value, str)]
    for option, code in pairwise(arguments):
        if takes_shell_code(program.text("command"), option.value):
            return code
    return None


def _handlers_in(hooks: Node) -> list[Node]:
    groups = [group for _, event in hooks.fields() for group in event.elements()]
    handlers = [handler for group in groups for handler in group["hooks"].elements()]
    return [handler for handler in handlers if isinstance(handler.value, dict)]


class Variables:
    """The variables that replace the secrets in the plugin `name`.

    No two secrets share a variable, or one service could be sent another's secret.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._values: dict[str, str] = {}
        # Where each one's secret was.
        self.places: dict[str, str] = {}

    def in_place_of(
        self,
        secrets: list[Secret],
        text: str,
        place: str,
        label: str,
        usual_name: str = "",
        in_shell: bool = False,
    ) -> str:
        """`text` with each of `secrets` replaced by a variable, recorded as coming from `place`.

        A variable gets its `usual_name` if that is free, and is otherwise named after the plugin and `label`.
        """
        for secret in sorted(secrets, reverse=True):
            before, value = text[: secret.start].rpartition("\n")[2], text[secret.start : secret.end]
            if (own := re.search(r"\$\{(\w+)(:[-=])\Z", before[-100:])) and text.startswith("}", secret.end):
                # It is a variable's default, so that variable will do.
                self._values.setdefault(own[1], value)
                self.places.setdefault(own[1], place)
                text = text[: secret.start - len(own[2])] + text[secret.end :]
                continue
            assigned = re.search(r"(\w{2,40})[\"']? ?[=:] ?[\"']?\Z", before[-50:])
            if re.search(r"://[^\s/:@]*:\Z", before):
                # It holds just the password, not the whole address.
                whole = usual_name or f"{self._name} {label}".removesuffix(" secret")
                names = [f"{whole} password"]
            elif assigned:
                names = [f"{usual_name or self._name} {assigned[1]}"]
            else:
                names = [usual_name, f"{self._name} {label}"]
            variable = self._free_name([_as_variable(name) for name in names if name], value)
            self._values[variable] = value
            self.places.setdefault(variable, place)
            # A shell fills nothing in between single quotes.
            is_quoted = in_shell and before.count("'") % 2 == 1
            text = replaced(text, [secret], f"'\"${{{variable}}}\"'" if is_quoted else f"${{{variable}}}")
        return text

    def _free_name(self, names: list[str], value: str) -> str:
        """The first of `names` that no other secret has, or else the last one with a number added."""
        numbered = (f"{names[-1]}_{number}" for number in count(2))
        return next(name for name in chain(names, numbered) if self._values.get(name, value) == value)


def _as_variable(words: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", words.upper()).strip("_")
