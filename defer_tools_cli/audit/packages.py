"""Packages and images that a command fetches, to run or to install, and whether their versions are exact."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from defer_tools_cli.claude_code.names import words
from defer_tools_cli.claude_code.script_starts import calls_in
from defer_tools_cli.formats.shell import Command, with_values

Registry = Literal["npm", "pypi", "image", "go", "deno"]


class Usage(NamedTuple):
    """One subcommand that fetches packages.

    `spellings` are the ways to write it, separated by commas. `packages` says which of its operands are
    packages: after the "first", the rest is a command to run. A `source` option names the package in place of
    that operand, and an `extra` one adds more. With an `offline` option, nothing is fetched. `with_value` and
    `registry` are for what differs from the rest of its tool.
    """

    spellings: str
    packages: Literal["first", "all", "none"]
    source: frozenset[str] = frozenset()
    extra: frozenset[str] = frozenset()
    offline: frozenset[str] = frozenset()
    with_value: frozenset[str] = frozenset()
    registry: Registry | None = None


class Tool(NamedTuple):
    """A program that fetches packages. `with_value` are its other options that take a value, and `flags` do not."""

    registry: Registry
    with_value: frozenset[str]
    flags: frozenset[str]
    usages: list[Usage]


# These are flags in any tool that does not list them as taking a value. A flag may be a glob pattern.
_COMMON_FLAGS = words(
    "-h --help --version -q --quiet -v --verbose --force --dry-run --offline --no-cache --no-config --no-progress"
)
_NPM_FLAGS = words(
    "-y --yes -g --global -s --silent -f -d -D -E -O -P -S -B --save --save-* --prefer-* --ignore-* --production"
    " --*-peer-deps --*-lockfile --package-lock* --workspaces --audit --fund --progress --foreground-scripts --json"
    " --dev --exact --optional --peer --bun --trust -r --recursive -w --workspace-root --shell-mode --prod --lockfile-only"
    " --no-save --no-audit --no-fund --no-package-lock --no-optional --no-bin-links --no-update-notifier --no-color"
)
_PYTHON_FLAGS = words(
    "-U --upgrade -I --ignore-* --user --system --pre --force-reinstall --reinstall --break-system-packages -n"
    " --isolated --disable-pip-version-check --require-* --prefer-binary --compile* --refresh --frozen --locked"
    " --native-tls --system-certs --managed-python --all-* --dev --only-dev --active --exact --script -s -m --module"
    " -e --editable -f --global --include-deps --system-site-packages --no-cache-dir --no-deps --no-input"
    " --no-warn-* --no-build --no-build-isolation --no-binary --no-compile --no-project --no-sync --no-dev --no-color"
)
_NPM_OPTIONS = words(
    "-w --workspace -C --prefix --registry --reg --cache --loglevel --userconfig --globalconfig --tag --before"
    " --omit --include --install-strategy --save-prefix --cpu --os --libc --script-shell --shell --node-options"
    " --scope --otp --proxy --https-proxy --location --min-release-age --package -c --call"
    " --allow-directory --allow-file --allow-git --allow-remote --allow-scripts --min-release-age-exclude"
)
_NPM_OFFLINE = words("--no --no-install --offline")
_NPM_INSTALL = "install,add,i,in,ins,inst,insta,instal,isnt,isnta,isntal,isntall,install-test,it"
_BUN_OPTIONS = words(
    "--cwd -c --config --registry --cache-dir --backend --filter --omit --linker --ca --cafile --cpu --os"
    " --concurrent-scripts --network-concurrency --minimum-release-age --env-file --libc -F"
)
_BUN_RUN = Usage("x", "first", source=words("-p --package"), offline=words("--no-install"))
_PNPM_OPTIONS = words(
    "-C --dir -F --filter --registry --reporter --loglevel --store-dir --allow-build --save-catalog-name"
    " --cpu --os --libc --package --save-prefix --no-proxy --env-file"
)
_PNPM_RUN = Usage("dlx", "first", source=words("--package"))
_PIP_OPTIONS = words(
    "-r --requirement -c --constraint -t --target -i --index-url --extra-index-url -f --find-links"
    " --platform --python-version --implementation --abi --root --prefix --src --upgrade-strategy -C"
    " --config-settings --only-binary --progress-bar --root-user-action --report --group --python --log"
    " --proxy --retries --timeout --exists-action --trusted-host --cert --client-cert --cache-dir --use-feature"
    " --use-deprecated --keyring-provider --global-option --build-constraint --resume-retries"
    " --uploaded-prior-to --all-releases --only-final --refresh-package"
)
# Only `pip install` and `uv pip install` give these a value.
_PIP_INSTALL = Usage(
    "install", "all", offline=words("--no-index --dry-run"), with_value=words("-e --editable --no-binary")
)
_UV_OPTIONS = _PIP_OPTIONS | words(
    "-p --directory --project --package --env-file --extra --no-extra --no-group --only-group --optional --index"
    " --with-requirements --with-editable --requirements --constraints -b --build-constraints --overrides --override"
    " --default-index --index-strategy --resolution --prerelease --fork-strategy --exclude-newer"
    " --exclude-newer-package --link-mode -P --upgrade-package --reinstall-package"
    " --config-setting --config-settings-package --no-build-package --no-binary-package --python-platform"
    " --no-build-isolation-package --python-preference --color --config-file --allow-insecure-host --torch-backend"
    " --with-executables-from --rev --tag --branch --marker --bounds --no-sources-package --no-editable-package"
)
_UV_RUN = Usage("tool run", "first", words("--from"), words("-w --with"), words("--offline"))
_DOCKER_OPTIONS = words(
    "-e --env --env-file -v --volume --volumes-from --mount --tmpfs -p --publish --expose --name -w --workdir -u --user"
    " --network --net --network-alias --add-host --dns -h --hostname --entrypoint --platform --pull --restart -l"
    " --label -m --memory --memory-swap --cpus --gpus --device --shm-size --pids-limit --ulimit --cap-add --cap-drop"
    " --security-opt --group-add --userns --ipc --pid --runtime --sysctl --log-driver --log-opt --log-level --cidfile"
    " --health-cmd --health-interval --health-retries --health-timeout --stop-signal --stop-timeout --link --attach"
    " -c --context -H --host --config --pod --secret --authfile --arch --cgroupns --cpu-shares --cpuset-cpus --ip"
)
_DOCKER_FLAGS = words(
    "-d --detach -i --interactive -t --tty -P --publish-all --rm --init --privileged --read-only --oom-kill-disable"
    " --sig-proxy --disable-content-trust --use-api-socket -D --debug --tls --tlsverify --tls-verify -a --all-tags"
    " --replace --rmi --env-host --read-only-tmpfs --http-proxy --no-healthcheck --no-hosts"
)
_DOCKER = Tool(
    "image",
    _DOCKER_OPTIONS,
    _DOCKER_FLAGS,
    [
        Usage("run,create,container run,container create", "first", with_value=words("-a")),
        Usage("pull,image pull", "first"),
    ],
)
_PNPX = Tool("npm", _PNPM_OPTIONS, _NPM_FLAGS, [_PNPM_RUN._replace(spellings="")])

TOOLS = {
    "npx": Tool(
        "npm", _NPM_OPTIONS, _NPM_FLAGS, [Usage("", "first", words("-p --package"), offline=_NPM_OFFLINE)]
    ),
    "npm": Tool(
        "npm",
        _NPM_OPTIONS,
        _NPM_FLAGS,
        [
            Usage("exec,x", "first", words("--package"), offline=_NPM_OFFLINE),
            Usage("init,create,innit", "first"),
            Usage(_NPM_INSTALL, "all", offline=words("--offline --dry-run")),
        ],
    ),
    "bunx": Tool("npm", _BUN_OPTIONS, _NPM_FLAGS, [_BUN_RUN._replace(spellings="")]),
    "bun": Tool(
        "npm",
        _BUN_OPTIONS,
        _NPM_FLAGS,
        [_BUN_RUN, Usage("create,c", "first"), Usage("add,a,install,i", "all")],
    ),
    "pnpx": _PNPX,
    "pnx": _PNPX,
    "pnpm": Tool(
        "npm", _PNPM_OPTIONS, _NPM_FLAGS, [_PNPM_RUN, Usage("create", "first"), Usage("add,install,i", "all")]
    ),
    "yarn": Tool(
        "npm",
        words("--cwd --registry --mode"),
        _NPM_FLAGS,
        [Usage("dlx,create", "first", words("-p --package")), Usage("add,global add", "all")],
    ),
    "pip": Tool("pypi", _PIP_OPTIONS, _PYTHON_FLAGS, [_PIP_INSTALL]),
    "pipx": Tool(
        "pypi",
        words("--python -i --index-url --pip-args --suffix --backend --python-args --cooldown"),
        _PYTHON_FLAGS,
        [
            Usage("run", "first", words("--spec"), words("--with")),
            Usage("install", "all", extra=words("--preinstall")),
        ],
    ),
    "uvx": Tool("pypi", _UV_OPTIONS, _PYTHON_FLAGS, [_UV_RUN._replace(spellings="")]),
    "uv": Tool(
        "pypi",
        _UV_OPTIONS,
        _PYTHON_FLAGS,
        [
            _UV_RUN,
            _UV_RUN._replace(spellings="tool install"),
            Usage("run", "none", extra=_UV_RUN.extra, offline=_UV_RUN.offline),
            Usage(
                "add",
                "all",
                offline=words("--offline --no-index"),
                with_value=words("-m --script --no-install-package"),
            ),
            _PIP_INSTALL._replace(spellings="pip install", offline=_PIP_INSTALL.offline | _UV_RUN.offline),
        ],
    ),
    "docker": _DOCKER,
    "podman": _DOCKER,
    "go": Tool(
        "go",
        words(
            "-C -p -tags -mod -modfile -ldflags -gcflags -asmflags -buildmode -overlay -pgo -exec -toolexec"
        ),
        words("-a -n -x -race -msan -asan -cover -work -trimpath -buildvcs -modcacherw"),
        [Usage("run", "first"), Usage("install", "all")],
    ),
    "deno": Tool(
        "deno",
        words(
            "-c --config --import-map -n --name --root --cert --location --seed --ext -L --log-level --preload"
        ),
        words(
            "-[AERNWSIPfgry] --allow-* --deny-* --unstable* --yes --global --reload --env-file --check --frozen"
            " --watch* --inspect* --cached-only --node-modules-dir --vendor -D --dev --no-check --no-lock --no-prompt"
        ),
        [
            Usage("run", "first"),
            Usage("install,i,add", "all"),
            Usage("x", "first", words("-p --package"), registry="npm"),
        ],
    ),
}


_COMMIT = r"[#@][0-9a-f]{40}(?:$|[#&])"
_SEMVER = r"v?[0-9]+\.[0-9]+\.[0-9]+(?:[-+][\w.+-]+)?"
# For npm and for an image, 1.2 moves on to each later 1.2.x. For pip, ==1.2 is that one release.
_EXACT: dict[Registry, str] = {
    "npm": rf".@=?{_SEMVER}(?:$|/)|{_COMMIT}",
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
    """A package as a command names it, with that command's offset.

    After an `unknown_option`, nothing tells a package from that option's value, so there is no name.
    """

    offset: int
    name: str
    registry: Registry
    unknown_option: str = ""

    @property
    def is_unpinned(self) -> bool:
        """Whether it is known to have no exact version. One that a variable names is not known."""
        is_known = not self.unknown_option and "$" not in self.name
        return is_known and not re.search(_EXACT[self.registry], self.name)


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
                yield from _fetched_by(tool, texts, command.start)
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


class _Arguments(NamedTuple):
    """A command's options, with their values, and its operands. `unread` starts at an option that the table lacks."""

    options: list[tuple[str, str]]
    operands: list[str]
    unread: list[str]


