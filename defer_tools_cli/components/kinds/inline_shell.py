"""Shell commands in a skill or command, which Claude Code runs before Claude sees the text."""

import posixpath
import re

from defer_tools_cli.components.kind import Component, Kind
from defer_tools_cli.components.kinds.command import Commands
from defer_tools_cli.components.kinds.skill import Skills
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.addresses import without_credentials
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shell import ROOT
from defer_tools_cli.system.paths import relative_path

INLINE_SHELL = re.compile(r"(?<!\S)!`([^`\n]+)`|^```![^\S\n]*\n(.*?)\n```", re.MULTILINE | re.DOTALL)


class InlineShell(Kind):
    name = "shell"
    runs_when = "when its skill or command is called"
    runs_on_load = False

    def components(self) -> list[Component]:
        found = []
        for prompts in (Skills.of(self.plugin), Commands.of(self.plugin)):
            for file in (file for file in prompts.documents if "!`" in file.text or "```!" in file.text):
                offsets: dict[str, int] = {}
                for match in INLINE_SHELL.finditer(file.text):
                    offsets.setdefault(match[1] or match[2].lstrip("\r\n"), match.start())
                name = f"in {prompts.name_of(file.path)}"
                found += [
                    Component(
                        self.name,
                        name,
                        file.path,
                        without_credentials(command),
                        node=Node(file, (offset,), command),
                    )
                    for command, offset in offsets.items()
                ]
        return found


def is_in_code_fence(shell: Node) -> bool:
    opening = ""
    for fence, rest in re.findall(r"(?m)^ *(`{3,}|~{3,})(.*)", shell.document.text[: int(shell.path[0])]):
        opening = "" if opening and fence.startswith(opening) and not rest.strip() else opening or fence
    return bool(opening)


def with_skill_folder(text: str, plugin: Plugin, shell: Component) -> str:
    """`text` with ${CLAUDE_SKILL_DIR} as the path, from the plugin root, of the folder that `shell` is in."""
    folder = relative_path(plugin.path(""), posixpath.dirname(shell.file))
    return text.replace("${CLAUDE_SKILL_DIR}", f"{ROOT}/{folder}")
