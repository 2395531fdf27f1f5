"""Telling what a branch brought from what it inherited: the one meaning of --only-new."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Protocol, TypeVar

from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.findings import Report
from defer_tools_cli.validation.target import Target
from defer_tools_cli.vcs.checkout import checked_out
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
    with checked_out(str(root), branch_point(str(root), ref)) as checkout:
        yield checkout.path


def new_among(problems: list[AnyProblem], inherited: list[AnyProblem]) -> list[AnyProblem]:
    """The `problems` that have no counterpart among the `inherited` ones."""
    # Among those with the same identity, the one on an unchanged line is the inherited one.
    for key in (_identity_and_excerpt, attrgetter("identity")):
        problems, inherited = _unpaired(problems, inherited, key), _unpaired(inherited, problems, key)
    return problems


def only_new(report: Report, target: Target, ref: str, ignore: Collection[str], online: bool) -> Report:
    """A validation's `report` without the findings that already existed where this branch forked from `ref`."""
    with before_this_branch(target.root, ref) as earlier:
        folder = earlier / target.folder.relative_to(target.root)
        was = Target(folder, earlier if target.marketplace else None, target.one_plugin)
        existed = (
            Marketplace(earlier).plugins_in(folder)
            if target.marketplace and target.one_plugin
            else folder.is_dir()
        )
        inherited = validate(was, ignore, online=online).findings if existed else []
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