def _fetched_by(tool: Tool, arguments: list[str], offset: int) -> Iterator[Package]:
    """The packages among the `arguments` of `tool`."""
    for usage in tool.usages:
        registry = usage.registry or tool.registry
        for spelling in map(str.split, usage.spellings.split(",")):
            most = None if usage.packages == "all" else len(spelling) + 1
            options, operands, unread = _read_arguments(tool, usage, arguments, most)
            # The subcommand itself may come after the unknown option.
            missing = spelling[len(operands) :]
            if [*operands[: len(spelling)], *filter(unread.__contains__, missing)] != spelling:
                continue
            if any(option in usage.offline for option, _ in options):
                return
            for name in _names_in(usage, options, operands[len(spelling) :]):
                if re.match(_FETCHED[registry], name):
                    yield Package(offset, name, registry)
            if unread and (
                usage.packages != "none" or any(word.startswith(tuple(usage.extra)) for word in unread)
            ):
                yield Package(offset, "", registry, unknown_option=unread[0])
            return


def _names_in(usage: Usage, options: list[tuple[str, str]], operands: list[str]) -> list[str]:
    sources = [value for option, value in options if option in usage.source]
    lists = [value for option, value in options if option in usage.extra]
    extras = [name for listed in lists for name in _LISTED_PACKAGE.findall(listed)]
    # What is installed as editable is a local folder, unless it names a repository.
    extras += [value for option, value in options if option in usage.with_value and re.match(r"\w+\+", value)]
    return extras if usage.packages == "none" else (sources or operands) + extras


