"""Permission rules that stop applying when components move into a plugin, or the plugin gets another name."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.claude_code.permissions import includes, tool_of
from defer_tools_cli.claude_code.settings import SettingsFile, settings_files
from defer_tools_cli.components.file_kinds import Skills
from defer_tools_cli.components.json_kinds import McpServers
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.deferral.entries import server_prefix

# The lists under `permissions`. Where rules of several match, the earliest list decides.
_LISTS = ("deny", "ask", "allow")
_CALL = re.compile(r"(?P<tool>Skill|Agent|Task)\((?P<qualifier>/|skill:|subagent_type:)?(?P<pattern>.+)\)")
# After a skill's name, either of these makes the rule match every name that begins with it.
_PREFIX_MARKS = (":*", " *")


class StaleRule(NamedTuple):
    """A rule `old` in the list `listed_in` of a settings file, which lacks its new spelling, `new`."""

    file: Path
    listed_in: str
    old: str
    new: str

    @property
    def advice(self) -> str:
        return f'{self.file}: add "{self.new}" to permissions.{self.listed_in}, beside "{self.old}"'

    def as_json(self) -> dict[str, str]:
        return {"file": str(self.file), "list": self.listed_in, "old": self.old, "new": self.new}


class Respelling:
    """The names of `plugin`'s components, from those in the plugin `old` to those in the plugin `new`.

    An empty `old` stands for a project's or a user's own components, which have no prefix.
    """

    def __init__(self, plugin: Plugin, old: str, new: str) -> None:
        self._plugin, self._old, self._new = plugin, old, new

    def stale_rules(self, files: Iterable[SettingsFile]) -> list[StaleRule]:
        stale = []
        for file in files:
            as_strict: list[str] = []
            for listed_in in _LISTS:
                rules = _rules_in(file, listed_in)
                as_strict += rules
                stale += [
                    StaleRule(file=file.path, listed_in=listed_in, old=rule, new=new)
                    for rule in rules
                    for new in self._respell(rule)
                    if not any(_covers(present, new) for present in as_strict)
                ]
        return list(dict.fromkeys(stale))

    @property
    def changes_names(self) -> bool:
        """Whether the plugin has anything that a rule can name."""
        return bool(self._servers) or any(self._names.values())

    def still_applies(self, rule: StaleRule) -> bool:
        """Whether `rule` denies a skill by the `name` in its frontmatter, which works without a prefix."""
        call = _CALL.fullmatch(rule.old)
        if not call or call["tool"] != "Skill" or call["qualifier"] == "skill:" or rule.listed_in != "deny":
            return False
        name = call["pattern"].removesuffix(":*").removesuffix(" *")
        return any(file.root.text("name") == name for file in Skills.of(self._plugin).documents)

    def _respell(self, rule: str) -> list[str]:
        """The rules that do under the new names what `rule` did under the old."""
        call = _CALL.fullmatch(rule)
        return self._respell_call(call) if call else self._respell_tool(rule)

    def _respell_tool(self, rule: str) -> list[str]:
        literal, wildcard, _ = tool_of(rule).partition("*")
        old_stem, new_stem = tool_stem(self._old), tool_stem(self._new)
        if not literal.startswith("mcp__"):
            return []
        for server in self._servers:
            prefix = old_stem + server_prefix(server).removeprefix("mcp__")
            is_whole_server = prefix == f"{literal}__"
            if is_whole_server or literal.startswith(prefix) or (wildcard and prefix.startswith(literal)):
                # The wildcard may come before the end of the stem, as in mcp__plugin_old*.
                return [new_stem + rule[min(len(literal), len(old_stem)) :]]
        return []

    def _respell_call(self, call: re.Match[str]) -> list[str]:
        pattern, old_stem = call["pattern"], f"{self._old}:" if self._old else ""
        mark = pattern[-2:] if pattern.endswith(_PREFIX_MARKS) else ""
        respelt = []
        for name in self._names[tool_of(call[0])]:
            # In a project an agent goes by its name alone. In a plugin, its subfolders come before that.
            is_bare = not self._old and call["tool"] != "Skill"
            old_name = name.rpartition(":")[2] if is_bare else old_stem + name
            new_name = f"{self._new}:{name}"
            if not _selects(call, pattern, old_name) or _selects(call, pattern, new_name):
                continue
            # A wildcard is kept where it can be, so that the rule also covers components added later.
            with_new_prefix = f"{self._new}:{pattern.removeprefix(old_stem)}"
            if pattern == self._old + mark:
                with_new_prefix = self._new + mark
            chosen = with_new_prefix if _selects(call, with_new_prefix, new_name) else new_name
            respelt.append(f"{call['tool']}({call['qualifier'] or ''}{chosen})")
        return respelt

    @cached_property
    def _servers(self) -> list[str]:
        return [name for name, _ in McpServers.of(self._plugin).servers]

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        """What the tools Skill and Agent can call, without the plugin's prefix."""
        names: dict[str, list[str]] = {"Skill": [], "Agent": []}
        for kind in (kind.of(self._plugin) for kind in KINDS if kind.called_with):
            for component in kind.components():
                names[kind.called_with] += kind.offered_as(component)
        return names


def warnings_about_rules(plugin: Plugin, old: str, new: str) -> list[str]:
    """What to say when users of the plugin `old` get `plugin`, called `new`, in its place."""
    respelling = Respelling(plugin, old, new)
    if not respelling.changes_names:
        return []
    for_everyone = (
        f"Permission rules that name {old}'s tools, skills or agents do not apply to {new}'s. "
        "Before users update, `dtm settings --check FILE` gives the rules to add to their settings."
    )
    return [for_everyone, *(rule.advice for rule in respelling.stale_rules(settings_files()))]


def _rules_in(file: SettingsFile, listed_in: str) -> list[str]:
    rules = file.table("permissions").get(listed_in)
    return [rule.strip() for rule in rules if isinstance(rule, str)] if isinstance(rules, list) else []


def tool_stem(plugin: str) -> str:
    """What comes before a server's name in the names of its tools."""
    return server_prefix(f"plugin:{plugin}:").removesuffix("__") if plugin else "mcp__"


def _selects(call: re.Match[str], pattern: str, name: str) -> bool:
    """Whether a rule of the form of `call`, with `pattern` in it, applies to the skill or agent `name`."""
    if call["qualifier"] in ("skill:", "subagent_type:"):
        return fnmatchcase(name, pattern)
    if call["tool"] == "Skill" and pattern.endswith(_PREFIX_MARKS):
        return name.startswith(pattern[:-2])
    return name == pattern


def _covers(present: str, wanted: str) -> bool:
    """Whether the rule `present` makes the rule `wanted` needless."""
    call, wanted_call = _CALL.fullmatch(present), _CALL.fullmatch(wanted)
    if not call or not wanted_call or call["pattern"] == "*":
        return includes(present, wanted)
    name = wanted_call["pattern"].removesuffix(":*").removesuffix(" *")
    return tool_of(present) == tool_of(wanted) and _selects(call, call["pattern"], name)
