"""Which plugin a hook's transcript row belongs to. A row has at most the hook's command, never its plugin."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

from defer_tools_cli.claude_code.settings import SettingsFile
from defer_tools_cli.components.json_kinds import Hooks
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.context.transcripts import WRONG_SHAPE
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.system.files import UnreadableError

# The owner of the hooks in settings files. No plugin's name has a space.
OWN_HOOKS = "your settings"
_MATCHES = "These may fit the task."
_CONTEXT_TYPES = ("hook_success", "hook_additional_context")
_SHORTEST_QUOTE, _LONGEST_QUOTE = 8, 80


class HookText(NamedTuple):
    """One hook's output as it was sent. `bytes` include Claude Code's framing. An unknown `owner` is None."""

    owner: str | None
    event: str
    text: str
    bytes: int
    # All that was sent as one output, which may be several hooks'. Empty for a block, a denial or an error.
    output: str = ""


class HookOwners:
    """Traces hooks to `plugins`, which are given by name, or to OWN_HOOKS. It never picks among equals."""

    def __init__(self, plugins: Mapping[str, Plugin], settings_files: Iterable[SettingsFile]) -> None:
        self._plugins = plugins
        self._declared: defaultdict[str, list[tuple[str, dict[str, Any]]]] = defaultdict(list)
        for name, plugin in plugins.items():
            for events in Hooks.of(plugin).event_maps:
                self._declare(name, events.value)
        for file in settings_files:
            self._declare(OWN_HOOKS, file.table("hooks"))
        self._declarers = cache(self._find_declarers)
        self._source = cache(self._read_source)
        self._author = lru_cache(1024)(self._find_author)

    def owner_of(self, event: str, command: str, output: str = "") -> str | None:
        """The owner of the hook that ran `command`. Its `output` decides between plugins with the same one."""
        return self._author(self._declarers(event, command), output)

    def texts_in(self, rows: Sequence[dict[str, Any]]) -> Iterator[HookText]:
        """What hooks sent in `rows`: the `attachment` rows between two of Claude's answers."""
        attachments = [row["attachment"] for row in rows]
        ran = [attachment for attachment in attachments if "command" in attachment]
        for row, attachment in zip(rows, attachments, strict=True):
            if "hookEvent" not in attachment or not row.get("rendered"):
                continue
            event, sent = attachment["hookEvent"], rendered_text(row)
            if attachment.get("hookName") == "prompt.submit":
                # A mod's text, and only the bundled mod's can be recognised.
                texts = [
                    (MOD_NAME if text.startswith(_MATCHES) else None, text) for text in attachment["content"]
                ]
            elif attachment["type"] == "hook_additional_context":
                texts = [(self._owner_of_context(event, text, ran), text) for text in attachment["content"]]
            else:
                blocking = attachment.get("blockingError") or attachment
                owner = self.owner_of(event, blocking.get("command", ""), attachment.get("stdout", ""))
                texts = [(owner, sent)]
            output = str(attachment.get("content")) if attachment["type"] in _CONTEXT_TYPES else ""
            whole = sum(len(text) for _, text in texts) or 1
            for owner, text in texts:
                size = len(sent.encode(errors="replace")) * len(text) // whole
                yield HookText(owner, event, text, size, output)

    def _owner_of_context(self, event: str, text: str, ran: list[dict[str, Any]]) -> str | None:
        same_event = [hook for hook in ran if hook.get("hookEvent") == event]
        for hook in same_event:
            if _additional_context(hook.get("stdout", "")) == text:
                # Two hooks that say the same each get one copy.
                ran.remove(hook)
                return self.owner_of(event, hook["command"], text)
        # A UserPromptSubmit hook that answers in JSON leaves no row, so it is one of those that left none.
        heard = {hook["command"] for hook in same_event}
        silent = (owner for owner, handler in self._declared[event] if heard.isdisjoint(_labels(handler)))
        # Its plugin may have been uninstalled since, so one that cannot answer so is not left as the only one.
        able = (owner for owner in silent if owner == OWN_HOOKS or "additionalContext" in self._source(owner))
        return self._author(frozenset(able), text)

    def _declare(self, owner: str, events: Any) -> None:
        with suppress(*WRONG_SHAPE):
            for event, groups in events.items():
                self._declared[event] += [(owner, dict(hook)) for group in groups for hook in group["hooks"]]

    def _find_declarers(self, event: str, command: str) -> frozenset[str]:
        return frozenset(owner for owner, handler in self._declared[event] if command in _labels(handler))

    def _find_author(self, candidates: frozenset[str], output: str) -> str | None:
        """The only candidate, or the only one whose files have some line of `output`."""
        if len(candidates) < 2:
            return next(iter(candidates), None)
        lines = (_additional_context(output) or output).splitlines()
        for line in sorted(lines, key=len, reverse=True)[:5]:
            quote = line.strip()[:_LONGEST_QUOTE]
            authors = [owner for owner in candidates if quote in self._source(owner)]
            if len(authors) == 1 and len(quote) >= _SHORTEST_QUOTE:
                return authors[0]
        return None

    def _read_source(self, owner: str) -> str:
        """The hooks of `owner` and, for a plugin, the text of its files."""
        texts = [str(hook) for hooks in self._declared.values() for name, hook in hooks if name == owner]
        if plugin := self._plugins.get(owner):
            for path, _ in plugin.tree.walk(plugin.folder or ""):
                with suppress(UnreadableError):
                    texts.append(plugin.tree.read_text(path))
        return "\n".join(texts)


def rendered_text(row: dict[str, Any]) -> str:
    """The text of an `attachment` row as it was sent, after any mod."""
    contents = (part["content"] for part in row.get("rendered") or ())
    return "".join(
        content if isinstance(content, str) else "".join(block.get("text", "") for block in content)
        for content in contents
    )


def _labels(handler: dict[str, Any]) -> list[str]:
    """What a transcript may have as the `command` of a declared hook."""
    labels = [str(handler[key]) for key in ("command", "statusMessage", "prompt", "url") if key in handler]
    if isinstance(arguments := handler.get("args"), list):
        labels.append(" ".join(map(str, [handler.get("command"), *arguments])))
    return labels


@lru_cache(256)
def _additional_context(stdout: str) -> str | None:
    with suppress(*WRONG_SHAPE):
        return str(json.loads(stdout)["hookSpecificOutput"]["additionalContext"])
    return None
