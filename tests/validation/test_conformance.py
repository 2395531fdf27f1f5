"""Small marketplaces, each with a model-labelled verdict that Claude Code's behaviour backs."""

import json
from pathlib import Path

import pytest

from defer_tools_cli.editing import transaction
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.fixes import plan_fixes
from defer_tools_cli.validation.target import find_target
from tests.support.files import Link, Script, state_of, write

CASES = [json.loads(line) for line in Path(__file__).with_name("conformance.jsonl").read_bytes().splitlines()]
REPAIRED = {
    *("market-file-at-root", "source-no-dot-slash", "path-no-dot-slash", "front-skill-hooks-lowercase-event"),
    *(
        "hooks-unknown-event",
        "hooks-script-not-executable",
        "hooks-script-crlf-shebang",
        "hooks-root-unquoted",
    ),
    *("saved-bom-hooks", "saved-bom-mcp"),
}


def build(case):
    files = {name: Script(text) if name in case["exec"] else text for name, text in case["files"].items()}
    write(".", files | {name: Link(target) for name, target in case["symlinks"].items()})
    return find_target(".", None, False)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_verdict(case):
    report = validate(build(case))
    verdict = "error" if report.of("error") else "warning" if report.of("warning") else "clean"
    assert verdict in {"no-error": ("warning", "clean"), "flagged": ("warning", "error")}.get(
        case["expect"], [case["expect"]]
    )
    assert sorted({finding.rule for finding in report.findings}) == case["rules"]
    if case["file"]:
        assert case["file"] in [finding.file for finding in report.of(verdict)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_fix_repairs_just_the_safe_faults_in_one_run(case):
    target = build(case)
    before = state_of(".")
    transaction.apply(plan_fixes(target, validate(target)).change)
    report = validate(target)
    assert plan_fixes(target, report).change.steps == []
    if case["id"] in REPAIRED:
        assert report.passes(strict=True)
    else:
        assert state_of(".") == before
