"""Which managed settings allow a probe."""

import json
import os
import re
from pathlib import Path

import pytest

from defer_tools_cli.claude_code import device_policy, settings
from defer_tools_cli.claude_code.guard import why_no_probe
from defer_tools_cli.claude_code.stub_api import stub_api
from defer_tools_cli.context.tune import FEWEST_CONVERSATIONS
from defer_tools_cli.system.host import Host
from tests.support.claude import Conversation
from tests.support.commands import dtm
from tests.support.fakes import replace_claude
from tests.support.files import hooks, marketplace, write

FILE = "managed-settings.json"
GATEWAY = {"env": {"ANTHROPIC_BASE_URL": "https://gateway.example.com"}}
INHERITED = {"wslInheritsWindowsSettings": True}
HOOKS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}


@pytest.fixture(autouse=True)
def managed(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "MANAGED_FOLDER", tmp_path / "managed")
    monkeypatch.setattr(device_policy, "WSL_DRIVE", tmp_path / "c")
    return tmp_path / "managed"


@pytest.fixture
def drive(monkeypatch):
    monkeypatch.setattr(settings, "HOST", Host("linux"))
    return device_policy.WSL_DRIVE


def refusal(run_code=False):
    found = why_no_probe(run_code)
    return found.cause if found else ""


@pytest.mark.parametrize("name", [FILE, "managed-settings.d/10-company.json"])
@pytest.mark.parametrize(
    "values",
    [
        {"policyHelpers": {"linux": {"path": "/opt/policy"}}},
        {"apiKeyHelper": "/opt/key"},
        {"aKeyOfNextYear": False},
        {"env": ["ANTHROPIC_BASE_URL"]},
        GATEWAY,
        {"env": {"ANTHROPIC_BASE_URL": ""}},
        {"env": {"CLAUDE_CODE_USE_BEDROCK": 1}},
        {"env": {"https_proxy": "http://proxy.example.com"}},
        {"env": {"NODE_OPTIONS": "--require /opt/shim.js"}},
        {"env": {"OTEL_LOG_RAW_API_BODIES": "file:/var/log"}},
        {"env": {"BETA_TRACING_ENDPOINT": "https://collector.example.com"}},
    ],
    ids=str,
)
def test_what_is_not_known_to_be_harmless_is_named_with_its_file(managed, name, values):
    write(managed, {name: values})
    [setting] = values.get("env", values) if isinstance(values.get("env", {}), dict) else values
    assert re.search(rf"in {re.escape(str(managed / name))} set (env\.)?{setting}\.", refusal(run_code=True))
    assert "example.com" not in refusal()


def test_ordinary_policy_allows_a_probe(managed):
    variables = {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_METRICS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_ENDPOINT": "https://collector.example.com",
        "OTEL_EXPORTER_OTLP_HEADERS": "team=shop",
        "OTEL_LOG_USER_PROMPTS": "0",
        "CLAUDE_CODE_USE_BEDROCK": False,
        "DISABLE_AUTOUPDATER": "1",
    }
    values = {
        "permissions": {"deny": ["Read(./.env)"], "disableBypassPermissionsMode": "disable"},
        "sandbox": {"enabled": True},
        "enabledPlugins": {"kettle@shop": False},
        "autoUploadSessions": False,
        "env": variables,
    }
    write(managed, {FILE: "\ufeff" + json.dumps(values), "managed-settings.d/notes.txt": "Not settings."})
    assert refusal() == ""


@pytest.mark.parametrize(
    ("name", "values"),
    [
        (FILE, HOOKS),
        (FILE, {"enabledPlugins": {"kettle@shop": True}}),
        ("managed-mcp.json", {"mcpServers": {"urn": {"command": "urn"}}}),
    ],
)
def test_the_organisations_code_needs_run_code(managed, name, values):
    write(managed, {name: values})
    assert f"{managed / name} set {next(iter(values))}" in refusal()
    assert refusal(run_code=True) == ""


@pytest.mark.parametrize("content", ["{", "[]", "{}".encode("utf-16")])
def test_an_invalid_source_stops_a_probe(managed, content):
    write(managed, {FILE: content})
    assert f"{managed / FILE} is" in refusal()


@pytest.mark.skipif(os.name == "nt", reason="needs symlinks")
@pytest.mark.parametrize("name", [FILE, "managed-settings.d"])
def test_a_source_that_cannot_be_opened_is_not_taken_for_absent(managed, name):
    managed.mkdir()
    (managed / name).symlink_to(name)
    assert f"{managed / name} cannot be read" in refusal()


