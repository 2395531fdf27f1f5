"""The shell in a skill or command that its own `allowed-tools` lets Claude run without asking."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from defer_tools_cli.audit.code.base import Code, Use
from defer_tools_cli.audit.code.shell import ShellCode, commands_at
from defer_tools_cli.claude_code.permissions import allows_command
from defer_tools_cli.formats.shell import Command, read_script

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
        kept = list(re.sub(r"[^\n]", " ", markdown))
        for start, shell in self._pipelines:
            kept[start : start + len(shell)] = shell
        super().__init__("".join(kept))

    @cached_property
    def commands(self) -> list[Command]:
        return [command for start, shell in self._pipelines for command in commands_at(shell, start)]

    def use_at(self, offset: int) -> Use:
        start, shell = self._pipelines[
            bisect_right(self._pipelines, offset, key=lambda pipeline: pipeline[0]) - 1
        ]
        return ShellCode(shell).use_at(offset - start)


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
