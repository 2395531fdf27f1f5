"""All the code in a plugin, with where each piece stands."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from defer_tools_cli.audit.code.approved import ApprovedShell
from defer_tools_cli.audit.code.base import Code, Unreadable, Use
from defer_tools_cli.audit.code.program import ProgramCode
from defer_tools_cli.audit.code.shell import Lines, Recipes, ShellCode
from defer_tools_cli.audit.files import MAKEFILES, ShippedFile
from defer_tools_cli.claude_code.permissions import tool_of
from defer_tools_cli.components.kind import Component
from defer_tools_cli.formats.document import Document, Node
from defer_tools_cli.formats.frontmatter import Markdown, tool_rules
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Rule

_TEST_OR_SAMPLE = re.compile(
    r"(?:^|[/_.-])(?:tests?|spec|fixtures?|evals?|examples?|samples?)[/_.-]|\.bats$|^\.github/"
)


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
        reader = Lines if node.get("shell") == "powershell" else ShellCode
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


def source_of_file(file: ShippedFile, is_started: bool) -> Source:
    """A script or settings file. One that the plugin starts itself is no test, whatever its name."""
    is_sample = not is_started and _TEST_OR_SAMPLE.search(file.name)
    what = "The script" if file.is_script else "The file"
    return Source(_code_of(file), file.document, what, usual_use=Use.MENTION if is_sample else Use.UNKNOWN)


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
        return Code(text)
    if name.endswith(".py") or "python" in shebang or " uv run" in shebang:
        return ProgramCode(text, "python")
    if re.search(r"\.[cm]?[jt]sx?$", name) or re.search("node|bun|deno", shebang):
        return ProgramCode(text, "typescript" if name.endswith("ts") else "tsx")
    if name.endswith(MAKEFILES):
        return Recipes(text)
    # A shell runs a file that has no #! line itself.
    return (
        ShellCode(text) if file.is_shell or not (shebang or "." in name.rpartition("/")[2]) else Lines(text)
    )
