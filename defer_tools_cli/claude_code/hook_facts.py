"""What each hook event supports, as `scripts/try_hooks.py` found it in the real Claude Code."""

import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import regress

from defer_tools_cli.claude_code import names

_LONGEST_REGEX = 1000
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
    if len(matcher) > _LONGEST_REGEX or _TOO_INTRICATE.search(matcher) or regex_problem(matcher):
        return None
    regex = regress.Regex(_well_formed(matcher))
    return [value for value in values if regex.find(_well_formed(value))]


def regex_problem(pattern: str) -> str | None:
    """Why JavaScript refuses `pattern` as a regular expression, or None unless that is certain."""
    # The parser recurses, and a far longer pattern could overflow its stack.
    if len(pattern) <= _LONGEST_REGEX:
        try:
            regress.Regex(_well_formed(pattern))
        except regress.RegressError as error:
            return str(error).lower()
    return None


def _well_formed(text: str) -> str:
    """`text` without lone surrogates, which JSON allows and regress does not."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


@cache
def _recorded() -> Any:
    """The contents of hook_facts.json, by event."""
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())["events"]
