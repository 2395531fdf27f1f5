"""Packages and images that a command fetches, to run or to install, and whether their versions are exact."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from defer_tools_cli.audit.package_tools import DOCKER_FLAGS, TOOLS, Registry, Tool, Usage
from defer_tools_cli.audit.programs import calls_in
from defer_tools_cli.formats.shell import Command, with_values

_COMMIT = r"[#@][0-9a-f]{40}(?:$|[#&])"
_SEMVER = r"v?[0-9]+\.[0-9]+\.[0-9]+(?:[-+][\w.+-]+)?"
# For npm and for an image, 1.2 moves on to each later 1.2.x. For pip, ==1.2 is that one release.
_EXACT: dict[Registry, str] = {
    "npm": rf".@=?{_SEMVER}$|{_COMMIT}",
    "pypi": rf"(?:@|===?) *v?[0-9][\w.!+]*\s*(?:$|[;,])|{_COMMIT}|\.whl$",
    "image": r":(?![^/]*latest)[^/]*(?:[0-9]+[.-][0-9]+[.-][0-9]+|[0-9a-f]{7})[^/]*$|@sha256:",
    "go": rf"@(?:{_SEMVER}|[0-9a-f]{{12,}})$",
    "deno": rf".@{_SEMVER}(?:$|/)",
}
# What a name looks like if it is fetched, and is no path, file or placeholder.
_FETCHED: dict[Registry, str] = {
    "npm": r"(?!file:|link:|workspace:|[^:]*\.(?:tgz|[cm]?[jt]s)$)@?[A-Za-z0-9]",
    "pypi": r"(?!file:|[^:]*(?:/|\.(?:whl|tar\.gz|zip|py|txt)$))[A-Za-z]",
    "image": r"[a-z0-9][\w./:@-]*$",
    "go": r"[\w.-]+/.*@",
    "deno": r"npm:|jsr:|https?://",
}
# One package in a comma-separated list. A comma also joins the bounds of one version, and a package's own extras.
_LISTED_PACKAGE = re.compile(r"(?:\[[^\[\]]*\]|,(?![A-Za-z])|[^,])+")
# What uv installs for a Python script that lists it in a comment (PEP 723).
_SCRIPT_DEPENDENCIES = re.compile(
    r"^# /// script\r?\n(?:#.*\n){0,40}?# dependencies = \[((?:\"[^\"]*\"|[^\]\"])*+)\]", re.MULTILINE
)


class Package(NamedTuple):
    """A package as a command names it, with that command's offset."""

    offset: int
    name: str
    registry: Registry

    @property
    def is_unpinned(self) -> bool:
        """Whether it is known to have no exact version. One that a variable names is not known."""
        return "$" not in self.name and not re.search(_EXACT[self.registry], self.name)


def packages_in(commands: list[Command]) -> Iterator[Package]:
    """Each package or image that `commands` fetch."""
    values: dict[str, str] = {}
    for command in commands:
        for name, _, value in (word.text.partition("=") for word in command.assignments):
            values[name] = value
        for program, arguments, _ in calls_in(command):
            if program not in (*TOOLS, "python", "py"):
                continue
            texts = [with_values(word.text, values) for word in arguments]
            if program not in TOOLS:
                program, *texts = _module_run_by(texts)
            if tool := TOOLS.get(program):
                names = (name for name in _fetched_by(tool, texts) if re.match(_FETCHED[tool.registry], name))
                yield from (Package(command.start, name, tool.registry) for name in names)
                # `uv pip install` is not also a call of pip.
                if texts[:1] == ["pip"]:
                    break


def script_dependencies(text: str) -> list[Package]:
    """The packages that a Python script lists in its opening comment."""
    listed = _SCRIPT_DEPENDENCIES.search(text)
    return (
        [Package(listed.start(), name, "pypi") for name in re.findall(r'"([^"]+)"', listed[1])]
        if listed
        else []
    )


def _module_run_by(arguments: list[str]) -> list[str]:
    """The module that Python runs with -m, and its arguments. The module is "" if there is none."""
    for index, argument in enumerate(arguments):
        if argument.startswith("-m"):
            return [argument[2:], *arguments[index + 1 :]] if argument[2:] else arguments[index + 1 :] or [""]
        if not argument.startswith("-"):
            break
    return [""]


def _fetched_by(tool: Tool, arguments: list[str]) -> list[str]:
    """The packages among the `arguments` of `tool`."""
    for usage in tool.usages:
        for spelling in map(str.split, usage.spellings.split(",")):
            most = None if usage.packages == "all" else len(spelling) + 1
            options, operands = _read_arguments(tool, usage, arguments, most)
            if operands[: len(spelling)] != spelling:
                continue
            if any(option in usage.offline for option, _ in options):
                return []
            sources = [value for option, value in options if option in usage.source]
            extras = [
                name
                for option, value in options
                if option in usage.extra
                for name in _LISTED_PACKAGE.findall(value)
            ]
            return extras if usage.packages == "none" else (sources or operands[len(spelling) :]) + extras
    return []


def _read_arguments(
    tool: Tool, usage: Usage, arguments: list[str], most_operands: int | None
) -> tuple[list[tuple[str, str]], list[str]]:
    """The options, with their values, and the operands. What follows the last operand is another program's."""

    def takes_value(option: str) -> bool:
        if tool.registry == "image":
            return option not in DOCKER_FLAGS
        return option in tool.with_value or option in usage.source or option in usage.extra

    options: list[tuple[str, str]] = []
    operands: list[str] = []
    remaining = (argument for argument in arguments if argument != "--")
    for argument in remaining:
        if argument.startswith("--"):
            option, has_value, value = argument.partition("=")
            options.append((option, value if has_value or not takes_value(option) else next(remaining, "")))
        elif argument.startswith("-"):
            # Letters can be joined, as in -itd, and the last can have its value attached, as in -p8080:80.
            for place, letter in enumerate(argument[1:], 2):
                if takes_value(f"-{letter}"):
                    options.append((f"-{letter}", argument[place:].removeprefix("=") or next(remaining, "")))
                    break
        else:
            operands.append(argument)
            if len(operands) == most_operands:
                break
    return options, operands
