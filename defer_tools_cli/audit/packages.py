"""Packages and images that a command fetches, to run or to install, and whether their versions are exact."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from defer_tools_cli.claude_code.names import words
from defer_tools_cli.claude_code.script_starts import calls_in
from defer_tools_cli.formats.shell import Command, with_values

Registry = Literal["npm", "pypi", "image", "go", "deno"]


class Usage(NamedTuple):
    """One subcommand that fetches packages.

    `spellings` are the ways to write it, separated by commas. `packages` says which of its operands are
    packages: after the "first", the rest is a command to run. A `source` option names the package in place of
    that operand, and an `extra` one adds more. With an `offline` option, nothing is fetched.
    """

    spellings: str
    packages: Literal["first", "all", "none"]
    source: frozenset[str] = frozenset()
    extra: frozenset[str] = frozenset()
    offline: frozenset[str] = frozenset()


class Tool(NamedTuple):
    """A program that fetches packages. `with_value` are its other options that take a value."""

    registry: Registry
    with_value: frozenset[str]
    usages: list[Usage]


_NPM_OPTIONS = words(
    "-w --workspace -C --prefix --registry --reg --cache --loglevel --userconfig --globalconfig --tag --before"
    " --omit --include --install-strategy --save-prefix --cpu --os --libc --script-shell --shell --node-options"
    " --scope --otp --proxy --https-proxy --location --min-release-age --package -c --call"
)
_NPM_OFFLINE = words("--no --no-install --offline")
_NPM_INSTALL = "install,add,i,in,ins,inst,insta,instal,isnt,isnta,isntal,isntall,install-test,it"
_BUN_OPTIONS = words(
    "--cwd -c --config --registry --cache-dir --backend --filter --omit --linker --ca --cafile --cpu --os"
    " --concurrent-scripts --network-concurrency --minimum-release-age"
)
_BUN_RUN = Usage("x", "first", source=words("-p --package"), offline=words("--no-install"))
_PNPM_OPTIONS = words(
    "-C --dir -F --filter --registry --reporter --loglevel --store-dir --allow-build --save-catalog-name"
    " --cpu --os --libc --package"
)
_PNPM_RUN = Usage("dlx", "first", source=words("--package"))
_PIP_OPTIONS = words(
    "-r --requirement -c --constraint -e --editable -t --target -i --index-url --extra-index-url -f --find-links"
    " --platform --python-version --implementation --abi --root --prefix --src --upgrade-strategy -C"
    " --config-settings --no-binary --only-binary --progress-bar --root-user-action --report --group --python --log"
    " --proxy --retries --timeout --exists-action --trusted-host --cert --client-cert --cache-dir --use-feature"
    " --use-deprecated --keyring-provider --global-option --build-constraint --resume-retries"
)
_UV_OPTIONS = _PIP_OPTIONS | words(
    "-p --directory --project --package --env-file --extra --no-extra --no-group --only-group --optional --index"
    " --with-requirements --with-editable --requirements --constraints -b --build-constraints --overrides --override"
    " --default-index --index-strategy --resolution --prerelease --fork-strategy --exclude-newer"
    " --exclude-newer-package --link-mode -P --upgrade-package --reinstall-package --refresh-package"
    " --config-setting --config-settings-package --no-build-package --no-binary-package --python-platform"
    " --no-build-isolation-package --python-preference --color --config-file --allow-insecure-host --torch-backend"
    " --with-executables-from --rev --tag --branch --marker --bounds"
)
_UV_RUN = Usage("tool run", "first", words("--from"), words("-w --with"), words("--offline"))
# `docker run` has a hundred options, and all but these take a value.
DOCKER_FLAGS = words(
    "-d --detach -i --interactive -t --tty -P --publish-all -q --quiet --rm --init --privileged --read-only"
    " --no-healthcheck --oom-kill-disable --sig-proxy --disable-content-trust --use-api-socket --help"
    " -D --debug --tls --tlsverify --all-tags --replace --rmi --env-host --no-hosts --read-only-tmpfs"
)
_DOCKER = Tool(
    "image", frozenset(), [Usage("run,create,pull,container run,container create,image pull", "first")]
)
_PNPX = Tool("npm", _PNPM_OPTIONS, [_PNPM_RUN._replace(spellings="")])

TOOLS = {
    "npx": Tool("npm", _NPM_OPTIONS, [Usage("", "first", words("-p --package"), offline=_NPM_OFFLINE)]),
    "npm": Tool(
        "npm",
        _NPM_OPTIONS,
        [
            Usage("exec,x", "first", words("--package"), offline=_NPM_OFFLINE),
            Usage("init,create,innit", "first"),
            Usage(_NPM_INSTALL, "all", offline=words("--offline --dry-run")),
        ],
    ),
    "bunx": Tool("npm", _BUN_OPTIONS, [_BUN_RUN._replace(spellings="")]),
    "bun": Tool("npm", _BUN_OPTIONS, [_BUN_RUN, Usage("create,c", "first"), Usage("add,a,install,i", "all")]),
    "pnpx": _PNPX,
    "pnx": _PNPX,
    "pnpm": Tool("npm", _PNPM_OPTIONS, [_PNPM_RUN, Usage("create", "first"), Usage("add,install,i", "all")]),
    "yarn": Tool(
        "npm",
        words("--cwd --registry --mode"),
        [Usage("dlx,create", "first", words("-p --package")), Usage("add,global add", "all")],
    ),
    "pip": Tool("pypi", _PIP_OPTIONS, [Usage("install", "all", offline=words("--no-index --dry-run"))]),
    "pipx": Tool(
        "pypi",
        words("--python -i --index-url --pip-args --suffix --backend"),
        [
            Usage("run", "first", words("--spec"), words("--with")),
            Usage("install", "all", extra=words("--preinstall")),
        ],
    ),
    "uvx": Tool("pypi", _UV_OPTIONS, [_UV_RUN._replace(spellings="")]),
    "uv": Tool(
        "pypi",
        _UV_OPTIONS,
        [
            _UV_RUN,
            _UV_RUN._replace(spellings="tool install"),
            Usage("run", "none", extra=_UV_RUN.extra, offline=_UV_RUN.offline),
            Usage("add,pip install", "all", offline=words("--offline --no-index --dry-run")),
        ],
    ),
    "docker": _DOCKER,
    "podman": _DOCKER,
    "go": Tool("go", words("-tags -ldflags -C"), [Usage("run", "first"), Usage("install", "all")]),
    "deno": Tool("deno", words("-c --config --import-map -n --name"), [Usage("run,install,x", "first")]),
}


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
    if not listed:
        return []
    return [Package(listed.start(), name, "pypi") for name in re.findall(r'"([^"]+)"', listed[1])]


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
            lists = [value for option, value in options if option in usage.extra]
            extras = [name for listed in lists for name in _LISTED_PACKAGE.findall(listed)]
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
