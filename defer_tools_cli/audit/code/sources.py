"""All the code in a plugin, pre-approved shell included, with where each piece stands."""

import re
import shlex
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from defer_tools_cli.audit.code.base import Code, Settings, Unreadable, Use
from defer_tools_cli.audit.code.program import ProgramCode
from defer_tools_cli.audit.code.shell import CONNECTING_PROGRAMS, OtherScript, Recipes, ShellCode, commands_at
from defer_tools_cli.audit.files import MAKEFILES, ShippedFile
from defer_tools_cli.claude_code.permissions import allows_command, tool_of
from defer_tools_cli.components.kind import Component
from defer_tools_cli.formats.document import Document, Node
from defer_tools_cli.formats.frontmatter import Markdown, tool_rules
from defer_tools_cli.formats.shell import Command, read_script
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Rule

_TEST_OR_SAMPLE = re.compile(
    r"(?:^|[/_.-])(?:tests?|spec|fixtures?|evals?|examples?|samples?)[/_.-]|\.bats$|^\.github/"
    r"|(?:^|/)(?:__tests__/|__mocks__/|testdata/|conftest\.py)|(?:^|/)(?:references?|docs)/.*\.(?:json|ya?ml)$"
    r"|pre-commit-config\.yaml$"
)
_FEWEST_LINKS_OF_A_LIST = 3
# Programs find their settings by convention, so no code of the plugin need name them.
_SETTINGS_NAME = re.compile(r"(?i)conf|setting|env|mcp|lsp|hook|compose|server|rc\.|\.(?:toml|ini|cfg)$")


class Source(NamedTuple):
    """A piece of code, and the file that has it.

    `what` names it in a message. A setting's findings are reported at its `node`, and a file's at their
    offsets. `usual_use` is that of an address whose code does not tell.
    """

    code: Code
    document: Document
    what: str
    node: Node | None = None
    usual_use: Use = Use.UNKNOWN

    @property
    def is_sample(self) -> bool:
        """Whether it is a test or an example, which nothing in the plugin starts."""
        return self.usual_use == Use.MENTION

    def line_at(self, offset: int) -> int:
        start = self.document.locate(self.node.path).start if self.node else offset
        return self.document.lines.position(start)[0]

    def report(self, checker: Checker, rule: Rule, offset: int, message: str) -> None:
        """Report a finding at `offset` in the code."""
        if self.node:
            checker.at_value(rule, self.node, message)
        else:
            checker.in_text(rule, self.document, offset, message)


def sources_of_component(component: Component) -> Iterator[Source]:
    """The command of a hook, server or other running component, and its other settings."""
    node, what = component.node, f"The {component.kind} {component.name}"
    if not node:
        return

    def source(code: Code, place: Node) -> Source:
        return Source(code, node.document, what, node=place, usual_use=Use.CONNECTION)

    if isinstance(node.value, str):
        yield source(ShellCode(node.value), node)
    if command := node.text("command"):
        arguments = node["args"].strings()
        reader = OtherScript if node.get("shell") == "powershell" else ShellCode
        yield source(reader(shlex.join([command, *arguments]) if arguments else command), node["command"])
    if node.text("headersHelper"):
        yield source(ShellCode(node.text("headersHelper")), node["headersHelper"])
    if node.text("url"):
        yield source(Code(node.text("url")), node["url"])
    for _, group in node.fields():
        for name, setting in group.fields():
            if isinstance(setting.value, str):
                yield source(Code(f"{name}={setting.value}"), setting)


def source_of_default(default: Node) -> Source:
    """An option's default, read as the variable that it sets."""
    code = Code(f"{str(default.path[-2]).upper()}={default.value}")
    return Source(code, default.document, "The default", node=default, usual_use=Use.CONNECTION)


def source_of_file(file: ShippedFile, is_started: bool, code: str) -> Source:
    """A script or settings file. One that the plugin starts itself is no test, whatever its name."""
    is_sample = not is_started and (_TEST_OR_SAMPLE.search(file.name) or _is_unread_data(file, code))
    what = "The script" if file.is_script else "The file"
    return Source(_code_of(file), file.document, what, usual_use=Use.MENTION if is_sample else Use.UNKNOWN)


def _is_unread_data(file: ShippedFile, code: str) -> bool:
    """Whether `file` is data with several links, which `code` names neither itself nor by a pattern."""
    stem, _, suffix = file.name.rpartition("/")[2].rpartition(".")
    if file.is_script or file.is_unreadable_code or _SETTINGS_NAME.search(file.name):
        return False
    is_list = file.document.text.count("://") >= _FEWEST_LINKS_OF_A_LIST
    return is_list and not any(name in code for name in (f"{stem}.{suffix}", f"*.{suffix}", f"}}.{suffix}"))


def files_reached(command: str, scripts: list[ShippedFile]) -> list[ShippedFile]:
    """The `scripts` that `command` names, and those that they name or import in turn."""
    reached: dict[str, ShippedFile] = {}
    pending = [command]
    while pending:
        text = re.sub(r"(?m)^\s*(?:#|//|\*).*", "", pending.pop())
        names = set(re.findall(r"[\w.-]+", text))
        if re.search(r"make (?:-C|--directory)|&& make\b", text):
            names.update(MAKEFILES)
        modules = set(
            re.findall(r"[\w-]+", " ".join(re.findall(r"(?:\bimport|\bfrom|require| -m)\b.*", text)))
        )
        for file in scripts:
            name = file.name.rpartition("/")[2]
            stem, _, suffix = name.rpartition(".")
            is_imported = stem in modules and suffix != "sh"
            if file.name not in reached and (name in names or is_imported):
                reached[file.name] = file
                pending.append(file.document.text)
    return list(reached.values())


