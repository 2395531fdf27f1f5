"""Permission rules keep their effect through an import and a rename."""

import shutil
from pathlib import Path

import pytest

from tests.support.claude import Conversation
from tests.support.commands import dtm
from tests.support.files import read_json, skill, write
from tests.support.servers import mcp_server

pytestmark = pytest.mark.usefixtures("market")

SETTINGS = "../shop/.claude/settings.json"
AGENT = "---\nname: taster\ndescription: Tastes.\n---\nTaste.\n"
COMPONENTS = {
    ".mcp.json": {"mcpServers": {"urn": mcp_server()}},
    ".claude/skills/brew/SKILL.md": "---\ndescription: Brews.\n---\nBrew.\n",
    ".claude/commands/ops/pour.md": skill(),
    ".claude/agents/panel/taster.md": AGENT,
}


def import_with(**permissions):
    settings = {"permissions": permissions, "enabledPlugins": {"shop@team": True}}
    write("../shop", COMPONENTS | {".claude/settings.json": settings})
    return dtm("import", "../shop", "--name", "shop", "--json").json["rules_to_add"]


def rule_checks(code=0, file=SETTINGS):
    checks = dtm("settings", "--check", file, "--json", code=code).json["checks"]
    return [check for check in checks if check["name"] == "permission"]


def follow(checks):
    settings = read_json(SETTINGS)
    settings["permissions"]["deny"] += [check["fix"].split('"')[1] for check in checks]
    write(".", {SETTINGS: settings})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("mcp__urn__list", ["mcp__plugin_shop_urn__list"]),
        ("mcp__urn", ["mcp__plugin_shop_urn"]),
        ("mcp__urn__*", ["mcp__plugin_shop_urn__*"]),
        ("mcp__u*__list", ["mcp__plugin_shop_u*__list"]),
        ("Skill(brew)", ["Skill(shop:brew)"]),
        ("Skill(/brew)", ["Skill(/shop:brew)"]),
        ("Skill(br *)", ["Skill(shop:br *)"]),
        ("Skill(ops:*)", ["Skill(shop:ops:*)"]),
        ("Skill(skill:b*)", ["Skill(skill:shop:b*)"]),
        ("Task(taster)", ["Task(shop:panel:taster)"]),
        ("Agent(subagent_type:t*)", ["Agent(subagent_type:shop:panel:taster)"]),
        *(
            (rule, [])
            for rule in ["mcp__*", "mcp__*__list", "mcp__urns", "mcp__ur", "*", "Skill", "Agent(*)"]
        ),
        *((rule, []) for rule in ["Skill(brewer)", "Agent(brew)", "Bash(echo mcp__urn__list)"]),
    ],
)
def test_import_and_check_give_the_new_spelling(old, new):
    assert [rule["new"] for rule in import_with(deny=[old])] == new
    checks = rule_checks(code=1 if new else 0)
    assert [check["fix"].split('"')[1] for check in checks] == new
    follow(checks)
    assert rule_checks() == []


def test_the_step_covers_every_scope_and_comes_before_removal(home):
    write(home, {".claude/settings.json": {"permissions": {"allow": ["Skill(brew)"]}}})
    local = {"permissions": {"ask": ["mcp__urn"], "deny": ["Agent(taster)"]}}
    write("../shop", COMPONENTS | {".claude/settings.local.json": local})
    result = dtm("import", "../shop", "--name", "shop", "--only", "mcp,skills")
    before_removal = result.out.partition("remove these originals")[0]
    assert 'settings.local.json: add "mcp__plugin_shop_urn" to permissions.ask' in before_removal
    assert 'settings.json: add "Skill(shop:brew)" to permissions.allow' in before_removal
    assert "taster" not in result.out


def test_settings_that_cannot_be_read_are_named():
    write("../shop", COMPONENTS | {".claude/settings.local.json": "{"})
    assert "rules were not checked" in dtm("import", "../shop", "--name", "shop").err


def test_only_a_lost_restriction_fails():
    import_with(allow=["mcp__urn"])
    assert [check["status"] for check in rule_checks()] == ["warning"]
    local = "../shop/.claude/settings.local.json"
    asking = {"permissions": {"ask": ["mcp__urn"], "allow": ["mcp__plugin_shop_urn"]}}
    write(".", {local: asking, "../other/settings.json": asking})
    assert [check["status"] for check in rule_checks(code=1, file=local)] == ["failure"]
    assert "If shop is used here" in rule_checks(file="../other/settings.json")[0]["fix"]


def test_rename_and_replacement_give_the_new_spelling(home):
    import_with()
    rules = {"deny": ["mcp__plugin_shop_*", "Skill(shop:*)"]}
    write(home, {".claude/settings.json": {"permissions": rules}})
    warnings = dtm("rename", "shop", "store").err
    assert '"mcp__plugin_store_*"' in warnings
    assert '"Skill(store:*)"' in warnings
    write(home, {".claude/settings.json": {"permissions": {"deny": ["Skill(store:brew)"]}}})
    dtm("import", "../shop", "--name", "mall")
    assert '"Skill(mall:brew)"' in dtm("remove", "store", "--replaced-by", "mall").err


def what_runs(plugin):
    """Which of a tool, a skill and an agent Claude Code lets Claude call."""
    calls = [
        (f"mcp__plugin_{plugin}_urn__list", {}),
        ("Skill", {"skill": f"{plugin}:brew"}),
    ]
    sent = Conversation(Path("../shop").resolve()).run(
        *("--plugin-dir", Path("plugins", plugin).resolve(), "--permission-mode", "default"),
        *("--allowedTools", f"Skill,mcp__plugin_{plugin}_urn"),
        calls=calls,
    )
    ran = [not result.get("is_error") for result in sent.last.results]
    return [*ran, f"{plugin}:panel:taster" in sent.first.text]


@pytest.mark.claude
@pytest.mark.parametrize(
    "denied", [["mcp__urn__list", "Skill(brew)", "Agent(taster)"], ["mcp__u*", "Skill(br:*)", "Task(taster)"]]
)
def test_the_advice_restores_what_was_denied(denied):
    import_with(deny=denied)
    Path("../shop/.mcp.json").unlink()
    for folder in ("skills", "commands", "agents"):
        shutil.rmtree(f"../shop/.claude/{folder}")
    assert what_runs("shop") == [True, True, True]
    follow(rule_checks(code=1))
    assert what_runs("shop") == [False, False, False]
    dtm("rename", "shop", "store")
    assert what_runs("store") == [True, True, True]
    follow(rule_checks(code=1))
    assert what_runs("store") == [False, False, False]


@pytest.mark.claude
def test_a_skill_denied_by_its_frontmatter_name_stays_denied():
    import_with(deny=["Skill(brew)"])
    shutil.rmtree("../shop/.claude/skills")
    write("plugins/shop", {"skills/brew/SKILL.md": "---\nname: brew\ndescription: Brews.\n---\nBrew.\n"})
    assert not what_runs("shop")[1]
    assert [check["status"] for check in rule_checks()] == ["warning"]
