"""Capturing the first request of a conversation, with no account and nothing of the user's."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.claude_code.claude import Claude
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.claude_code.scratch import ScratchClaude, scratch_claude
from defer_tools_cli.claude_code.setting_effects import PROVIDER_VARIABLE
from defer_tools_cli.claude_code.shims import places_needed_by
from defer_tools_cli.formats import versions
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.progress import Progress, unreported
from defer_tools_cli.system.blobs import Files
from defer_tools_cli.system.concurrency import run_concurrently

PROBE_SECONDS = 20
_VERSION_SECONDS = 10
_AT_ONCE = 3
_REDIRECTING_VARIABLE = re.compile(
    r"ANTHROPIC_(?:\w*BASE_URL|UNIX_SOCKET)|CLAUDE_CODE_API_BASE_URL|(?:HTTPS?|ALL)_PROXY"
    rf"|{PROVIDER_VARIABLE.pattern}",
    re.IGNORECASE,
)
# A helper computes further settings, which cannot be seen from here.
_REDIRECTING_SETTINGS = ("policyHelper", "forceLoginGatewayUrl")


class RedirectedError(DtmError):
    """Managed settings could send a probe to a real endpoint rather than to the stub API."""


@dataclass(frozen=True)
class Probe:
    """Runs the real Claude Code in a scratch home against the stub API, to see what it sends."""

    claude: Claude
    version: str
    model: str | None = None

    @classmethod
    def prepare(cls, model: str | None = None) -> "Probe":
        """Find Claude Code and its version, and make sure that no managed setting could redirect it."""
        claude = Claude.find()
        refuse_redirection()
        return cls(*with_version(claude), model)

    def failure(self, cause: str, next_step: str = "") -> DtmError:
        """The error for a probe that went wrong. It blames Claude Code's version if that is too old."""
        if versions.is_lower(self.version, names.OLDEST_TRIED):
            cause = f"Claude Code {self.version} is too old. {cause}"
            next_step = f"Run `claude update`: dtm needs {names.OLDEST_TRIED} or newer."
        return DtmError(cause, next_step)

    def side_by_side(
        self, runs: Sequence[Callable[[], Request]], progress: Progress = unreported
    ) -> list[Request]:
        """Do `runs` concurrently, and return their requests in order."""
        return run_concurrently(runs, _AT_ONCE, progress, grace_seconds=5)

    def first_request(
        self,
        plugins: Iterable[Files] = (),
        run_code: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> Request:
        """The first request of a Claude Code that has nothing but `plugins`."""
        with scratch_claude(self.claude) as scratch:
            scratch.variables |= variables or {}
            scratch.runs_code = run_code
            arguments = scratch.plugin_arguments(plugins)
            if not run_code:
                arguments += ["--settings", '{"disableAllHooks": true}', "--strict-mcp-config"]
            return self.request_from(scratch, arguments)

    def request_from(
        self, scratch: ScratchClaude, arguments: list[str], cwd: Path | None = None, seconds: float = 0
    ) -> Request:
        """Start a conversation in `scratch`, and return its first request."""
        model = [f"--model={self.model}"] if self.model else []
        run = scratch.converse(["-p", "hi", *model, *arguments], seconds or PROBE_SECONDS, cwd=cwd)
        if not run.requests:
            raise self.failure(f"Claude Code sent no request: {run.outcome.last_line}")
        return Request.of(run.requests[0], run.log)


def with_version(claude: Claude) -> tuple[Claude, str]:
    """`claude` in the form in which it runs in a scratch home, and its version."""
    with scratch_claude(claude) as scratch:
        outcome = scratch.run(["--version"], _VERSION_SECONDS).outcome
    version = re.search(r"\d+\.\d+\.\d+", outcome.stdout)
    if version and not outcome.code:
        return claude, version[0]
    if not claude.needs_from_home and (places := places_needed_by(claude.path)):
        return with_version(replace(claude, needs_from_home=places))
    raise DtmError(f"`claude --version` failed: {outcome.last_line}", "Reinstall Claude Code.")


def refuse_redirection() -> None:
    """Raise if managed settings are unreadable, or could send a probe to a real endpoint."""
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
