"""One conversation's context window: what is in it, and what each request makes each part pay."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from defer_tools_cli.context.cost.prices import Prices
from defer_tools_cli.context.transcripts import Row, prompt_tokens

# A growth that is further than this factor from what the new text should take has another cause.
_TOLERANCE = 2


class Owner(NamedTuple):
    kind: Literal["plugin", "server", "memory", "other"]
    name: str


class Source(NamedTuple):
    """Whose text it is, and what for. `repeat_of` is the event of a hook whose text was in context already."""

    owner: Owner
    purpose: str
    repeat_of: str = ""


CLAUDE_CODE = Owner("other", "Claude Code")
UNATTRIBUTED = Owner("other", "unattributed")
CONVERSATION = Source(Owner("other", "the conversation"), "prompts, replies and results")
UNTRACED = Source(UNATTRIBUTED, "text that transcripts lack")


@dataclass(slots=True)
class Spent:
    tokens: float = 0
    usd: float = 0

    def add(self, tokens: float, usd: float) -> None:
        self.tokens += tokens
        self.usd += usd


@dataclass(slots=True)
class _Segment:
    """Some text in the window, with the window's counters as they were when it last paid."""

    source: Source
    bytes: int
    tokens: float
    requests: int
    read_usd: float


class Window:
    """Divides each request's recorded tokens among the sources in it, and adds them to `spent`.

    Every token owes the price of a cache read, which is kept as a running sum and paid in `settle`. Those that
    the cache lacked are the last ones, and pay the difference at once. So a request takes no longer in a long
    conversation.
    """

    def __init__(self, spent: defaultdict[Source, Spent]) -> None:
        self._spent = spent
        self._segments: list[_Segment] = []
        self._head: Counter[Source] = Counter()
        self._head_segments = 0
        self._waiting: defaultdict[Source, int] = defaultdict(int)
        self._tokens = 0.0
        self._tokens_per_byte = 0.0
        self._must_rebuild = True
        self._requests, self._read_usd = 0, 0.0

    def add(self, source: Source, size: int) -> None:
        """Add `size` bytes, which the next request sends for the first time."""
        self._waiting[source] += size

    def set_head(self, head: Counter[Source]) -> None:
        """Set the bytes of the tools and system prompt, which come before all messages."""
        if head is not self._head and head != self._head:
            self._head, self._must_rebuild = head, True

    def clear(self) -> None:
        """Forget the messages, as a compaction does."""
        self.settle()
        self._segments, self._head_segments, self._must_rebuild = [], 0, True
        self._waiting.clear()

    def fit(self, tokens: int, unexplained: Source = UNTRACED) -> None:
        """Take in the new text, so that the window has the `tokens` that a request recorded."""
        new_bytes, growth = sum(self._waiting.values()), tokens - self._tokens
        rate = self._tokens_per_byte
        if self._must_rebuild:
            self._rebuild(tokens)
            # A compaction keeps the last few messages, without new rows for them.
            rate, unexplained = self._tokens_per_byte, CONVERSATION if self._head else UNTRACED
        elif new_bytes and growth > 0:
            recorded = growth / new_bytes
            if not rate or rate / _TOLERANCE <= recorded <= rate * _TOLERANCE:
                rate = recorded
        for source, size in self._waiting.items():
            self._append(source, size, size * rate)
        self._waiting.clear()
        if tokens - self._tokens >= 1:
            self._append(unexplained, 0, tokens - self._tokens)
        elif self._tokens - tokens >= 1:
            self._shrink_to(tokens)

    def charge(self, usage: Row, prices: Prices) -> None:
        """Pay for what the request that was just fitted sent."""
        self._requests += 1
        self._read_usd += prices.read
        uncached: float = prompt_tokens(usage) - int(usage.get("cache_read_input_tokens") or 0)
        surcharge = prices.of_uncached(usage) / uncached - prices.read if uncached else 0
        for segment in reversed(self._segments):
            if uncached <= 0:
                break
            self._spent[segment.source].usd += min(uncached, segment.tokens) * surcharge
            uncached -= segment.tokens

    def settle(self) -> None:
        """Pay for the cache reads so far."""
        for segment in self._segments:
            self._spent[segment.source].add(
                tokens=segment.tokens * (self._requests - segment.requests),
                usd=segment.tokens * (self._read_usd - segment.read_usd),
            )
            segment.requests, segment.read_usd = self._requests, self._read_usd

    def _append(self, source: Source, size: int, tokens: float) -> None:
        self._segments.append(_Segment(source, size, tokens, self._requests, self._read_usd))
        self._tokens += tokens

    def _rebuild(self, tokens: int) -> None:
        """Put the current head before the messages. The first request that has one gives the tokens a byte."""
        self.settle()
        messages = self._segments[self._head_segments :]
        if self._head and not self._tokens_per_byte:
            size = sum([*self._head.values(), *self._waiting.values(), *(old.bytes for old in messages)])
            self._tokens_per_byte = tokens / size
            for segment in messages:
                segment.tokens = segment.bytes * self._tokens_per_byte
        self._segments, self._tokens = [], sum(segment.tokens for segment in messages)
        for source, size in self._head.items():
            self._append(source, size, size * self._tokens_per_byte)
        self._segments += messages
        self._head_segments, self._must_rebuild = len(self._head), False

    def _shrink_to(self, tokens: int) -> None:
        """Claude Code drops old thinking and results without a row, so the conversation shrinks first."""
        self.settle()
        excess = self._tokens - tokens
        shrinking = [segment for segment in self._segments if segment.source in (CONVERSATION, UNTRACED)]
        if sum(segment.tokens for segment in shrinking) < excess:
            shrinking = self._segments
        kept = 1 - excess / sum(segment.tokens for segment in shrinking)
        for segment in shrinking:
            segment.tokens *= kept
        self._tokens = tokens
