"""Replaying transcripts, to learn what each source cost and how often each plugin was used."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from defer_tools_cli.claude_code.request import size_of
from defer_tools_cli.context.cost.prices import PriceList
from defer_tools_cli.context.cost.sources import BUILT_IN, Sources, content_bytes, hook_owner, listed_names
from defer_tools_cli.context.cost.window import (
    CLAUDE_CODE,
    CONVERSATION,
    UNATTRIBUTED,
    Owner,
    Source,
    Spent,
    Window,
)
from defer_tools_cli.context.hook_owners import HookText
from defer_tools_cli.context.transcripts import (
    NAMING_KEYS,
    WRONG_SHAPE,
    Row,
    Transcript,
    TranscriptReader,
    find_transcripts,
    prompt_tokens,
    time_of,
)
from defer_tools_cli.deferral.entries import REPEATING_EVENTS
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.reporting import Progress, unreported

_COMMAND = re.compile(r"(?:<command-message>.*?</command-message>\s*)?<command-name>(.*?)</command-name>")
_COMPACTION = Source(CLAUDE_CODE, "compaction")
_UNLISTED = Source(UNATTRIBUTED, "requests that transcripts lack")
_CLOCK_SLACK = timedelta(seconds=1)
_ROUNDING_USD = 1e-6


class Ledger:
    """What the last `days` days of the transcripts below `projects` cost. It keeps no text of a conversation."""

    def __init__(self, projects: Path, days: int, progress: Progress = unreported) -> None:
        self.days, self.start = days, datetime.now(UTC) - timedelta(days=days)
        self.sources, self.prices = Sources(), PriceList()
        self.spent: defaultdict[Source, Spent] = defaultdict(Spent)
        self.uses: Counter[Owner] = Counter()
        self.hook_milliseconds: Counter[Owner] = Counter()
        self.usd_by_session: defaultdict[str, float] = defaultdict(float)
        self.older_requests = 0
        # Claude Code's own running total: at the end of each run, by its last request, and by its start.
        self.total_after: dict[str, float] = {}
        self.total_by_start: dict[int, float] = {}
        self._seen: set[int] = set()
        found = find_transcripts(projects, "**/*.jsonl")
        recent = [transcript for transcript in found if transcript.modified >= self.start.timestamp()]
        self.reader = TranscriptReader(progress, sum(transcript.size for transcript in recent))
        # Claude Code's total for a conversation includes its subagents, and a fork repeats its parent's rows.
        for transcript in sorted(recent, key=lambda one: (not one.is_subagent, _begins_with_copies(one))):
            _Replay(self, transcript).run()

    def is_new(self, row: Row, identity: str) -> bool:
        """Whether `row` is within the days asked for, and nothing with `identity` was counted before."""
        is_new = hash(identity) not in self._seen and time_of(row) >= self.start
        self._seen.add(hash(identity))
        return is_new


def _begins_with_copies(transcript: Transcript) -> bool:
    """Whether the first answer has no record of its request before it, as in a fork."""
    with suppress(OSError), transcript.path.open("rb") as file:
        for line in file:
            if b'"api-request"' in line or b'"assistant"' in line:
                return b'"api-request"' not in line
    return False


class _Replay:
    """Reads one transcript into the ledger."""

    def __init__(self, ledger: Ledger, transcript: Transcript) -> None:
        self._ledger, self._sources, self._transcript = ledger, ledger.sources, transcript
        self._window = Window(ledger.spent)
        self._session = self._project = self._request = self._agent_prompt = ""
        self._is_charged, self._output_tokens = False, 0
        self._heads: dict[str, Counter[Source]] = {}
        self._head_of_request: dict[str, Counter[Source]] = {}
        self._has_head = False
        self._schemas_sent: set[str] = set()
        self._listed: frozenset[str] = frozenset()
        self._hook_rows: list[Row] = []
        self._hook_texts: set[int] = set()
        self._callees: dict[str, Source] = {}
        self._unlisted_uses: dict[str, Owner] = {}
        self._invoked: Source | None = None
        # The part of Claude Code's running total that is not this transcript's. None if it is not known.
        self._inherited_usd: float | None = 0.0
        self._last_total: tuple[int, float] | None = None

    def run(self) -> None:
        handlers = {
            "attachment": self._on_attachment,
            "user": self._on_user,
            "assistant": self._on_assistant,
            "system": self._on_system,
            "api-request-shape": self._on_shape,
            "api-request": self._on_request,
            "cost-state": self._on_total,
        }
        for row in self._ledger.reader.rows(self._transcript):
            if handler := handlers.get(row["type"]):
                try:
                    self._project = row.get("cwd", self._project)
                    handler(row)
                except WRONG_SHAPE:
                    self._ledger.reader.skipped["unknown_rows"] += 1
        self._take_hook_rows()
        self._window.settle()
        self._add_unlisted_requests()

    def _on_attachment(self, row: Row) -> None:
        attachment = row["attachment"]
        if "hookEvent" in attachment:
            self._hook_rows.append(row)
        elif attachment["type"] == "prompt_snapshot" and self._transcript.is_subagent:
            self._agent_prompt = attachment["systemPrompt"][0]
        elif row.get("rendered"):
            if names := listed_names(attachment):
                self._listed |= names
            for source, size in self._sources.of_attachment(row).items():
                self._window.add(source, size)

    def _take_hook_rows(self) -> None:
        """Trace the hooks since the last request. They are taken together, since one row explains another."""
        rows, self._hook_rows = self._hook_rows, []
        if not rows:
            return
        try:
            owners = self._sources.hooks(self._project)
            for said in owners.texts_in(rows):
                self._add_hook_text(said)
            # The hooks of one firing run side by side, so a plugin's slowest is the wait.
            waits: defaultdict[tuple[Owner, str, str], int] = defaultdict(int)
            for row in rows:
                hook = row["attachment"]
                if hook.get("durationMs") and self._ledger.is_new(row, row["uuid"]):
                    name = owners.owner_of(hook["hookEvent"], hook.get("command", ""), hook.get("stdout", ""))
                    firing = hook_owner(name), hook["hookEvent"], hook.get("toolUseID")
                    waits[firing] = max(waits[firing], hook["durationMs"])
            for (owner, _, _), milliseconds in waits.items():
                self._ledger.hook_milliseconds[owner] += milliseconds
        except WRONG_SHAPE:
            self._ledger.reader.skipped["unknown_rows"] += 1

    def _add_hook_text(self, said: HookText) -> None:
        key = hash((said.output, said.text))
        is_repeat = said.output and said.event in REPEATING_EVENTS and key in self._hook_texts
        self._hook_texts.add(key)
        source = Source(hook_owner(said.owner), f"{said.event} hooks", said.event if is_repeat else "")
        if said.owner != MOD_NAME:
            self._window.add(source, said.bytes)
            return
        # What the mod attaches to a prompt are other plugins' descriptions.
        sizes = self._sources.of_listing(said.text, self._listed, self._project).copy()
        sizes[Source(source.owner, "listing")] += max(0, said.bytes - sizes.total())
        for source, size in sizes.items():
            self._window.add(source, size)

    def _on_user(self, row: Row) -> None:
        content = row["message"]["content"]
        if row.get("isMeta"):
            skill = self._callees.get(row.get("sourceToolUseID", ""), self._invoked)
            self._window.add(skill or CONVERSATION, content_bytes(content))
            self._invoked = None
        elif isinstance(content, str):
            command = _COMMAND.match(content)
            self._invoked = self._use_named(command[1], row, row["uuid"]) if command else None
            self._window.add(CONVERSATION, content_bytes(content))
        else:
            for block in content:
                if block.get("is_error") and (owner := self._unlisted_uses.get(block.get("tool_use_id"))):
                    # Claude called a name that does not exist.
                    self._ledger.uses -= Counter([owner])
                callee = self._callees.get(block.get("tool_use_id"), CONVERSATION)
                self._window.add(
                    callee if callee.purpose == "results" else CONVERSATION, content_bytes(block)
                )

    def _use_named(self, name: str, row: Row, identity: str) -> Source | None:
        """Count a use of the skill, command or agent `name`, and return the source of its text if a plugin's."""
        name = name.lstrip("/")
        if ":" not in name and name not in self._listed:
            # A skill can be called without its plugin's name, if no other has the same.
            meant = {listed for listed in self._listed if listed.endswith(f":{name}")}
            name = meant.pop() if len(meant) == 1 else name
        owner = self._sources.of_name(name, self._project)
        if owner and self._ledger.is_new(row, identity):
            self._ledger.uses[owner] += 1
            if name not in self._listed:
                self._unlisted_uses[identity] = owner
        return Source(owner, "skill text") if owner else None

    def _on_assistant(self, row: Row) -> None:
        message = row["message"]
        usage = message.get("usage") or {}
        # Claude Code's own messages, such as errors, have no tokens. One answer may have several rows.
        if prompt_tokens(usage):
            if message["id"] != self._request:
                self._begin_request(row)
            if self._is_charged:
                self._charge_output(message["model"], usage)
        self._window.add(CONVERSATION, content_bytes(message["content"]))
        for block in message["content"]:
            if isinstance(block, dict) and block["type"] == "tool_use":
                self._on_call(block, row)

    def _on_call(self, call: Row, row: Row) -> None:
        if key := NAMING_KEYS.get(call["name"]):
            source = self._use_named(str(call["input"].get(key, "")), row, call["id"])
            if source and call["name"] == "Skill":
                self._callees[call["id"]] = self._invoked = source
        elif owner := self._sources.of_tool(call["name"]):
            self._callees[call["id"]] = Source(owner, "results")
            self._ledger.uses[owner] += self._ledger.is_new(row, call["id"])

    def _begin_request(self, row: Row) -> None:
        message, ledger = row["message"], self._ledger
        self._session, self._request, self._invoked = str(row["sessionId"]), message["id"], None
        self._take_hook_rows()
        if head := self._head_of_request.pop(row.get("requestRef", ""), None):
            self._window.set_head(head)
            self._has_head = True
        self._window.fit(prompt_tokens(message["usage"]))
        self._is_charged = ledger.is_new(row, self._request)
        if self._is_charged:
            ledger.older_requests += not self._has_head
            self._charge_prompt(message["model"], message["usage"])
        else:
            self._inherited_usd = ledger.total_after.get(self._request)

    def _charge_prompt(self, model: str, usage: Row) -> None:
        prices = self._ledger.prices.of(model)
        self._window.charge(usage, prices)
        cached = int(usage.get("cache_read_input_tokens") or 0)
        self._ledger.usd_by_session[self._session] += cached * prices.read + prices.of_uncached(usage)
        self._output_tokens = 0

    def _charge_output(self, model: str, usage: Row, source: Source = CONVERSATION) -> None:
        """Pay for the tokens of the answer that no earlier row of it had."""
        tokens = max(0, int(usage.get("output_tokens") or 0) - self._output_tokens)
        usd = tokens * self._ledger.prices.of(model).output
        self._output_tokens += tokens
        self._ledger.spent[source].add(tokens, usd)
        self._ledger.usd_by_session[self._session] += usd

    def _on_shape(self, row: Row) -> None:
        self._heads[row["shapeHash"]] = self._sources.of_head(row["shape"])
        # A deferred tool's schema joins the messages once it has been searched for.
        for tool in row["shape"].get("tools") or ():
            owner = self._sources.of_tool(tool["name"])
            if owner and tool.get("defer_loading") and tool["name"] not in self._schemas_sent:
                self._schemas_sent.add(tool["name"])
                self._window.add(Source(owner, "tool schemas"), size_of(tool))

    def _on_request(self, row: Row) -> None:
        head = self._heads[row["shapeHash"]]
        agent = row.get("querySource", "").partition("agent:custom:")[2]
        if owner := self._sources.of_name(agent, self._project):
            size = content_bytes(self._agent_prompt)
            head = head - Counter({BUILT_IN: size}) + Counter({Source(owner, "agent text"): size})
        self._head_of_request[row["id"]] = head

    def _on_system(self, row: Row) -> None:
        if row.get("subtype") == "compact_boundary":
            self._take_hook_rows()
            if self._ledger.is_new(row, row["uuid"]) and not self._transcript.is_subagent:
                self._charge_compaction(row)
            self._window.clear()
            self._hook_texts.clear()
            self._schemas_sent.clear()
        elif row.get("subtype") == "stop_hook_summary" and self._ledger.is_new(row, row["uuid"]):
            owners, waits = self._sources.hooks(self._project), Counter[Owner]()
            for hook in row["hookInfos"]:
                owner = hook_owner(owners.owner_of("Stop", hook["command"]))
                waits[owner] = max(waits[owner], hook.get("durationMs", 0))
            self._ledger.hook_milliseconds.update(waits)

    def _charge_compaction(self, boundary: Row) -> None:
        """Pay for the requests that wrote the summary, which are recorded in a file of their own."""
        ended = time_of(boundary)
        began = ended - timedelta(milliseconds=boundary.get("compactMetadata", {}).get("durationMs", 0))
        model = ""
        for record in find_transcripts(self._transcript.path.with_suffix(""), "subagents/model-calls/*"):
            for row in TranscriptReader().rows(record):
                with suppress(*WRONG_SHAPE):
                    call = row["attachment"]
                    model = call.get("sent", {}).get("model", model)
                    is_meanwhile = began - _CLOCK_SLACK <= time_of(row) <= ended + _CLOCK_SLACK
                    if call["source"] == "compact" and is_meanwhile and prompt_tokens(call["came"]["usage"]):
                        self._charge_summary(row, model)

    def _charge_summary(self, row: Row, model: str) -> None:
        usage = row["attachment"]["came"]["usage"]
        if self._ledger.is_new(row, row["uuid"]):
            self._window.fit(prompt_tokens(usage), unexplained=_COMPACTION)
            self._charge_prompt(model, usage)
            self._charge_output(model, usage, _COMPACTION)

    def _on_total(self, row: Row) -> None:
        self._last_total = int(row["startTime"]), float(row["totalCostUSD"])
        self._ledger.total_after.setdefault(self._request, self._last_total[1])

    def _add_unlisted_requests(self) -> None:
        """Add what Claude Code's own total has beyond the requests read, such as those for titles."""
        if self._last_total is None or self._inherited_usd is None or not self._is_charged:
            return
        ledger, (start, total) = self._ledger, self._last_total
        # A conversation that carries on another's total may repeat none of its rows.
        inherited = self._inherited_usd or ledger.total_by_start.get(start, 0)
        ledger.total_by_start[start] = total
        missing = total - inherited - ledger.usd_by_session[self._session]
        if missing > _ROUNDING_USD and not ledger.prices.why_unknown:
            ledger.spent[_UNLISTED].usd += missing