def approved_shell_in(prompt: Markdown) -> Source | None:
    """The shell that a skill or command both shows and pre-approves, if there is any."""
    rules = [rule for rule in tool_rules(prompt.root["allowed-tools"]) if tool_of(rule) == "Bash"]
    code = ApprovedShell(prompt.text, rules) if rules else None
    return Source(code, prompt, "This pre-approved command") if code and code.commands else None


def _code_of(file: ShippedFile) -> Code:
    name, text = file.name, file.document.text
    shebang = text[:200].partition("\n")[0] if text.startswith("#!") else ""
    if file.is_unreadable_code:
        return Unreadable(text)
    if not file.is_script:
        return Settings(text)
    if name.endswith(".py") or "python" in shebang or " uv run" in shebang:
        return ProgramCode(text, "python")
    if re.search(r"\.[cm]?[jt]sx?$", name) or re.search("node|bun|deno", shebang):
        return ProgramCode(text, "typescript" if name.endswith("ts") else "tsx")
    if name.endswith(MAKEFILES):
        return Recipes(text)
    # A shell runs a file that has no #! line itself.
    is_bare = not shebang and "." not in name.rpartition("/")[2]
    return ShellCode(text) if file.is_shell or is_bare else OtherScript(text)


_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})([^\n`]*)\n(.*?)^[ \t]*\1", re.MULTILINE | re.DOTALL)
_SHELL_LANGUAGES = ("", "sh", "bash", "zsh", "shell", "console")
_ORDER = re.compile(
    r"(?<!not )(?<!never )(?<!n't )\b(?:run|execute)\b[^.`\n]{0,60}(?<!!)`([^`\n]+)`", re.IGNORECASE
)


class ApprovedShell(Code):
    """A Markdown file with all but its pre-approved pipelines blanked out.

    Each is parsed by itself, and need not parse: an example may be unfinished.
    """

    def __init__(self, markdown: str, rules: list[str]) -> None:
        pipelines = {
            offset + start: shell[start:end]
            for offset, shell in _snippets(markdown)
            for start, end in _approved_spans(shell, rules)
        }
        self._pipelines = sorted(pipelines.items())
        self._labelled = [range(*fence.span()) for fence in _FENCE.finditer(markdown) if fence[2].strip()]
        kept = list(re.sub(r"[^\n]", " ", markdown))
        for start, shell in self._pipelines:
            kept[start : start + len(shell)] = shell
        super().__init__("".join(kept))

    @cached_property
    def commands(self) -> list[Command]:
        return [command for start, shell in self._pipelines for command in commands_at(shell, start)]

    @property
    def started(self) -> list[Command]:
        return [
            command
            for command in self.commands
            if self._is_labelled(command.start)
            or any(word.text in CONNECTING_PROGRAMS for word in command.words[:1])
        ]

    def _is_labelled(self, offset: int) -> bool:
        """Whether `offset` is in a fence that is marked as shell. Any other may well hold sample output."""
        return any(offset in fence for fence in self._labelled)

    def use_at(self, offset: int) -> Use:
        following = bisect_right(self._pipelines, offset, key=lambda pipeline: pipeline[0])
        start, shell = self._pipelines[following - 1]
        use = ShellCode(shell).use_at(offset - start)
        # Unlike a line of output, a command starts with an assignment, a path or a program's name.
        is_typed = re.match(r"""\w+=|["$./~]""", shell) or (
            self._is_labelled(start) and re.match(r"[a-z][\w./-]*\s", shell)
        )
        return Use.MENTION if use == Use.UNKNOWN and not is_typed else use


def _snippets(markdown: str) -> Iterator[tuple[int, str]]:
    """The offset and text of each piece of shell: a code fence, or inline code that Claude is told to run."""
    for fence in _FENCE.finditer(markdown):
        if "".join(fence[2].split()[:1]).lower() in _SHELL_LANGUAGES:
            yield fence.start(3), _as_typed(fence[3])
    yield from ((order.start(1), _as_typed(order[1])) for order in _ORDER.finditer(markdown))


def _as_typed(example: str) -> str:
    """An example without its prompts, and with each <placeholder> as a variable of the same length."""
    example = re.sub(r"(?m)^([ \t]*)\$ ", r"\1  ", example)
    return re.sub(r"<[A-Za-z][\w .:/|-]*>", lambda hole: "$".ljust(len(hole[0]), "X"), example)


def _approved_spans(shell: str, rules: list[str]) -> Iterator[tuple[int, int]]:
    """The start and end of each pipeline whose commands are all pre-approved."""
    pipelines: list[list[Command]] = []
    for command in read_script(shell).commands:
        if command.piped_from:
            pipelines[-1].append(command)
        else:
            pipelines.append([command])
    for pipeline in pipelines:
        if all(allows_command(rules, command.as_written(shell)) for command in pipeline):
            yield pipeline[0].start, max(command.end for command in pipeline)
