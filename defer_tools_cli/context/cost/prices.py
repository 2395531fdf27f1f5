"""A model's prices, learnt by having Claude Code price a usage that the stub API reports."""

import json
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

from defer_tools_cli.claude_code import settings
from defer_tools_cli.claude_code.probe import PROBE_SECONDS, Probe, no_servers_arguments
from defer_tools_cli.claude_code.scratch import scratch_claude
from defer_tools_cli.claude_code.stub_api import Billed, Json
from defer_tools_cli.context.transcripts import WRONG_SHAPE
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.concurrency import run_concurrently
from defer_tools_cli.system.userdirs import cache_folder

_FORMAT = 1
_TOKENS = 10_000
_USAGES: dict[str, Json] = {
    "input": {"input_tokens": _TOKENS},
    "output": {"output_tokens": _TOKENS},
    "read": {"cache_read_input_tokens": _TOKENS},
    "write": {"cache_creation_input_tokens": _TOKENS},
    "hour_write": {
        "cache_creation_input_tokens": _TOKENS,
        "cache_creation": {"ephemeral_1h_input_tokens": _TOKENS, "ephemeral_5m_input_tokens": 0},
    },
}


class Prices(NamedTuple):
    """Dollars for one token. `read`, `write` and `hour_write` are the cache's."""

    input: float = 0
    output: float = 0
    read: float = 0
    write: float = 0
    hour_write: float = 0

    def of_uncached(self, usage: Json) -> float:
        """The dollars for all that a request sent and the cache did not have."""
        for_an_hour = int((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0)
        written = int(usage.get("cache_creation_input_tokens") or 0) - for_an_hour
        plain = int(usage.get("input_tokens") or 0)
        return plain * self.input + written * self.write + for_an_hour * self.hour_write


class PriceList:
    """Probes once for each model, and remembers. `why_unknown` says why some model has no prices."""

    def __init__(self) -> None:
        self.why_unknown = ""
        self._path = cache_folder() / "prices.json"
        self._known: dict[str, Prices] = {}
        stored = settings.read_file("user", self._path)
        if stored.values.get("format") == _FORMAT:
            with suppress(*WRONG_SHAPE):
                models = stored.table("models").items()
                self._known = {model: Prices._make(map(float, prices)) for model, prices in models}

    def of(self, model: str) -> Prices:
        """The prices of `model`, which are all 0 if they cannot be learnt."""
        if model not in self._known and not self.why_unknown:
            try:
                runs = [partial(self._price, self._probe, model, _USAGES[kind]) for kind in Prices._fields]
                self._known[model] = Prices._make(run_concurrently(runs, 3))
                self._remember()
            except DtmError as error:
                self.why_unknown = error.cause
        return self._known.get(model, Prices())

    @cached_property
    def _probe(self) -> Probe:
        return Probe.prepare()

    @staticmethod
    def _price(probe: Probe, model: str, usage: Json) -> float:
        billed = Billed(None, {"input_tokens": 0, "output_tokens": 0} | usage)
        arguments = ["-p", "hi", f"--model={model}", "--output-format=json", *no_servers_arguments()]
        with scratch_claude(probe.claude) as scratch:
            outcome = scratch.converse(arguments, PROBE_SECONDS, lambda request: billed).outcome
        with suppress(*WRONG_SHAPE):
            if dollars := float(json.loads(outcome.stdout)["total_cost_usd"]):
                return dollars / _TOKENS
        raise probe.failure(f"Claude Code gave no price for {model}.")

    def _remember(self) -> None:
        # If it cannot be written, the next run probes again.
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(json.dumps({"format": _FORMAT, "models": self._known}), encoding="ascii")
