"""Telling what a branch brought from what it inherited: the one meaning of --only-new."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Protocol, TypeVar

from defer_tools_cli.components.plugin import CATALOG, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.revisions import at_revision
from defer_tools_cli.system.paths import contains_path, join, relative_path
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.findings import Finding, Report
from defer_tools_cli.validation.target import Target
from defer_tools_cli.vcs.history import branch_point


class Problem(Protocol):
    """A finding or a failure. Its `identity` stays the same when it moves, and its `excerpt` is its own text."""

    @property
    def identity(self) -> tuple[str, ...]: ...
    @property
    def excerpt(self) -> str: ...


AnyProblem = TypeVar("AnyProblem", bound=Problem)


@contextmanager
def before_this_branch(root: Path, ref: str) -> Iterator[Path]:
    """A scratch copy of the folder `root` as it was where this branch forked from `ref`."""
    with at_revision(root, branch_point(str(root), ref)) as checkout:
        yield checkout.path


class Renames:
    """How the plugins of an `earlier` revision are called, and where they are, `now`."""

    def __init__(self, earlier: Marketplace, now: Marketplace) -> None:
        self._earlier, self._now = earlier, now
        # A successor that was there already is not the same plugin.
        renamed = ((old, now.current_name(old)) for old in earlier.by_name.keys() - now.by_name.keys())
        self._old_names = {
            new: old for old, new in renamed if new in now.by_name and new not in earlier.by_name
        }
        self._new_names = {old: new for new, old in self._old_names.items() if new}

    def earlier_plugin(self, name: str) -> Plugin | None:
        """The earlier revision's plugin that is now called `name`."""
        return self._earlier.by_name.get(self._old_names.get(name, name))

    def name_now(self, old: str) -> str:
        return self._new_names.get(old, old)

    def path_now(self, old: str, path: str) -> str:
        """Where the file `path` of the plugin that was called `old` is now."""
        was, plugin = self._earlier.by_name.get(old), self._now.by_name.get(self.name_now(old))
        before, after = was.folder if was else None, plugin.folder if plugin else None
        if before is None or after is None or path in (CATALOG, TOP_LEVEL_CATALOG):
            return path
        return join(after, relative_path(before, path)) if contains_path(before, path) else path

    def applied_to(self, findings: list[Finding]) -> list[Finding]:
        return [
            replace(
                finding,
                plugin=self.name_now(finding.plugin),
                file=self.path_now(finding.plugin, finding.file),
            )
            if finding.plugin
            else finding
            for finding in findings
        ]


def new_among(problems: list[AnyProblem], inherited: list[AnyProblem]) -> list[AnyProblem]:
    """The `problems` that have no counterpart among the `inherited` ones."""
    # Among those with the same identity, the one on an unchanged line is the inherited one.
    for key in (_identity_and_excerpt, attrgetter("identity")):
        problems, inherited = _unpaired(problems, inherited, key), _unpaired(inherited, problems, key)
    return problems


def only_new(report: Report, target: Target, ref: str, ignore: Collection[str], online: bool) -> Report:
    """A validation's `report` without the findings that already existed where this branch forked from `ref`."""
    with before_this_branch(target.root, ref) as earlier:
        was = target.at(earlier)
        inherited = validate(was, ignore, online=online).findings if was.exists() else []
        if target.marketplace and not target.one_plugin:
            inherited = Renames(Marketplace(earlier), Marketplace(target.marketplace)).applied_to(inherited)
    return replace(report, findings=new_among(report.findings, inherited))


def _identity_and_excerpt(problem: Problem) -> object:
    return problem.identity, problem.excerpt.strip()


def _unpaired(
    problems: list[AnyProblem], others: list[AnyProblem], key: Callable[[Problem], object]
) -> list[AnyProblem]:
    """The `problems` that are left after each of `others` has cancelled one with the same `key`."""
    left = Counter(map(key, others))
    unpaired = []
    for problem in problems:
        left[key(problem)] -= 1
        if left[key(problem)] < 0:
            unpaired.append(problem)
    return unpaired