def _read_arguments(tool: Tool, usage: Usage, arguments: list[str], most_operands: int | None) -> _Arguments:
    """What follows the last operand is another program's, and is left out."""
    with_value = tool.with_value | usage.with_value | usage.source | usage.extra
    flags = _COMMON_FLAGS | tool.flags | usage.offline
    read = _Arguments([], [], [])
    remaining = [argument for argument in arguments if argument != "-"]
    while remaining and len(read.operands) != most_operands:
        argument = remaining.pop(0)
        if not argument.startswith("-"):
            read.operands.append(argument)
            continue
        if argument.startswith("--") or tool.registry == "go":
            option, has_value, value = argument.partition("=")
        else:
            # Letters can be joined, as in -itd, and the last can have its value attached, as in -p8080:80.
            place = next(
                (n for n, letter in enumerate(argument) if f"-{letter}" in with_value), len(argument) - 1
            )
            option, value = f"-{argument[place]}", argument[place + 1 :].removeprefix("=")
            has_value = value
        is_open = not has_value and remaining and option != "--"
        if is_open and option in with_value:
            value = remaining.pop(0)
        elif (
            is_open
            and not remaining[0].startswith("-")
            and not any(fnmatchcase(option, flag) for flag in flags)
        ):
            return read._replace(unread=[option, *remaining])
        read.options.append((option, value))
    return read