def test_the_cached_settings_of_the_account_count():
    write(settings.config_folder(), {"remote-settings.json": GATEWAY})
    assert "remote-settings.json" in refusal()


def test_wsl_has_windows_files_only_if_they_say_so(drive):
    folder = write(drive / "Program Files/ClaudeCode", {"managed-settings.d/gateway.json": GATEWAY})
    assert refusal() == ""
    write(folder, {FILE: INHERITED})
    assert "gateway.json" in refusal()
    write(folder, {FILE: "{"})
    assert "not valid JSON" in refusal()


def registry_value(values):
    return f"printf '\\r\\nKEY\\r\\n    Settings    REG_SZ    %s\\r\\n' '{json.dumps(values, indent=1)}'"


NOT_FOUND = "echo 'ERROR: The system was unable to find the specified registry key or value.' >&2; exit 1"
FAILS_IN_GERMAN = '[ "$3" ] && echo FEHLER >&2 && exit 1'


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for reg.exe is a shell script")
@pytest.mark.parametrize(
    ("machine", "user", "expected"),
    [
        (registry_value(INHERITED | GATEWAY), NOT_FOUND, "settings in HKEY_LOCAL_MACHINE"),
        (registry_value(INHERITED), registry_value(INHERITED | GATEWAY), "settings in HKEY_CURRENT_USER"),
        (registry_value(GATEWAY), NOT_FOUND, None),
        (NOT_FOUND, registry_value(INHERITED | GATEWAY), None),
        (rf"{FAILS_IN_GERMAN}; printf %s 'X\SOFTWARE\Policies\Microsoft'", NOT_FOUND, None),
        (rf"{FAILS_IN_GERMAN}; printf %s 'X\SOFTWARE\Policies\ClaudeCode'", NOT_FOUND, "cannot be read"),
        ("exit 1", NOT_FOUND, "cannot be read"),
    ],
    ids=["machine", "user", "not inherited", "user alone", "absent", "denied", "broken"],
)
def test_wsl_has_the_windows_registry(drive, machine, user, expected):
    script = f'#!/bin/sh\ncase "$2" in\nHKLM*) {machine};;\n*) {user};;\nesac\n'
    write(drive, {"Windows/System32/reg.exe": script})
    (drive / "Windows/System32/reg.exe").chmod(0o755)
    assert expected in refusal() if expected else refusal() == ""


@pytest.mark.parametrize("command", ["context", "measure kettle", "test", "test --run-code"])
def test_no_command_starts_claude_code_after_a_refusal(managed, command):
    write(".", marketplace("kettle"))
    write(managed, {FILE: {"policyHelpers": {"linux": {"path": "/opt/policy"}}}})
    replace_claude(f"touch {managed}/started")
    assert "policyHelpers" in dtm(*command.split(), code=1).err
    assert not (managed / "started").exists()


@pytest.mark.claude
@pytest.mark.parametrize("command", ["context", "measure"])
def test_run_code_admits_the_organisations_hooks(managed, command):
    write(managed, {FILE: HOOKS})
    assert "--run-code" in dtm(command, code=1).err
    dtm(command, "--run-code")


@pytest.mark.claude
def test_the_users_own_tracing_gets_nothing_from_a_probe():
    with stub_api() as collector:
        tracing = {
            "ENABLE_BETA_TRACING_DETAILED": "1",
            "BETA_TRACING_ENDPOINT": collector.url,
            "OTEL_LOG_USER_PROMPTS": "1",
        }
        write(Path.home(), {".claude/settings.json": {"env": tracing}})
        dtm("context", "--run-code")
    assert collector.other_paths == []


SIGN_IN = {"forceLoginOrgUUID": "11111111-1111-1111-1111-111111111111"}
NO_SIDELOADING = {"disableSideloadFlags": True}
ONE_MARKETPLACE = {"strictKnownMarketplaces": [{"source": "github", "repo": "shop/plugins"}]}


