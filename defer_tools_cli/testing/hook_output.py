"""Whether Claude Code accepted and used what a hook printed."""

import json
import re
from contextlib import suppress

from defer_tools_cli.testing.driving import Recording
from defer_tools_cli.testing.verdicts import log_messages

_REFUSED = re.compile(
    r"Hook JSON output validation failed|Hook output looks like a JSON object|Hook returned incorrect event"
)
_IGNORED = re.compile(r"Hook JSON output had unrecognized keys \(ignored\): (.*?)\.(?: |$)")
_PARSED = "Hooks: Parsed initial response: "
# Alone, these ask for nothing.
_IDLE_KEYS = {"hookSpecificOutput", "hookSpecificOutput.hookEventName", "continue", "suppressOutput"}
_MEANT_AS_AN_ORDER = re.compile(
    r"context|decision|permission|message|reason|block|allow|deny|updated", re.IGNORECASE
)
_ORDERS = re.compile(r"""(?m)^\s*\{[^{}]*"(?:hookSpecificOutput|decision|systemMessage)"\s*:""")


def why_output_is_lost(event: str, recording: Recording) -> str | None:
    """Claude Code's reason for refusing or ignoring what the one hook on `event` printed, if it did."""
    rows = [row for row in recording.system_rows("hook_response") if row.get("hook_event") == event]
    messages = list(log_messages(recording.log))
    for message in messages:
        if refusal := _REFUSED.search(message):
            return message[refusal.start() :].partition("\n")[0].partition(" Full stdout")[0]
    # Some events have no row, and show their output only in the log.
    printed = [row.get("stdout", "") for row in rows] or [
        message.removeprefix(_PARSED) for message in messages if message.startswith(_PARSED)
    ]
    for output in printed:
        keys = _keys_of(output)
        if keys is None and _ORDERS.search(output):
            return "Its JSON has other output beside it, so all of it is taken for plain text."
        for ignored in filter(None, map(_IGNORED.match, messages)):
            names = set(ignored[1].split(", "))
            # Many hooks print their input back, figures of their own, or one thing in several tools' formats.
            if (
                keys
                and "session_id" not in keys
                and keys <= _IDLE_KEYS | names
                and any(map(_MEANT_AS_AN_ORDER.search, keys & names))
            ):
                return ignored.string
    return None


def _keys_of(output: str) -> set[str] | None:
    """The keys of a JSON object, with those of its hookSpecificOutput, or None if `output` is no such object."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(output), dict):
            inner = data.get("hookSpecificOutput")
            return {
                *data,
                *(f"hookSpecificOutput.{key}" for key in (inner if isinstance(inner, dict) else ())),
            }
    return None
