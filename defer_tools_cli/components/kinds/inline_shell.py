"""Shell commands in a skill or command, which Claude Code runs before Claude sees the text."""

import re

from defer_tools_cli.components.kind import Component, Kind
from defer_tools_cli.components.kinds.command import Commands
from defer_tools_cli.components.kinds.skill import Skills
from defer_tools_cli.formats.addresses import without_credentials

_INLINE_SHELL = re.compile(r"(?<!\S)!`([^`\n]+)`|^```!\s*\n(.*?)\n```", re.MULTILINE | re.DOTALL)


class InlineShell(Kind):
    name = "shell"
    runs_on_load = False

    def components(self) -> list[Component]:
        return [
            Component(self.name, f"in {prompts.name_of(file.path)}", file.path, without_credentials(command))
            for prompts in (Skills.of(self.plugin), Commands.of(self.plugin))
            for file in prompts.documents
            for command in dict.fromkeys(line or block for line, block in _INLINE_SHELL.findall(file.text))
        ]