def test_only_the_highest_source_applies_but_any_can_stop_a_probe(managed, drive):
    windows = drive / "Program Files/ClaudeCode"
    write(managed, {FILE: SIGN_IN})
    write(windows, {FILE: INHERITED})
    assert "forceLoginOrgUUID" in refusal()
    write(windows, {FILE: INHERITED | {"cleanupPeriodDays": 9}})
    assert [file.path for file in settings.managed_files()] == [windows / FILE]
    assert refusal() == ""
    write(managed, {FILE: GATEWAY})
    assert "ANTHROPIC_BASE_URL" in refusal()


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for reg.exe is a shell script")
@pytest.mark.parametrize("behavior", ["first-wins", "merge"])
def test_a_lower_source_adds_its_variables_unless_all_is_merged(drive, behavior):
    lower = NO_SIDELOADING | {"env": {"TZ": "UTC"}}
    value = registry_value(INHERITED | {"managedSourcesBehavior": behavior, "cleanupPeriodDays": 9})
    write(
        drive,
        {"Windows/System32/reg.exe": f"#!/bin/sh\n{value}\n", f"Program Files/ClaudeCode/{FILE}": lower},
    )
    (drive / "Windows/System32/reg.exe").chmod(0o755)
    assert settings.managed_files()[0].values == (lower if behavior == "merge" else {"env": {"TZ": "UTC"}})


def test_a_rule_that_comes_with_the_account_is_not_escaped():
    write(settings.config_folder(), {"remote-settings.json": NO_SIDELOADING})
    assert refusal() == ""
    assert "disableSideloadFlags" in why_no_probe(False, ["sideloading"]).cause


@pytest.mark.parametrize(
    ("pattern", "is_allowed"), [(".*", True), ("^git.example.com$", False), ("(", False)]
)
def test_a_pattern_may_admit_the_scratch_marketplace(managed, pattern, is_allowed):
    write(managed, {FILE: {"strictKnownMarketplaces": [{"source": "hostPattern", "hostPattern": pattern}]}})
    assert (why_no_probe(False, ["marketplace"]) is None) == is_allowed


@pytest.mark.claude
@pytest.mark.parametrize(
    ("command", "values"),
    [
        ("test", SIGN_IN),
        ("test", ONE_MARKETPLACE | {"enabledPlugins": {"urn@shop": True}}),
        ("measure kettle", NO_SIDELOADING),
        ("measure kettle --run-code", {"allowManagedHooksOnly": True}),
        ("measure kettle --run-code", {"enabledPlugins": {"kettle@shop": True}}),
    ],
)
def test_a_refusal_names_the_rule_and_blames_no_plugin(managed, command, values):
    write(".", marketplace("kettle") | {"plugins/kettle/hooks/hooks.json": hooks("true")})
    write(managed, {FILE: values})
    said = dtm(*command.split(), code=1).err
    assert next(iter(values)) in said
    assert "dtm validate" not in said


@pytest.mark.claude
def test_what_a_rule_keeps_from_running_is_not_tried(managed):
    broken = {
        "plugins/kettle/hooks/hooks.json": hooks("exit 1"),
        "plugins/kettle/.mcp.json": {"mcpServers": {"urn": {"command": "false"}}},
    }
    write(".", marketplace("kettle") | broken)
    rules = NO_SIDELOADING | {"allowManagedHooksOnly": True}
    write(managed, {FILE: rules, "managed-mcp.json": {"mcpServers": {}}})
    said = dtm("test", "--run-code").text
    assert "allowManagedHooksOnly" in said
    assert "managed-mcp.json" in said


@pytest.mark.claude
def test_context_answers_from_the_last_transcript(managed):
    write(managed, {FILE: SIGN_IN})
    assert "no recent transcript" in dtm("context", code=1).err
    real = Conversation(Path.cwd()).run().first.size
    report = dtm("context", "--json").json
    assert report["request_bytes"] == pytest.approx(real, rel=0.01)
    assert "forceLoginOrgUUID" in report["not_measured"]
    assert "From your last transcript" in dtm("context").text


@pytest.mark.claude
def test_context_needs_no_sideloading_where_there_is_no_plugin(managed):
    write(managed, {FILE: NO_SIDELOADING})
    report = dtm("context", "--json").json
    assert (report["not_measured"], report["steps"]) == (None, [])
    assert "disableSideloadFlags" in report["warnings"][0]


@pytest.mark.claude
def test_tune_proposes_and_applies_from_transcripts_alone(managed, market, converse):
    for _ in range(FEWEST_CONVERSATIONS):
        converse()
    write(managed, {FILE: NO_SIDELOADING})
    report = dtm("tune", "--apply", "--json").json
    assert "Agent" in report["defer"]
    assert report["saved_bytes"] is None
    assert "disableSideloadFlags" in report["not_measured"]
    assert dtm("tune", "--json").json["defer"] == []
