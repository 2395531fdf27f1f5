"""What worked with a release, and what it stored, works now. Each JSON file here is of one release."""

import tomllib
from pathlib import Path

import pytest

from tests.compatibility.record import (
    announced_keys,
    flags_of,
    outcome_of,
    write_transcripts,
    write_upstreams,
)
from tests.support.commands import DTM, dtm
from tests.support.files import DEFAULT_TOOLS, Script, plugin, read_json, write


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def release(request):
    return read_json(request.param)


@pytest.fixture
def stored(release):
    write_upstreams()
    files = release["files"]
    return write("team", files | {name: Script(files[name]) for name in release["executable"]}).resolve()


def test_commands_and_flags_remain(release):
    for command, flags in release["flags"].items():
        assert set(flags) <= set(flags_of(dtm, command)), command


def test_rules_keep_their_ids_and_severities(release):
    rules = {rule["id"]: rule["severity"] for rule in dtm("explain", "--json").json}
    assert release["rules"].items() <= rules.items()


@pytest.mark.claude
def test_a_script_gets_the_same_exit_codes_and_keys(release, stored):
    # 11c4e35's `validate` warned of a removed plugin's folder, wrongly. This gives it a true cause.
    if release["script"]["validate --strict --notes"]["exit_code"]:
        write(stored / "plugins/stray", plugin("stray"))
    write_transcripts()
    assert set(release["announcement"]) <= set(announced_keys(DTM))
    for command, then in release["script"].items():
        now = outcome_of(dtm, command)
        assert (now["exit_code"], set(then["keys"]) - set(now["keys"])) == (then["exit_code"], set()), command


def test_origins_open_whole_and_no_copy_counts_as_edited(stored):
    origins = tomllib.loads((stored / "dtm.toml").read_text())["origin"]
    assert {origin["kind"] for origin in origins} == {"bundled", "folder", "zip", "git"}
    for origin in origins:
        shown = dtm("show", origin.pop("name"), "--json", cwd=stored).json["origin"]
        assert {key: value for key, value in shown.items() if value} == origin
    copies = dtm("update", "--check", "--json", cwd=stored, code=None).json["plugins"]
    assert [row["name"] for row in copies if row["edited"]] == []
    assert {row["name"] for row in copies if not row["behind"]} >= {"boiler", "urn", "pot", "bare"}


def test_edited_lists_work_as_they_are_and_outlast_an_update_of_the_mod(stored, converse):
    deferred = [name for name in DEFAULT_TOOLS if name != "ListAgents"] + ["Agent", "mcp__db__query"]
    for _ in range(2):
        lists = dtm("list-tools", "--json", cwd=stored).json
        assert (lists["deferred"], lists["kept"]) == (deferred, ["WebFetch"])
        dtm("install", cwd=stored)
        loaded = converse().first.loaded
        assert [name in loaded for name in ("Agent", "ListAgents", "WebFetch")] == [False, True, True]
        dtm("update", "defer-tools", cwd=stored)
    assert "Deferred by" in converse(prompts=["/defer-tools"]).out
