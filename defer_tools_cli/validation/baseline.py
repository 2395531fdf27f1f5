"""Telling what a branch brought from what it inherited: the one meaning of --only-new."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from defer_tools_cli.components.plugin import CATALOG, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.releases import touched_since
from defer_tools_cli.marketplace.revisions import at_revision
from defer_tools_cli.system.paths import contains_path, join, relative_path
from defer_tools_cli.validation.findings import Finding
from defer_tools_cli.vcs.history import branch_point


@contextmanager
def before_this_branch(root: Path, ref: str) -> Iterator[Path]:
    """A scratch copy of the folder `root` as it was where this branch forked from `ref`."""
    with at_revision(root, branch_point(str(root), ref)) as checkout:
        yield checkout.path


class Baseline:
    """The marketplace as it was in `earlier_root`, a copy from `before_this_branch`, beside what it is `now`."""

    def __init__(self, earlier_root: Path, now: Marketplace) -> None:
        earlier = Marketplace(earlier_root)
        self.earlier, self._now = earlier, now
        # A successor that was there already is not the same plugin.
        renamed = ((old, now.current_name(old)) for old in earlier.by_name.keys() - now.by_name.keys())
        self._old_names = {
            new: old for old, new in renamed if new in now.by_name and new not in earlier.by_name
        }
        self._new_names = {old: new for new, old in self._old_names.items() if new}

    def changed(
        self, plugins: list[Plugin], ref: str, has_new_settings: Callable[[str], bool]
    ) -> list[Plugin]:
        """Those of `plugins` that this branch touched since it left `ref`, or whose name `has_new_settings`."""
        touched = touched_since(self._now, self.earlier, ref)
        return [plugin for plugin in plugins if plugin in touched or has_new_settings(plugin.name)]

    def earlier_plugins(self, names: Iterable[str]) -> dict[str, Plugin]:
        """The earlier revision's plugin for each of today's `names` that it has, perhaps under an older name."""
        found = {name: self.earlier.by_name.get(self._old_names.get(name, name)) for name in names}
        return {name: plugin for name, plugin in found.items() if plugin}

    def new_findings(self, findings: list[Finding], inherited: list[Finding]) -> list[Finding]:
        """`new_among`, when plugins may have been renamed or moved since the `inherited` ones were found."""
        return new_among(findings, [self._as_of_now(finding) for finding in inherited])

    def _as_of_now(self, finding: Finding) -> Finding:
        if not finding.plugin:
            return finding
        name, file = self._new_names.get(finding.plugin, finding.plugin), finding.file
        was, plugin = self.earlier.by_name.get(finding.plugin), self._now.by_name.get(name)
        before, after = was.folder if was else None, plugin.folder if plugin else None
        is_catalog = file in (CATALOG, TOP_LEVEL_CATALOG)
        if before is not None and after is not None and contains_path(before, file) and not is_catalog:
            file = join(after, relative_path(before, file))
        return replace(finding, plugin=name, file=file)


def new_among(findings: list[Finding], inherited: list[Finding]) -> list[Finding]:
    """The `findings` that have no counterpart among the `inherited` ones."""
    # Among those with the same identity, the one on an unchanged line is the inherited one.
    for key in (_identity_and_text, attrgetter("identity")):
        findings, inherited = _unpaired(findings, inherited, key), _unpaired(inherited, findings, key)
    return findings


def _identity_and_text(finding: Finding) -> object:
    return finding.identity, finding.excerpt.strip(), finding.details


def _unpaired(
    findings: list[Finding], others: list[Finding], key: Callable[[Finding], object]
) -> list[Finding]:
    """The `findings` that are left after each of `others` has cancelled one with the same `key`."""
    left = Counter(map(key, others))
    unpaired = []
    for finding in findings:
        left[key(finding)] -= 1
        if left[key(finding)] < 0:
            unpaired.append(finding)
    return unpaired
