"""Capturing the first request of a conversation, with no account and nothing of the user's."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.claude_code.claude import Claude
from defer_tools_cli.claude_code.guard import why_forbidden, why_no_probe
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.claude_code.scratch import ScratchClaude, places_needed_by, scratch_claude
from defer_tools_cli.formats import versions
from defer_tools_cli.reporting import DtmError, Progress, unreported
from defer_tools_cli.system.blobs import Files
from defer_tools_cli.system.concurrency import run_concurrently

PROBE_SECONDS = 20
_VERSION_SECONDS = 10
_AT_ONCE = 3
_Result = TypeVar("_Result")


class RedirectedError(DtmError):
    """Managed settings forbid a probe, or could send it or what it reads elsewhere than to the stub API."""


@dataclass(frozen=True)
class Probe:
    """Runs the real Claude Code in a scratch home against the stub API, to see what it sends."""

    claude: Claude
    version: str
    model: str | None = None

    @classmethod
    def prepare(cls, model: str | None = None, run_code: bool = False, needs: Iterable[str] = ()) -> "Probe":
        """Find Claude Code and its version, and make sure that the managed settings allow a probe with `needs`."""
        claude = Claude.find()
        if refusal := why_no_probe(run_code, needs):
            raise RedirectedError(refusal.cause, refusal.next_step)
        return cls(*with_version(claude), model)

    @property
    def model_arguments(self) -> list[str]:
        return [f"--model={self.model}"] if self.model else []

    def failure(self, cause: str, next_step: str = "") -> DtmError:
        """The error for a probe that went wrong. It blames Claude Code's version if that is too old."""
        if versions.is_lower(self.version, names.OLDEST_TRIED):
            cause = f"Claude Code {self.version} is too old. {cause}"
            next_step = f"Run `claude update`: dtm needs {names.OLDEST_TRIED} or newer."
        return DtmError(cause, next_step)

    def side_by_side(
        self, runs: Sequence[Callable[[], _Result]], progress: Progress = unreported
    ) -> list[_Result]:
        """Do `runs` concurrently, and return their results in order."""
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
                arguments += ["--settings", '{"disableAllHooks": true}', *no_servers_arguments()]
            return self.request_from(scratch, arguments)

    def request_from(
        self, scratch: ScratchClaude, arguments: list[str], cwd: Path | None = None, seconds: float = 0
    ) -> Request:
        """Start a conversation in `scratch`, and return its first request."""
        if "--plugin-dir" in arguments:
            require(["sideloading"])
        run = scratch.converse(
            ["-p", "hi", *self.model_arguments, *arguments], seconds or PROBE_SECONDS, cwd=cwd
        )
        if not run.requests:
            raise self.failure(f"Claude Code sent no request: {run.outcome.last_line}")
        return Request.of(run.requests[0], run.log)


def require(needs: Iterable[str]) -> None:
    """Raise RedirectedError if an administrator's rule forbids one of `needs`."""
    if refusal := why_forbidden(needs):
        raise RedirectedError(refusal.cause, refusal.next_step)


def no_servers_arguments() -> list[str]:
    """The arguments that keep the user's and plugins' MCP servers from starting."""
    # managed-mcp.json shuts them out by itself, and makes the option fatal.
    return [] if "mcpServers" in settings.managed_servers().values else ["--strict-mcp-config"]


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
