"""The one way in which dtm runs Claude Code for itself: in a scratch home, with a dummy key and a stub API."""

import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.claude_code.claude import Claude, ClaudeResult
from defer_tools_cli.claude_code.settings import config_folder, read_file
from defer_tools_cli.claude_code.stub_api import Json, Script, stub_api
from defer_tools_cli.system.blobs import Files, save_files
from defer_tools_cli.system.files import decode
from defer_tools_cli.system.folders import make_alias, scratch_folder
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.system.processes import end_marked
from defer_tools_cli.vcs import git

_STEERING_VARIABLE = re.compile(
    r"""_?(?:ANTHROPIC|ANT|CLAUDE|BUN|XDG|DTM|OTEL)_.* | CLAUDECODE | \w*BETA_TRACING\w*
    | NODE_OPTIONS | \w*_PROXY | BASH_ENV | ENV""",
    re.IGNORECASE | re.VERBOSE,
)
# `claude` may be a version manager's shim, which looks for the real one in the user's home.
_MANAGERS = ("asdf", "fnm", "mise", "nodenv", "nvm", "proto", "volta")
_MANAGERS_VARIABLE = re.compile(rf"(?:{'|'.join(_MANAGERS).upper()})_(?:\w*_)?(?:DIR|HOME|ROOT|VERSION)")
_MANAGERS_PLACES = (
    *(
        f"{parent}{name}"
        for name in _MANAGERS
        for parent in (".", ".config/", ".local/share/", ".local/state/")
    ),
    *(".tool-versions", ".node-version", ".nvmrc", ".asdfrc"),
)
# From a shared folder such as .config, only the subfolder that the shim names is linked into a scratch home.
_NAMED_IN_HOME = re.compile(
    r"""(?:\$HOME|\$\{HOME\}|~)["']?/((?:\.local/(?:share|state|lib)/|\.local/|\.config/|\.cache/|\.claude/(?=local\b))?[\w.@+-]+)"""
)
_LONGEST_SHIM = 2**16


class Run(NamedTuple):
    """One run of Claude Code: its outcome, its requests and its debug log.

    `requests` are only those that carry tools: a plugin's hook may call the API too, without any.
    """

    outcome: ClaudeResult
    requests: list[Json]
    log: str


class ScratchClaude:
    """A Claude Code with its own home and project in `folder`, which talks only to the stub API.

    `variables` are added to an otherwise empty environment, and cannot redirect it.
    """

    def __init__(self, claude: Claude, folder: Path) -> None:
        self.claude, self.folder = claude, folder
        self.home, self.project = folder / "home", folder / "project"
        self.config = self.home / ".claude"
        self.variables: dict[str, str] = {}
        # A hook or server may start a process that leaves its group, and has to be looked for.
        self.runs_code = False
        # No project's settings are read, since an `env` block there could name a real endpoint.
        self._source_options = ["--setting-sources", "user"]
        self._numbers = itertools.count()
        self._log = self.new_path("log")
        self._folders = HOST.folder_variables(self.home, folder / "tmp")
        for needed in (self.config, self.project, *self._folders.values()):
            needed.mkdir(parents=True, exist_ok=True)
        for place in claude.needs_from_home:
            with suppress(FileExistsError):
                make_alias(self.home / place, Path.home() / place)

    def new_path(self, purpose: str) -> Path:
        """An unused path in the scratch folder, named after `purpose`."""
        return self.folder / f"{purpose}{next(self._numbers)}"

    def replace_project_config(self) -> Path:
        """Return an empty folder that Claude Code takes for the project's .claude, and let it read the project's memory."""
        root = self.new_path("root")
        (root / ".claude").mkdir(parents=True)
        # Claude Code reads settings.local.json at the top of a repository, which must not be one around the scratch folder.
        git.init_scratch(root)
        self._source_options = ["--project-config-root", str(root)]
        # Outside the home, so that nothing that is put there for an `@~/` import can count as configuration.
        self.config = self.new_path("config")
        self.config.mkdir()
        return root / ".claude"

    def add_settings(self, values: Json) -> None:
        path = self.config / "settings.json"
        path.write_text(json.dumps(read_file("user", path).values | values), encoding="ascii")

    def plugin_arguments(self, plugins: Iterable[Files]) -> list[str]:
        """Copy `plugins` into the scratch folder, and return the arguments that load the copies."""
        # Copies, because Claude Code writes files beside a mod.
        arguments = []
        for files in plugins:
            save_files(files, folder := self.new_path("plugin"))
            arguments += ["--plugin-dir", str(folder)]
        return arguments

    def converse(
        self,
        arguments: Sequence[str],
        seconds: float,
        script: Script = lambda request: None,
        cwd: Path | None = None,
        typed: str = "",
    ) -> Run:
        """Run a conversation: like `run`, but with a debug log and without the project's settings."""
        log = self._log = self.new_path("log")
        options = [*self._source_options, "--debug-file", str(log)]
        outcome, requests, _ = self.run([*arguments, *options], seconds, script, cwd, typed)
        return Run(outcome, requests, outcome.stderr + self.log)

    @property
    def log(self) -> str:
        """The debug log of the latest conversation, so far."""
        return decode(self._log.read_bytes()) if self._log.exists() else ""

    def run(
        self,
        arguments: Sequence[str],
        seconds: float,
        script: Script = lambda request: None,
        cwd: Path | None = None,
        typed: str = "",
    ) -> Run:
        """Run `claude` with `typed` as its input, against a stub API that answers as `script` says."""
        with stub_api(script) as stub:
            outcome = self.claude.run(
                arguments, seconds, self._environment(stub.url), cwd or self.project, typed
            )
        return Run(outcome, [body for body in map(json.loads, stub.requests) if body.get("tools")], "")

    def _environment(self, api_url: str) -> dict[str, str]:
        inherited = HOST.system_variables(os.environ)
        inherited |= {name: value for name, value in os.environ.items() if _MANAGERS_VARIABLE.fullmatch(name)}
        redirections = {name: str(folder) for name, folder in self._folders.items()} | {
            "CLAUDE_CODE_TMPDIR": str(self._folders["TMPDIR"]),
            "CLAUDE_CONFIG_DIR": str(self.config),
            "ANTHROPIC_BASE_URL": api_url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "GIT_OPTIONAL_LOCKS": "0",
        }
        return inherited | self.variables | redirections


@contextmanager
def scratch_claude(claude: Claude) -> Iterator[ScratchClaude]:
    with scratch_folder("probe") as folder:
        scratch = ScratchClaude(claude, folder)
        try:
            yield scratch
        finally:
            if scratch.runs_code:
                end_marked("CLAUDE_CONFIG_DIR", str(scratch.config))


def steers_claude(variable: str) -> bool:
    """Whether `variable` could give Claude Code an account, another endpoint, a collector or a folder of the user's."""
    return _STEERING_VARIABLE.fullmatch(variable) is not None


def places_needed_by(shim: str) -> tuple[str, ...]:
    """The paths in the user's home that `shim` may need: version managers' own, and those that it names.

    None of them holds Claude Code's settings.
    """
    with open(shim, encoding="utf-8", errors="replace") as file:
        named = _NAMED_IN_HOME.findall(file.read(_LONGEST_SHIM))
    # dtm writes these in a scratch home, and must not write through a symlink.
    private = (config_folder(), *(Path.home() / name for name in (".claude", ".claude.json", ".gitconfig")))
    return tuple(
        place
        for place in sorted({*_MANAGERS_PLACES, *named})
        if normalized(place) == place
        and os.path.exists(Path.home() / place)
        and not any(path.is_relative_to(Path.home() / place) for path in private)
    )
