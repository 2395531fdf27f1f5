"""What a plugin's code needs from the machine: checking what is declared, and recognising what is not."""

import json
import os
import re
from collections.abc import Iterator

from defer_tools_cli.claude_code.scratch import steers_claude
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import CONFIG, TrialSettings
from defer_tools_cli.system.host import HOST

# Programs that run other people's code. Any other name that is not found may be a typo.
_RUNNERS = {
    "uv",
    "uvx",
    "pipx",
    "docker",
    "podman",
    "node",
    "npm",
    "npx",
    "pnpm",
    "pnpx",
    "yarn",
    "bun",
    "bunx",
}
_RUNNERS |= {"deno", "go", "cargo", "dotnet", "dnx", "java", "jbang", "php", "ruby", "pwsh", "python3"}
_MISSING_PROGRAM = re.compile(
    r"""(?:^|[ :])([\w.+-]+): (?:command )?not found|command not found: ([\w.+-]+)|not found in \$PATH: "([\w.+-]+)"|"""
    r"""spawn '?([\w.+-]+)'? ENOENT|env: \W?([\w.+-]+)\W?: No such file|\b([a-z][\w-]+) is (?:required|not installed)""",
    re.MULTILINE,
)
_NAME = r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+"
_MISSING_VARIABLE = re.compile(
    rf"KeyError: '({_NAME})'|\b({_NAME})\b[^\n.]{{0,40}}?(?i:not set|unset|unbound|required|must be|missing|is empty|not defined)"
    rf"|(?i:missing|set|requires)\b[^\n.]{{0,40}}?\b({_NAME})\b"
)
_NO_NETWORK = re.compile(
    r"ENOTFOUND|EAI_AGAIN|ENETUNREACH|getaddrinfo|[Cc]ould not resolve (?:host|proxy)|[Nn]etwork is unreachable"
    r"|failure in name resolution|Name or service not known|dns error|no such host"
)


def first_lacking(settings: TrialSettings) -> str | None:
    """A sentence on the first declared need that this machine does not meet, or None if it meets all."""
    for need in settings.needs:
        name = need.strip("${}")
        if need.startswith("$") and steers_claude(name):
            return f"It needs the variable {name}, which dtm never passes on: it could redirect Claude Code."
        if need.startswith("$") and not os.environ.get(name):
            return f"It needs the variable {name}, which is not set."
        if not need.startswith("$") and not HOST.find_program(need):
            return f"It needs the program {need}, which is not on PATH."
    return None


def variables_for(settings: TrialSettings) -> dict[str, str]:
    """The declared variables, with their values on this machine."""
    names = (need.strip("${}") for need in settings.needs if need.startswith("$"))
    return {name: os.environ[name] for name in names if os.environ.get(name) and not steers_claude(name)}


def is_skipped(component: Component, settings: TrialSettings) -> bool:
    return not _words_for(component).isdisjoint(settings.skip)


def lacks_network(error: str) -> bool:
    return _NO_NETWORK.search(error) is not None


def missing_programs(error: str) -> list[str]:
    """The programs that `error` says are missing, and that this machine does lack."""
    return [name for name in _captured(_MISSING_PROGRAM, error) if not HOST.find_program(name)]


def missing_runner(error: str) -> str:
    """The well-known runner that `error` says is missing, or "" if there is none or another program is too."""
    programs = missing_programs(error)
    return programs[0] if programs and _RUNNERS.issuperset(programs) else ""


def lines_to_add(plugin: str, settings: TrialSettings, error: str) -> str:
    """Advice on declaring the need that `error` points to, or "" if it points to none."""
    variables = [f"${name}" for name in _captured(_MISSING_VARIABLE, error) if not name.startswith("CLAUDE_")]
    needs = list(dict.fromkeys([*settings.needs, *missing_programs(error), *variables]))
    if len(needs) == len(set(settings.needs)):
        return ""
    return f"If users are meant to have that, put in {CONFIG}:\n{table_header(plugin)}\nneeds = {json.dumps(needs)}"


def table_header(plugin: str) -> str:
    return f"[test.{json.dumps(plugin) if '.' in plugin else plugin}]"


def mistakes_in(marketplace: Marketplace) -> Iterator[str]:
    """A sentence on each setting under [test] that has no effect."""
    yield from (
        f"In {CONFIG}, {key} is not a setting."
        for key in marketplace.config.unknown_keys
        if key.startswith("test.")
    )
    for name, settings in marketplace.config.tests.items():
        plugin = marketplace.by_name.get(name)
        components = inventory(plugin) if plugin else []
        if not plugin:
            yield f"In {CONFIG}, {table_header(name)} names no plugin."
        elif plugin.is_present:
            unknown = set(settings.skip).difference(*map(_words_for, components))
            unknown |= settings.arguments.keys() - {component.name for component in components}
            yield from (
                f"In {CONFIG}, {table_header(name)} names {word}, which the plugin lacks."
                for word in sorted(unknown)
            )


def _words_for(component: Component) -> set[str]:
    """The entries of `skip` that select `component`. Inline shell goes by the name of its skill."""
    return {component.kind, f"{component.kind}:{component.name.removeprefix('in ')}"}


def _captured(pattern: re.Pattern[str], text: str) -> list[str]:
    return [found[found.lastindex or 0] for found in pattern.finditer(text)]
