"""Running the `claude` command."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.concurrency import raise_if_cancelled
from defer_tools_cli.system.files import decode, encode
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.processes import end_session

INSTALL_CLAUDE = "Install Claude Code (https://claude.com/claude-code) and put `claude` on PATH."
_PLUGIN_COMMAND_SECONDS = 180


class HungError(DtmError):
    """Claude Code did not finish within its time limit."""


@dataclass(frozen=True)
class ClaudeResult:
    """The exit code and output of one run of `claude`."""

    code: int
    stdout: str
    stderr: str

    @property
    def last_line(self) -> str:
        """The last line of stderr, else of stdout, else the exit code, for an error message."""
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        return lines[-1][:300] if lines else f"exit code {self.code}"


@dataclass(frozen=True)
class Claude:
    path: str
    # Paths in the user's home, without which a version manager's shim does not start.
    needs_from_home: tuple[str, ...] = ()

    @classmethod
    def find(cls) -> "Claude":
        path = HOST.find_program("claude")
        if not path:
            raise DtmError("There is no `claude` on PATH.", INSTALL_CLAUDE)
        return cls(path)

    def run(
        self,
        arguments: Sequence[str],
        timeout: float,
        environment: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        typed: str = "",
    ) -> ClaudeResult:
        """Run `claude` with `typed` as its input, and leave no process behind, whatever happens."""
        # Files rather than pipes, which a surviving child would hold open.
        with (
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
            tempfile.TemporaryFile() as stdin,
        ):
            stdin.write(encode(typed))
            stdin.seek(0)
            process = subprocess.Popen(
                [self.path, *arguments],
                env=environment,
                cwd=cwd,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
            try:
                deadline = time.monotonic() + timeout
                while process.poll() is None:
                    time.sleep(0.005)
                    raise_if_cancelled()
                    if time.monotonic() > deadline:
                        raise HungError(
                            f"{self.path} hung: it gave no answer in {timeout:g} s.",
                            "Check that `claude --version` and `claude -p hi` work.",
                        )
            finally:
                end_session(process)
            stdout.seek(0)
            stderr.seek(0)
            return ClaudeResult(process.returncode, decode(stdout.read()), decode(stderr.read()))

    def plugin(
        self, *arguments: str, environment: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> Any:
        """The JSON result of `claude plugin ...`, by default on the user's own configuration."""
        outcome = self.run(["plugin", *arguments, "--json"], _PLUGIN_COMMAND_SECONDS, environment, cwd)
        command = f"`claude plugin {' '.join(arguments)}`"
        # Commands that change something print other lines before their result.
        start = re.search(r"^[\[{]", outcome.stdout, re.MULTILINE)
        try:
            result = json.loads(outcome.stdout[start.start() :] if start else "")
        except ValueError:
            raise DtmError(
                f"{command} gave no JSON: {outcome.last_line}", "Run `claude update`: it may be too old."
            ) from None
        if outcome.code:
            said = result.get("message") if isinstance(result, dict) else None
            problem = str(said or outcome.last_line)
            raise DtmError(f"{command} failed: {problem}", advice_on_policy(problem))
        return result


def advice_on_policy(problem: str) -> str:
    """The next step, if Claude Code's message says that managed settings refused a marketplace."""
    if "blocked by enterprise policy" not in problem:
        return ""
    return "Ask your administrator: strictKnownMarketplaces or blockedMarketplaces in the managed settings forbids it."


def as_typed(command: list[str]) -> str:
    """The `claude plugin ...` command line with these arguments, quoted for the user to paste."""
    return HOST.command_line(["claude", "plugin", *command])
