"""Auditing what a branch changed: which plugins, what they can now do, and which findings are new."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from defer_tools_cli.audit.engine import Audit, audit
from defer_tools_cli.audit.inventory import Inventory
from defer_tools_cli.audit.policy import Policy
from defer_tools_cli.audit.wording import what_changed
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import Config
from defer_tools_cli.marketplace.delivery import Delivery
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.validation.baseline import Baseline, before_this_branch
from defer_tools_cli.vcs.repository import repository_of

Fetch = Callable[[Marketplace, list[Plugin]], Mapping[Plugin, Plugin]]


def audit_since(
    marketplace: Marketplace,
    plugins: list[Plugin],
    policies: list[Policy],
    ref: str,
    only_new: bool,
    fetch: Fetch,
) -> Audit:
    """Audit those of `plugins` that changed since `ref`, or all of them if a policy did.

    `fetch` downloads remote plugins. With `only_new`, findings that `ref` has too are left out.
    """
    with before_this_branch(marketplace.root, ref) as root:
        baseline = Baseline(root, marketplace)
        earlier = baseline.earlier
        outer_policies = [_outer_policy(outer, marketplace.root, root) for outer in policies[1:]]
        earlier_policies = [_own_policy(earlier), *outer_policies]
        chosen = plugins
        if earlier_policies == policies:
            chosen = baseline.changed(
                plugins, ref, lambda name: earlier.origins.get(name) != marketplace.origins.get(name)
            )
        existing = baseline.earlier_plugins(plugin.name for plugin in chosen)
        fetched, fetched_before = fetch(marketplace, chosen), fetch(earlier, [*existing.values()])
        now = audit(marketplace, chosen, policies, fetched)
        before = audit(earlier, [*existing.values()], earlier_policies, fetched_before)
        had = dict(zip(existing, before.inventories, strict=True))
        changes = {}
        for plugin, inventory in zip(chosen, now.inventories, strict=True):
            scripts = _script_digests(inventory, fetched.get(plugin, plugin).tree)
            if was := existing.get(plugin.name):
                scripts -= _script_digests(had[plugin.name], fetched_before.get(was, was).tree)
            if lines := _changes_of(had.get(plugin.name), inventory, {name for name, _ in scripts}):
                changes[plugin.name] = lines
        report = now.report
        if only_new:
            report = replace(report, findings=baseline.new_findings(report.findings, before.report.findings))
    return Audit(now.inventories, report, changes)


def _script_digests(inventory: Inventory, tree: Tree) -> set[tuple[str, bytes]]:
    """Each script's name in the plugin, with a digest of it as git stores it."""
    digests = set()
    for script in inventory.scripts:
        digest, real = sha256(), tree.target(script.file) or script.file
        for chunk in Delivery.of(tree).as_git_has_it(real, tree.file(real)).chunks():
            digest.update(chunk)
        digests.add((script.value, digest.digest()))
    return digests


def _changes_of(before: Inventory | None, now: Inventory, changed_scripts: set[str]) -> list[str]:
    """What a plugin can do that it could not before."""
    lines = [] if before else ["new plugin"]
    if not now.is_known and (not before or (before.origin, before.pin) != (now.origin, now.pin)):
        lines.append(f"now comes from {now.origin} {now.pin}".strip() + ", and was not inspected")
    return lines + what_changed(before or Inventory(now.name, is_known=False), now, changed_scripts)


def _own_policy(earlier: Marketplace) -> Policy:
    try:
        return Policy.of(earlier)
    except DtmError:
        # The branch may be the one that corrects the file.
        earlier.config = Config()
        return Policy()


def _outer_policy(outer: Policy, root: Path, earlier_root: Path) -> Policy:
    """The policy from --policy as it was, if its file is in the repository too. Otherwise it has not changed."""
    file, top = Path(outer.file).resolve(), repository_of(root)
    if not top or not file.is_relative_to(top):
        return outer
    was = Path(os.path.normpath(earlier_root / os.path.relpath(file, root)))
    try:
        return replace(Policy.from_file(str(was)), file=outer.file)
    except DtmError:
        # Such as a copy that a CI job has just written there.
        return outer
