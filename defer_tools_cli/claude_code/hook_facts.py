"""What each hook event supports, as `scripts/try_hooks.py` found it in the real Claude Code."""

import json
import re
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.claude_code import names

_PLAIN = re.compile(r"[\w |,-]*", re.ASCII)
# Regular expressions like these could backtrack almost without end.
_TOO_INTRICATE = re.compile(r"\)[*+{]|(?:[*+{].*){7}")


class EventFacts(NamedTuple):
    """The types of handler that an event runs, whether it supports `if`, and how its matcher works.

    `matcher` is the field of the input that a matcher is compared with, and `values` are all that this field
    can have.
    """

    handlers: list[str]
    takes_if: bool
    matcher: str | None
    values: list[str] | None = None


@cache
def facts_of(event: str) -> EventFacts | None:
    """What `event` supports, or None if the script could not trigger it."""
    found = _recorded().get(event)
    return EventFacts(**found) if found else None


def ignores_matcher(event: str) -> bool:
    facts = facts_of(event)
    return facts is not None and facts.matcher is None


def takes_if(event: str) -> bool:
    """Whether hooks on `event` support an `if` condition."""
    facts = facts_of(event)
    return facts.takes_if if facts else event in names.TOOL_EVENTS


def names_in(matcher: str) -> list[str] | None:
    """The names that a plain matcher lists, or None for a regular expression."""
    return (
        [name.strip() for name in re.split("[|,]", matcher) if name.strip()]
        if _PLAIN.fullmatch(matcher)
        else None
    )


def matching(matcher: str, values: Iterable[str]) -> list[str] | None:
    """The `values` that `matcher` accepts, or None if dtm cannot tell."""
    listed = names_in(matcher)
    if matcher in ("", "*"):
        return list(values)
    if listed is not None:
        return [value for value in values if value in listed or (value == "Agent" and "Task" in listed)]
    if len(matcher) > 1000 or _TOO_INTRICATE.search(matcher):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(filter(re.compile(matcher).search, values))
    except (re.error, RecursionError, OverflowError):
        return None


@cache
def _recorded() -> Any:
    """The contents of hook_facts.json, by event."""
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())["events"]
