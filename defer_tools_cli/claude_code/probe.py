"""Capturing the first request of a conversation, with no account and nothing of the user's."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.claude_code.claude import Claude, Outcome
from defer_tools_cli.claude_code.stub_api import stub_api
from defer_tools_cli.formats import versions
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.progress import Progress, unreported
from defer_tools_cli.system.blobs import Files, save_files
from defer_tools_cli.system.concurrency import run_concurrently
from defer_tools_cli.system.files import decode

PROBE_SECONDS = 20
_VERSION_SECONDS = 10
_AT_ONCE = 3
_ANNOUNCEMENT = re.compile(r"before calling them:\n((?:[\w.-]+(?:\n|$))+)")
_REDIRECTING_VARIABLE = re.compile(
    r"ANTHROPIC_(?:\w*BASE_URL|UNIX_SOCKET)|CLAUDE_CODE_API_BASE_URL|(?:HTTPS?|ALL)_PROXY"
    r"|CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY\w*|ANTHROPIC\w*)",
    re.IGNORECASE,
)
# A helper computes further settings, which cannot be seen from here.
_REDIRECTING_SETTINGS = ("policyHelper", "forceLoginGatewayUrl")


class RedirectedError(DtmError):
    pass


@dataclass(frozen=True)
class Request:
    """A first request. `loaded` has the bytes of each loaded schema; `announced` the deferred names."""

    model: str
    size: int
    loaded: dict[str, int]
    announced: tuple[str, ...]
    log: str

    @property
    def tool_bytes(self) -> int:
        return sum(self.loaded.values())

    @property
    def cut_skill_listing(self) -> bool:
        return "Skill listing over budget" in self.log

    def totals(self) -> dict[str, int]:
        return {"tool_bytes": self.tool_bytes, "request_bytes": self.size}

    def plugin_failure(self) -> str | None:
        reason = re.search(r"Failed to load (?:session )?plugin.*", self.log)
        return reason[0][:300] if reason else None

    def mod_failure(self, plugin: str) -> str | None:
        """Why the mod of `plugin` did not load, or None if it did."""
        if f"hooks module {plugin}@inline loaded" in self.log:
            return None
        reason = re.search(rf"{re.escape(plugin)}\b.*?(?:not loaded|not load|failed to load): (.*)", self.log)
        return reason[1][:300] if reason else "Claude Code gave no reason"


@dataclass(frozen=True)
class Probe:
    claude: Claude
    version: str
    model: str | None = None

    @classmethod
    def prepare(cls, model: str | None = None) -> "Probe":
        claude = Claude.find()
        _refuse_redirection()
        return cls(claude, version_of(claude), model)

    def failure(self, cause: str, next_step: str = "") -> DtmError:
        """The error for a probe that went wrong, which an old Claude Code would explain."""
        if versions.is_lower(self.version, names.OLDEST_TRIED):
            cause = f"Claude Code {self.version} is too old. {cause}"
            next_step = f"Run `claude update`: dtm needs {names.OLDEST_TRIED} or newer."
        return DtmError(cause, next_step)

    def side_by_side(
        self, runs: Sequence[Callable[[], Request]], progress: Progress = unreported
    ) -> list[Request]:
        return run_concurrently(runs, _AT_ONCE, progress, grace_seconds=5)

    def first_request(
        self,
        plugins: Iterable[Files] = (),
        run_code: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> Request:
        # Project settings and CLAUDE.md files above the scratch folder are the user's.
        arguments = ["-p", "hi", "--setting-sources", "user", "--debug-file", "../log"]
        if self.model:
            arguments.append(f"--model={self.model}")
        if not run_code:
            arguments += ["--settings", '{"disableAllHooks": true}', "--strict-mcp-config"]
        with stub_api() as stub:
            outcome, log = _run_in_scratch(
                self.claude, arguments, PROBE_SECONDS, stub.url, plugins, variables
            )
        bodies = (json.loads(request) for request in stub.requests)
        # A plugin's hook may call the API first, without tools.
        body = next((body for body in bodies if body.get("tools")), None)
        if body is None:
            raise self.failure(f"Claude Code sent no request: {outcome.last_line}")
        return Request(
            body["model"], len(json.dumps(body)), loaded_sizes(body["tools"]), _announced(body), log
        )


def version_of(claude: Claude) -> str:
    with stub_api() as stub:
        outcome, _ = _run_in_scratch(claude, ["--version"], _VERSION_SECONDS, stub.url)
    version = re.search(r"\d+\.\d+\.\d+", outcome.stdout)
    if outcome.code or not version:
        raise DtmError(f"`claude --version` failed: {outcome.last_line}", "Reinstall Claude Code.")
    return version[0]


def loaded_sizes(tools: list[dict[str, Any]]) -> dict[str, int]:
    return {tool["name"]: len(json.dumps(tool)) for tool in tools if not tool.get("defer_loading")}


def _announced(body: dict[str, Any]) -> tuple[str, ...]:
    texts = [
        block.get("text", "") if isinstance(block, dict) else block
        for message in body["messages"]
        for block in (message["content"] if isinstance(message["content"], list) else [message["content"]])
    ]
    return tuple(name for text in texts for found in _ANNOUNCEMENT.findall(text) for name in found.split())


def _run_in_scratch(
    claude: Claude,
    arguments: list[str],
    timeout: float,
    api_url: str,
    plugins: Iterable[Files] = (),
    variables: Mapping[str, str] | None = None,
) -> tuple[Outcome, str]:
    with tempfile.TemporaryDirectory(prefix="dtm-probe-") as folder:
        scratch = Path(folder)
        for name in ("home", "project", "tmp"):
            (scratch / name).mkdir()
        # Copies, because Claude Code writes beside a mod that it loads.
        for number, files in enumerate(plugins):
            save_files(files, scratch / f"plugin{number}")
            arguments = [*arguments, "--plugin-dir", str(scratch / f"plugin{number}")]
        environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ} | {
            "HOME": str(scratch / "home"),
            "USERPROFILE": str(scratch / "home"),
            "CLAUDE_CONFIG_DIR": str(scratch / "home" / ".claude"),
            "TMPDIR": str(scratch / "tmp"),
            "CLAUDE_CODE_TMPDIR": str(scratch / "tmp"),
            "ANTHROPIC_BASE_URL": api_url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            **(variables or {}),
        }
        outcome = claude.run(arguments, timeout, environment, scratch / "project")
        log = scratch / "log"
        return outcome, outcome.stderr + (decode(log.read_bytes()) if log.exists() else "")


def _refuse_redirection() -> None:
    for file in settings.managed_files():
        if file.fault:
            raise DtmError(f"The managed settings in {file.path} {file.fault}.", "Ask your administrator.")
        causes = [
            name for name, value in file.variables.items() if value and _REDIRECTING_VARIABLE.fullmatch(name)
        ]
        causes += [key for key in _REDIRECTING_SETTINGS if file.values.get(key)]
        if causes:
            raise RedirectedError(
                f"The managed settings in {file.path} set {', '.join(causes)}, which could send the probe "
                "to a real, billed endpoint. Nothing was run.",
                "Measure on another machine, or compare `/context` with and without the mod.",
            )
