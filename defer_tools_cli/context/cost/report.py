"""The ledger as rows that add up, and the steps that would have saved most."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.context.cost.ledger import Ledger
from defer_tools_cli.context.cost.window import Owner, Spent
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.deferral.releases import first_copy
from defer_tools_cli.deferral.scopes import Combined, read_layers

_MOST_STEPS = 3
# Transcripts show each use of these. Any other component, such as a hook, may do its job unseen.
_CALLED_KINDS = ("skill", "command", "agent", "mcp", "shell")


@dataclass
class Account:
    """All that one plugin, server, memory file or other source cost. `parts` are by purpose."""

    owner: Owner
    uses: int
    hook_seconds: float
    total: Spent = field(default_factory=Spent)
    parts: defaultdict[str, Spent] = field(default_factory=lambda: defaultdict(Spent))


class Step(NamedTuple):
    command: str
    reason: str
    saving: Spent


class Report:
    """The accounts, dearest first. With a `plugin`, only its own; the total stays that of all."""

    def __init__(self, ledger: Ledger, plugin: str | None = None) -> None:
        self.ledger, self.total = ledger, Spent()
        self.has_money = not ledger.prices.why_unknown
        self.skipped = ledger.reader.skipped | {"older_requests": ledger.older_requests}
        enabled = (Owner("plugin", installed.name) for installed in ledger.sources.enabled)
        paying = (source.owner for source, spent in ledger.spent.items() if spent.tokens or spent.usd)
        accounts = {
            owner: Account(owner, ledger.uses[owner], hook_seconds=ledger.hook_milliseconds[owner] / 1000)
            for owner in sorted({*enabled, *paying, *ledger.uses, *ledger.hook_milliseconds})
        }
        for source, spent in ledger.spent.items():
            if spent.tokens or spent.usd:
                account = accounts[source.owner]
                for sum_ in (self.total, account.total, account.parts[source.purpose]):
                    sum_.add(spent.tokens, spent.usd)
        self.plugins = {owner.name: account for owner, account in accounts.items() if owner.kind == "plugin"}
        wanted = [account for owner, account in accounts.items() if not plugin or owner == ("plugin", plugin)]
        self.accounts = sorted(wanted, key=lambda account: -self.share(account.total))
        steps = [*self._disabling_steps(), *self._repeat_steps()]
        self.steps = sorted(steps, key=lambda step: -self.share(step.saving))[:_MOST_STEPS]

    def share(self, spent: Spent) -> float:
        """The fraction of the money or, if that is unknown, of the tokens."""
        if self.has_money and self.total.usd:
            return spent.usd / self.total.usd
        return spent.tokens / (self.total.tokens or 1)

    def amounts(self, spent: Spent) -> dict[str, Any]:
        return {"tokens": round(spent.tokens), "usd": round(spent.usd, 6) if self.has_money else None}

    def counts(self, account: Account) -> dict[str, Any]:
        use = {"uses": account.uses, "hook_seconds": account.hook_seconds}
        return {"name": account.owner.name} | self.amounts(account.total) | use

    def as_json(self) -> dict[str, Any]:
        rows = [
            self.counts(account)
            | {
                "kind": account.owner.kind,
                "share": round(self.share(account.total), 4),
                "parts": {purpose: self.amounts(spent) for purpose, spent in account.parts.items()},
            }
            for account in self.accounts
        ]
        return {
            "days": self.ledger.days,
            "conversations": len(self.ledger.usd_by_session),
            **self.amounts(self.total),
            "plugins": [row for row in rows if row["kind"] == "plugin"],
            "others": [row for row in rows if row["kind"] != "plugin"],
            "steps": [
                {"command": step.command, "reason": step.reason} | self.amounts(step.saving)
                for step in self.steps
            ],
            "skipped": self.skipped,
        }

    def _disabling_steps(self) -> Iterator[Step]:
        enabled = self.ledger.sources.enabled
        needed = {name for installed in enabled if installed.plugin for name in _needed_by(installed.plugin)}
        for installed in enabled:
            account = self.plugins[installed.name]
            is_idle = account in self.accounts and account.total.tokens and not account.uses
            may_go = installed.scope != "managed" and installed.name not in needed
            if is_idle and may_go and installed.plugin and not works_unasked(installed.plugin):
                command = shlex.join(
                    ["claude", "plugin", "disable", installed.id, "--scope", installed.scope]
                )
                yield Step(command, f"{installed.name} was never used", account.total)

    def _repeat_steps(self) -> Iterator[Step]:
        shown = {account.owner for account in self.accounts}
        repeats: defaultdict[str, Spent] = defaultdict(Spent)
        for source, spent in self.ledger.spent.items():
            if source.repeat_of and source.owner in shown and spent.tokens:
                repeats[source.repeat_of].add(spent.tokens, spent.usd)
        lists = Combined.of(read_layers())
        setup = "" if first_copy(self.ledger.sources.enabled) else "dtm install && "
        for event, saving in repeats.items():
            if setup or not lists.place_of(f"Hook({event})"):
                command = shlex.join(["dtm", "add-tool", f"Hook({event})", "--scope", "user"])
                yield Step(setup + command, f"{event} hooks repeated what was still in context", saving)


def works_unasked(plugin: Plugin) -> bool:
    """Whether `plugin` has anything, such as a hook, that does its job with no use to count."""
    unseen = (kind for kind in KINDS if kind.name not in _CALLED_KINDS)
    return plugin.name == MOD_NAME or any(kind.of(plugin).components() for kind in unseen)


def _needed_by(plugin: Plugin) -> list[str]:
    nodes = [node for declaration in plugin.declarations for node in declaration["dependencies"].elements()]
    return [node.text("name") or str(node.value).partition("@")[0] for node in nodes]
