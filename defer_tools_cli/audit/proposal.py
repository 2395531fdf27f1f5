"""The narrowest policy that a marketplace's plugins pass as they are."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from defer_tools_cli.audit.engine import audit
from defer_tools_cli.audit.inventory import AuditedPlugin, Inventory
from defer_tools_cli.audit.licences import is_allowed, is_one_id
from defer_tools_cli.audit.policy import BREACHES, Policy, exception_table, plain_address, toml_string
from defer_tools_cli.claude_code.permissions import includes, is_rule
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.origin import BUNDLED
from defer_tools_cli.reporting import first_few

# The plugins that need each entry of a list.
_Users = dict[str, list[str]]


def propose_policy(marketplace: Marketplace, fetched: Mapping[Plugin, Plugin]) -> Iterator[str]:
    """The lines of a [policy] table. What no list can allow, such as an unpinned package, gets an exception."""
    found = audit(marketplace, marketplace.plugins, [Policy()], fetched).inventories
    limits = {
        "licenses": _licences(found),
        "hosts": _by_entry((glob.escape(host.value), one.name) for one in found for host in one.hosts),
        "origins": _by_entry(_origins(marketplace)),
        "kinds": _by_entry((kind, one.name) for one in found for kind in one.kinds),
        "tools": _tools(found),
    }
    # The file that this is appended to may lack its last newline.
    yield from ["", "[policy]"]
    for key, users in limits.items():
        entries = [f"  {toml_string(entry)},  # {first_few(names, 5)}" for entry, names in users.items()]
        yield from [f"{key} = [", *entries, "]"] if entries else [f"{key} = []"]
    yield "require_pins = true"

    table = {key: list(users) for key, users in limits.items()} | {"require_pins": True}
    policy = Policy.from_table(table, "the proposed policy")
    reasons: dict[str, str] = {}
    for finding in audit(marketplace, marketplace.plugins, [policy], fetched).report.findings:
        if finding.rule in BREACHES and finding.plugin:
            reasons.setdefault(exception_table(finding.plugin, finding.rule, finding.file), finding.message)
    for exception, reason in reasons.items():
        yield from ["", *exception.splitlines(), f"reason = {toml_string(reason)}"]


def _by_entry(needs: Iterable[tuple[str, str]]) -> _Users:
    users = defaultdict(list)
    for entry, plugin in sorted(set(needs)):
        users[entry].append(plugin)
    return dict(users)


def _licences(found: list[Inventory]) -> _Users:
    """The fewest ids that satisfy each plugin's licences."""
    needs: list[tuple[str, str]] = []
    expressions = [(fact.value, one.name) for one in found for fact in one.own_licences]
    # Single ids come first, since one of them may satisfy another plugin's "A OR B".
    for expression, plugin in sorted(expressions, key=lambda pair: not is_one_id(pair[0])):
        parts = map(str.strip, re.split(r"[()]| OR | AND ", expression, flags=re.IGNORECASE))
        # In a list, LicenseRef-Unrecognised would allow every text that dtm does not know.
        ids = [part for part in parts if is_one_id(part) and not part.startswith("LicenseRef-")]
        listed = {entry for entry, _ in needs}
        choices = [*([one] for one in sorted(ids, key=lambda one: one not in listed)), ids]
        needs += [(one, plugin) for one in next((ids for ids in choices if is_allowed(expression, ids)), [])]
    return _by_entry(needs)


def _origins(marketplace: Marketplace) -> Iterator[tuple[str, str]]:
    for plugin in marketplace.plugins:
        origin = AuditedPlugin.listed(marketplace, plugin).origin
        if origin and origin.source != BUNDLED:
            # A query may hold a token.
            address, has_query, _ = plain_address(origin.source.location).partition("?")
            yield glob.escape(address) + ("[?]*" if has_query else ""), plugin.name


def _tools(found: list[Inventory]) -> _Users:
    """The pre-approved rules, less those that a wider one includes."""
    approved = [(fact.value, one.name) for one in found for fact in one.approved_tools if is_rule(fact.value)]
    widest: list[str] = []
    for rule in sorted({rule for rule, _ in approved}):
        if not any(includes(wide, rule) for wide in widest):
            widest = [*(other for other in widest if not includes(rule, other)), rule]
    return _by_entry((wide, plugin) for rule, plugin in approved for wide in widest if includes(wide, rule))
