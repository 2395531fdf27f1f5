import pytest

from defer_tools_cli.claude_code import settings
from defer_tools_cli.setup.blockers import check_provider, check_settings
from tests.support.claude import claude_plugin
from tests.support.commands import commit_all, dtm, serving
from tests.support.fakes import replace_claude
from tests.support.files import REGISTER, read_json, write


def failures(*arguments, **options):
    checks = dtm("doctor", "--json", *arguments, code=1, **options).json["checks"]
    assert all(check["fix"] for check in checks if check["status"] != "ok")
    return " ".join(check["message"] for check in checks if check["status"] == "failure")


@pytest.mark.claude
def test_each_step_of_the_set_up(market, monkeypatch):
    assert "not registered" in failures()
    claude_plugin("marketplace", "add", market)
    assert "not installed" in failures()
    dtm("install")
    dtm("doctor")
    claude_plugin("disable", "defer-tools@team")
    assert "disabled" in failures()
    monkeypatch.chdir(market.rename(market.with_name("moved")))
    assert "has moved" in failures()
    dtm("install")
    dtm("doctor")
    with open(REGISTER, "a") as module:
        module.write("throw new Error('oops')\n")
    assert "did not load" in failures("--run-code")
    replace_claude("echo 2.0.1")
    assert "too old" in failures()
    replace_claude()
    assert "no `claude`" in failures()


@pytest.mark.parametrize(
    ("place", "setting", "named"),
    [
        ("environment", {"ENABLE_TOOL_SEARCH": "false"}, "ENABLE_TOOL_SEARCH"),
        ("environment", {"CLAUDE_CODE_SIMPLE": "1"}, "CLAUDE_CODE_SIMPLE"),
        ("environment", {"CLAUDE_CODE_SAFE_MODE": "1"}, "CLAUDE_CODE_SAFE_MODE"),
        ("user", {"env": {"ENABLE_TOOL_SEARCH": "auto:100"}}, "ENABLE_TOOL_SEARCH"),
        ("global", {"env": {"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1"}}, "EXPERIMENTAL_BETAS"),
        ("project", {"disableAllHooks": True}, "disableAllHooks"),
        ("local", {"permissions": {"deny": ["ToolSearch"]}}, "permissions.deny"),
        ("user", {"permissions": {"deny": ["Tool*"]}}, "permissions.deny"),
    ],
)
def test_what_it_names_really_stops_the_saving(market, converse, home, place, setting, named):
    dtm("install")
    project = converse.__self__.project
    files = {
        "user": home / ".claude/settings.json",
        "global": home / ".claude/.claude.json",
        "project": project / ".claude/settings.json",
        "local": project / ".claude/settings.local.json",
    }
    variables = {"SECRET": "hunter2"} | (setting if place == "environment" else {})
    if path := files.get(place):
        write(".", {str(path): (read_json(path) if path.exists() else {}) | setting})
    assert "Workflow" not in converse(env=variables).first.announced
    found = failures("-m", market, cwd=project, env=variables)
    assert named in found
    assert str(files.get(place, "the environment")) in found


def test_managed_settings_overrides_and_secrets(home, monkeypatch):
    monkeypatch.setattr(
        settings,
        "MANAGED_FOLDER",
        write("managed", {"managed-settings.json": {"allowManagedHooksOnly": True}}),
    )
    write(home, {".claude/settings.json": {"disableAllHooks": True, "env": {"ANTHROPIC_API_KEY": "hunter2"}}})
    write(
        ".",
        {
            ".claude/settings.json": {"disableAllHooks": False},
            ".claude/settings.local.json": '{"a": hunter2}',
        },
    )
    checks = check_settings()
    assert [(check.severity, check.message.split()[0].rpartition("/")[2]) for check in checks] == [
        ("warning", "disableAllHooks"),
        ("error", "allowManagedHooksOnly"),
        ("error", "settings.local.json"),
    ]
    assert "hunter2" not in repr(checks)


@pytest.mark.claude
def test_renamed_and_removed_plugins_are_no_failure(market, converse):
    dtm("scaffold", "tea")
    dtm("install", "defer-tools", "tea")
    dtm("rename", "defer-tools", "mod")
    dtm("remove", "tea")
    assert dtm("add-tool", "Agent").err == ""
    assert "was renamed to mod" in dtm("doctor").out
    assert "Workflow" in converse().first.announced
    dtm("doctor")


