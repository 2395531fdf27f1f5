"""Every rule has a case that triggers it: its own example, a conformance case, or one in CASES."""

import re
from pathlib import Path

import pytest

from defer_tools_cli.audit.engine import AUDIT_RULES
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.rules.registry import RULES
from defer_tools_cli.validation.target import whole_marketplace
from tests.support.commands import commit_all, dtm, git
from tests.support.files import (
    CATALOG,
    MANIFEST,
    REPOSITORY,
    Link,
    Script,
    catalog,
    hooks,
    manifest,
    marketplace,
    skill,
    under,
    write,
)
from tests.validation.test_conformance import CASES as CONFORMANCE_CASES

OPTION = {"type": "string", "title": "Team", "description": "Your team."}


def in_plugin(files):
    return under("plugins/kettle", files)


def with_entries(*entries, **fields):
    return {CATALOG: catalog("kettle", *entries, **fields)}


def with_mod(event="tool.call", deferred="Agent"):
    code = f"const DEFERRED_TOOLS = ['{deferred}']\nexport const register = (on) => on('{event}', ($, e, next) => next(e))"
    return in_plugin({"hooks/hooks.json": {"modules": ["./register.ts"]}, "hooks/register.ts": code})


def running(command, files):
    return in_plugin({"hooks/hooks.json": hooks(command)} | files)


# Files to write over a sound, committed marketplace with the plugin kettle.
CASES = {
    "config-invalid": {"dtm.toml": "["},
    "config-unknown": {"dtm.toml": "colour = 1"},
    "folder-gitlink": {},
    "description-overridden": {
        CATALOG: catalog({"name": "kettle", "source": "./plugins/kettle", "description": "Old."})
    },
    "file-dropped": in_plugin({"docs": Link("absent")}),
    "file-ignored": in_plugin({".gitignore": "agents/", "agents/a.md": skill()}),
    "file-not-served": in_plugin({".gitignore": "skills/"}),
    "file-unreadable": in_plugin({".mcp.json": b"\0"}),
    "file-not-loaded": in_plugin({"CLAUDE.md": ""}),
    "invalid-utf8": in_plugin({"agents/a.md": skill().encode() + b"\xff"}),
    "catalog-link": {"marketplace.json": catalog("kettle"), CATALOG: Link("../marketplace.json")},
    "entry-field": with_entries({"name": "pot"}),
    "name-case-clash": with_entries({"name": "Kettle", "source": "./plugins/kettle"}),
    "rename-broken": with_entries(renames={"old": "absent"}),
    "source-credentials": with_entries({"name": "a", "source": {"source": "url", "url": "file://u:p@/a"}}),
    "source-unreachable": with_entries({"name": "a", "source": {"source": "url", "url": "file:///absent"}}),
    "dependency-range-unenforced": in_plugin({MANIFEST: manifest(dependencies=["kettle@^2.0.0"])}),
    "option-unset": in_plugin(
        {
            MANIFEST: manifest(userConfig={"team": OPTION}),
            "hooks/hooks.json": hooks("echo", args=["${user_config.team}"]),
        }
    ),
    "version-reused": in_plugin({MANIFEST: manifest(version="0.9.0")}),
    "version-not-bumped": in_plugin({"new.md": ""}),
    "script-bom": running('"${CLAUDE_PLUGIN_ROOT}/a.sh"', {"a.sh": Script("\ufeff#!/bin/sh\n")}),
    "script-skipped": running('sh "${CLAUDE_PLUGIN_ROOT}/a.sh" || true', {}),
    "mod-event-unheard": with_mod(event="sesion.start"),
    "tool-list-invalid": with_mod(deferred="ToolSearch"),
    "tool-list-name": with_mod(deferred="Agnet"),
}
EXAMPLES = {rule.id: rule.example for rule in RULES.values() if rule.example}


def findings(**options):
    return validate(whole_marketplace(Path.cwd()), **options).findings


def test_no_rule_lacks_a_case():
    in_conformance = {rule for case in CONFORMANCE_CASES for rule in case["rules"]}
    assert RULES.keys() - CASES.keys() - EXAMPLES.keys() - in_conformance == set()


@pytest.mark.parametrize("rule", CASES)
def test_a_case_triggers_its_rule(rule):
    commit_all(write(".", marketplace("kettle")))
    git("tag", "kettle--v0.9.0")
    assert findings(since="HEAD", online=True) == []
    for name in CASES[rule]:
        Path(name).unlink(missing_ok=True)
    write(".", CASES[rule])
    if rule == "folder-gitlink":
        git("rm", "-rq", "--cached", "plugins/kettle")
        commit_all("plugins/kettle")
        git("add", "plugins/kettle")
    assert rule in [finding.rule for finding in findings(since="HEAD", online=True)]


@pytest.mark.parametrize("rule", EXAMPLES)
def test_an_example_is_wrong_and_then_right(rule):
    example = EXAMPLES[rule]
    write(".", marketplace("kettle", "pot") | in_plugin({example.file: example.wrong, "db.js": ""}))
    assert rule in [finding.rule for finding in findings()]
    write(".", in_plugin({example.file: example.right}))
    assert [
        finding.rule for finding in findings() if finding.rule == rule or finding.severity == "error"
    ] == []


def test_explain_shows_the_example():
    shown = dtm("explain", "hook-event").out
    assert shown.index("Wrong") < shown.index('"stop"') < shown.index("Right") < shown.index('"Stop"')


def test_no_two_rules_share_an_id():
    source = "".join(path.read_text() for path in REPOSITORY.glob("defer_tools_cli/validation/rules/*.py"))
    assert sorted(re.findall(r'= Rule\(\s*"([\w-]+)"', source)) == sorted(RULES)
    assert RULES.keys().isdisjoint(AUDIT_RULES)
