"""Measuring the user's first request, as it is or with a change."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from defer_tools_cli.claude_code import names, settings
from defer_tools_cli.claude_code.probe import Probe
from defer_tools_cli.claude_code.request import Request
from defer_tools_cli.context.own_setup import OwnSetup
from defer_tools_cli.context.parts import Part, divide
from defer_tools_cli.context.recent import read_recent
from defer_tools_cli.context.replica import Replica, Variant
from defer_tools_cli.deferral.entries import is_mcp_tool
from defer_tools_cli.deferral.known import remember_tools
from defer_tools_cli.reporting import Progress, unreported


class RequestMeter:
    """Measures the user's first request as it is, or with a change. Transcripts fill in for code that may not run."""

    def __init__(self, probe: Probe, run_code: bool) -> None:
        self.setup = OwnSetup()
        self.replica = Replica(probe, self.setup, run_code)
        self._recent = read_recent([settings.transcripts_folder(self.setup.project)])

    def measure(
        self, variants: Sequence[Variant], progress: Progress = unreported
    ) -> list[tuple[Request, list[Part]]]:
        """The first request of each variant, with its parts."""
        runs = [partial(self.replica.first_request, variant) for variant in variants]
        requests = self.replica.probe.side_by_side(runs, progress)
        remember_tools(filter(is_mcp_tool, [*requests[0].loaded, *requests[0].announced]))
        return [
            (request, divide(request, self.setup) + self._not_run(request, variant))
            for request, variant in zip(requests, variants, strict=True)
        ]

    def loaded_servers(self, request: Request) -> Counter[str]:
        """The bytes of each server's loaded tools, by their prefix."""
        sizes: Counter[str] = Counter()
        schemas = request.loaded if self.replica.run_code else self._recent.schemas
        for tool, size in schemas.items():
            prefix = next((prefix for prefix in self.setup.servers if tool.startswith(prefix)), None)
            if prefix and self.replica.lists.place_of(tool) != "deferred":
                sizes[prefix] += size
        return sizes

    def _not_run(self, request: Request, variant: Variant) -> list[Part]:
        """The parts that `request` lacks because their MCP servers or hooks did not run or answer.

        Their sizes come from transcripts, or are unknown.
        """
        if self.replica.run_code:
            present = [*request.loaded, *request.announced]
            silent = (
                name
                for prefix, name in self.setup.servers.items()
                if not any(tool.startswith(prefix) for tool in present)
            )
            return [Part("mcp", name, 0, "unknown") for name in silent]
        lists, recent, parts = self.replica.lists_with(variant), self._recent, []
        can_defer = names.TOOL_SEARCH in request.loaded
        for prefix, name in self.setup.servers.items():
            if variant.without and name.startswith(f"plugin:{variant.without.partition('@')[0]}:"):
                continue
            tools = [tool for tool in recent.tools if tool.startswith(prefix)]
            loaded = {
                tool
                for tool in tools
                if tool in recent.schemas and not (can_defer and lists.place_of(tool) == "deferred")
            }
            # Two more for a comma and a space, or for an escaped line end.
            size = sum((recent.schemas[tool] if tool in loaded else len(tool)) + 2 for tool in tools)
            parts.append(Part("mcp", name, size, "transcripts" if tools else "unknown"))
        if self.setup.has_hooks:
            parts.append(
                Part(
                    "hooks",
                    "hooks' output",
                    recent.hook_bytes or 0,
                    "unknown" if recent.hook_bytes is None else "transcripts",
                )
            )
        return parts