@pytest.mark.claude
@pytest.mark.parametrize("rule", [{"disableSideloadFlags": True}, {"forceLoginOrgUUID": "acme"}])
def test_a_forbidden_probe_is_not_measured(market, monkeypatch, tmp_path, rule):
    monkeypatch.setattr(
        settings, "MANAGED_FOLDER", write(tmp_path / "managed", {"managed-settings.json": rule})
    )
    for command in ("install", "doctor"):
        said = dtm(command).out
        assert "not measured" in said
        assert next(iter(rule)) in said


@pytest.mark.claude
def test_a_user_with_only_the_teams_copy_gets_that_one_examined(market, tmp_path):
    dtm("add-tool", "ReportFindings")
    with serving() as server:
        claude_plugin("marketplace", "add", server.url)
        claude_plugin("install", "defer-tools@team")
    assert "48% less" in dtm("doctor", cwd=tmp_path).out


@pytest.mark.claude
def test_a_renamed_plugins_errors_and_a_shadowed_copy_still_show(market):
    dtm("scaffold", "tea")
    dtm("install", "defer-tools", "tea")
    dtm("install", cwd="..", code=1)
    dtm("rename", "tea", "urn")
    write("plugins/urn", {".lsp.json": "{"})
    assert "plugins/urn/.lsp.json" in failures()
    assert "shadows defer-tools@dtm-local" in dtm("doctor", code=1).out


@pytest.mark.claude
def test_it_finds_what_only_the_users_own_set_up_shows(market, home, monkeypatch):
    dtm("install")
    dtm("add-tool", "--preset", "max", "--scope", "user")
    assert "defers 9 tools, Skill(*), Agent(*)" in dtm().out
    assert "40% less" not in dtm("doctor").out
    commit_all(write(".", {"deep/file": ""}))
    monkeypatch.chdir("deep")
    for local, named in [
        ({"disableAllHooks": True}, f"disableAllHooks in {market / '.claude/settings.local.json'}"),
        ({"model": "claude-3-5-haiku-20241022"}, "your model, claude-3-5-haiku-20241022"),
        ({"permissions": {"deny": ["mcp__*"]}}, "SkillSearch tool is removed"),
    ]:
        write(market, {".claude/settings.local.json": local})
        assert named in failures()


@pytest.mark.parametrize(
    ("lists", "fix"),
    [
        ({"defer": ["Agent"]}, '"deferred"'),
        ({"listingBytes": 0}, '"listing_bytes"'),
        ({"deferred": ["agent"]}, '"Agent"'),
        ({"kept": [" Write "]}, '"Write"'),
        ({"deferred": ["skill(*)"]}, '"Skill(*)"'),
        ({"removed": ["Workflw"]}, '"Workflow"'),
        ({"deferred": ["mcp__db"]}, '"mcp__db__*"'),
        ({"deferred": ["BrandNew", "mcp__db__list", "Skill(a:*)"], "listing_bytes": 0, "why": "x"}, None),
    ],
)
def test_a_mistake_in_a_list_is_named_with_its_spelling(market, lists, fix):
    write(".", {".claude/defer-tools.json": lists})
    checks = dtm("doctor", "--json", code=1).json["checks"]
    assert [check["fix"] for check in checks if "does nothing" in check["message"]] == (
        [f"Write {fix}."] if fix else []
    )
    assert (f"Write {fix}." in dtm("list-tools").err) == bool(fix)


@pytest.mark.parametrize(
    "keys", [["enabledPlugins"], ["extraKnownMarketplaces"], ["enabledPlugins", "extraKnownMarketplaces"]]
)
def test_a_mod_that_managed_settings_bring_is_exempt(monkeypatch, keys):
    brought = {"enabledPlugins": {"defer-tools@team": True}, "extraKnownMarketplaces": {"team": {}}}
    managed = {"allowManagedHooksOnly": True} | {key: brought[key] for key in keys}
    monkeypatch.setattr(settings, "MANAGED_FOLDER", write("managed", {"managed-settings.json": managed}))
    assert [check.severity for check in check_settings()] == ["passed" if len(keys) == 2 else "error"]


def test_a_cloud_provider_is_not_taken_for_measured(monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_USE_VERTEX", "1")
    assert ["cannot reproduce" in check.message for check in check_provider()] == [True]
