"""Random sequences of editing commands leave a valid marketplace."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from defer_tools_cli.authoring.add import AddRequest, plan_add
from defer_tools_cli.authoring.bump import plan_bump
from defer_tools_cli.authoring.init import plan_init
from defer_tools_cli.authoring.remove import plan_remove
from defer_tools_cli.authoring.rename import plan_rename
from defer_tools_cli.authoring.scaffold import TEMPLATE_KINDS, plan_scaffold
from defer_tools_cli.authoring.update import UpdateRequest, plan_update
from defer_tools_cli.authoring.upstream.downloads import Downloads
from defer_tools_cli.authoring.upstream.typed_source import parse_source
from defer_tools_cli.editing import transaction
from defer_tools_cli.formats.versions import is_lower
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.target import whole_marketplace
from tests.support.files import MANIFEST, edit_json, manifest, plugin, write

NAMES = st.sampled_from(["a", "b", "c"])
pytestmark = pytest.mark.large


class Maintainer(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(os.path.realpath(tempfile.mkdtemp()))
        self.root, self.upstream = self.folder / "team", write(self.folder / "upstream", plugin())
        transaction.apply(plan_init(self.root, empty=True).change)
        self.names, self.releases = set(), 0

    def teardown(self):
        shutil.rmtree(self.folder)

    def succeeds(self, planner, *arguments, **options):
        try:
            transaction.apply(planner(Marketplace.open(self.root), *arguments, **options).change)
        except DtmError:
            return False
        return True

    def downloads(self):
        return Downloads(Path(tempfile.mkdtemp(dir=self.folder)))

    def versions(self):
        return {listed.name: listed.version for listed in Marketplace(self.root).plugins}

    @rule(name=NAMES, kind=st.sampled_from(TEMPLATE_KINDS))
    def scaffold(self, name, kind):
        if self.succeeds(plan_scaffold, name, [kind]):
            self.names.add(name)

    @rule(name=NAMES)
    def add(self, name):
        assert self.succeeds(
            plan_add, self.downloads(), AddRequest(parse_source(str(self.upstream)), name, force=True)
        ) == (name not in self.names)
        self.names.add(name)

    @rule(old=NAMES, new=NAMES)
    def rename(self, old, new):
        if self.succeeds(plan_rename, old, new):
            self.names = self.names - {old} | {new}

    @rule(name=NAMES, delete=st.booleans())
    def remove(self, name, delete):
        if self.succeeds(plan_remove, name, delete):
            self.names.discard(name)

    @rule(name=NAMES, level=st.sampled_from(["major", "minor", "patch"]))
    def bump(self, name, level):
        assert self.succeeds(plan_bump, name, level) == (name in self.names)

    @rule(name=NAMES, needed=NAMES)
    def depend(self, name, needed):
        if {name, needed} <= self.names:
            edit_json(self.root / Marketplace(self.root).plugin(name).path(MANIFEST), dependencies=[needed])

    @rule()
    def update(self):
        self.releases += 1
        write(self.upstream, {MANIFEST: manifest(version=f"1.{self.releases}.0"), f"{self.releases}.md": ""})
        before = self.versions()
        assert self.succeeds(plan_update, self.downloads(), UpdateRequest(force=True))
        assert not any(is_lower(version, before[name]) for name, version in self.versions().items())

    @invariant()
    def is_valid(self):
        findings = [
            finding
            for finding in validate(whole_marketplace(self.root)).findings
            if finding.severity != "note"
        ]
        assert {finding.rule for finding in findings} <= {"plugin-unlisted", "catalog-incomplete"}, findings
        assert self.versions().keys() == self.names >= Marketplace(self.root).config.origins.keys()


def test_random_sequences():
    run_state_machine_as_test(Maintainer, settings=settings(max_examples=30, stateful_step_count=30))
