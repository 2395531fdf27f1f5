"""How each package tool reads its command line, by its own documentation."""

from typing import Literal, NamedTuple

from defer_tools_cli.claude_code.names import words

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
