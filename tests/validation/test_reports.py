import json
import shutil
from pathlib import Path

import pytest

from defer_tools_cli.audit.engine import AUDIT_RULES
from defer_tools_cli.validation.rules.registry import RULES
from tests.support.commands import dtm, refused, run
from tests.support.files import (
    CATALOG,
    MANIFEST,
    catalog,
    hooks,
    manifest,
    marketplace,
    plugin,
    state_of,
    write,
)


@pytest.fixture
def broken():
    write(".", marketplace("kettle", "pot"))
    write("plugins/kettle", {".mcp.json": '\ufeff{\r\n\t"é": {"command": 7}}', "hooks/hooks.json": "{,}"})
    write("plugins/pot", {MANIFEST: manifest("pot", **{"a\n::error::x %0A\x1b[31m[red]": 1})})


def test_json_has_every_finding_with_its_place(broken):
    report = dtm("validate", "--json", code=1).json
    assert report["ok"] is False
    assert [
        (finding["rule"], finding["plugin"], finding["file"], finding["line"], finding["column"])
        for finding in report["findings"]
    ] == [
        ("json-bom", "kettle", "plugins/kettle/.mcp.json", 1, 1),
        ("mcp-invalid", "kettle", "plugins/kettle/.mcp.json", 2, 19),
        ("json-syntax", "kettle", "plugins/kettle/hooks/hooks.json", 1, 2),
        ("unknown-key", "pot", f"plugins/pot/{MANIFEST}", 8, 3),
    ]
    assert all(finding["message"] and finding["effect"] and finding["fix"] for finding in report["findings"])


def test_text_shows_the_line_and_obeys_no_escape_code(broken):
    lines = dtm("validate", code=1).out.splitlines()
    at = lines.index('      | "é": {"command": 7}}')
    assert lines[at + 1].index("^") == lines[at].index("7")
    assert {"  kettle", "  pot", "Failed: 3 errors, 1 warning in 2 plugins."} <= set(lines)
    assert not any("\x1b" in line or line.lstrip().startswith("::") for line in lines)


def test_sarif_places_results_from_the_current_folder(broken):
    report = dtm("validate", Path.cwd(), "--format", "sarif", code=1, cwd="..").json
    assert report["version"] == "2.1.0"
    rules = {
        rule["id"]: rule["defaultConfiguration"]["level"]
        for rule in report["runs"][0]["tool"]["driver"]["rules"]
    }
    assert all(
        rules[result["ruleId"]] == result["level"] and result["message"]["text"]
        for result in report["runs"][0]["results"]
    )
    location = report["runs"][0]["results"][1]["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == f"{Path.cwd().name}/plugins/kettle/.mcp.json"
    assert location["region"] == {"startLine": 2, "startColumn": 19, "endLine": 2, "endColumn": 20}


def test_github_annotations_are_one_a_finding(broken):
    lines = dtm("validate", "--format", "github", code=1).out.splitlines()
    assert len(lines) == 4
    assert lines[1].startswith("::error file=plugins/kettle/.mcp.json,line=2,col=19,title=mcp-invalid::")
    assert "%250A" in lines[3]


def test_warnings_fail_only_under_strict_and_notes_show_only_when_asked():
    write(
        ".",
        {CATALOG: catalog({"name": "far", "source": {"source": "github", "repo": "a/b"}}, description="")},
    )
    assert [finding["severity"] for finding in dtm("validate", "--json").json["findings"]] == ["warning"]
    assert "source-unpinned" in dtm("validate", "--notes").out
    assert dtm("validate", "--strict", "--json", code=1).json["ok"] is False


def test_a_secret_is_not_repeated_in_the_report():
    write(
        ".",
        {
            CATALOG: catalog(
                {"name": "far", "source": {"source": "url", "url": "https://u:hunter2@a.example/b c"}}
            )
        },
    )
    assert (
        "hunter2"
        not in dtm("validate", "--notes", code=1).text + dtm("list", "--json").text + dtm("show", "far").text
    )


def test_an_excerpt_beside_a_secret_is_left_out():
    server = {"type": "http", "url": "", "headers": {"Authorization": "hunter2"}, "timeout": "5"}
    write(".", plugin() | {".mcp.json": json.dumps({"a": server})})
    assert "hunter2" not in dtm("validate", code=1).out


def test_a_check_in_the_wrong_folder_fails(home):
    assert "no marketplace" in refused("validate")
    assert not (home / ".local").exists()
    dtm("list")
    assert "dtm-local" in dtm("validate").out
    for arguments, env in ((["--strict"], {}), (["--since", "HEAD"], {}), ([], {"CI": "true"})):
        assert "no marketplace" in refused("validate", *arguments, env=env)
    assert "neither" in refused("validate", ".")
    write(".", plugin())
    assert "plugin kettle" in dtm("validate", cwd="skills").out


def test_explain():
    assert RULES["script-crlf"].effect in dtm("explain", "script-crlf").out
    assert [rule["id"] for rule in dtm("explain", "--json").json] == [*RULES, *AUDIT_RULES]
    assert "script-crlf" in refused("explain", "script-clrf")
    assert "no rule" in refused("validate", "--ignore", "nonsense")


def test_fix_makes_many_repairs_in_one_run_and_touches_nothing_else():
    text = json.dumps(hooks("$CLAUDE_PLUGIN_ROOT/é.sh 'a b'", "stop"), indent="\t", ensure_ascii=False)
    top_level = json.dumps(catalog({"name": "kettle", "source": "plugins/kettle"}))
    write(".", {"marketplace.json": top_level})
    write(
        "plugins/kettle", plugin() | {"hooks/hooks.json": "\ufeff" + text, "é.sh": "#!/bin/sh\r\necho $1\r\n"}
    )
    before = state_of(".")
    assert '+\t\t"Stop": [' in dtm("validate", "--fix", "--dry-run", code=1).out
    assert state_of(".") == before

    assert len(dtm("validate", "--fix", "--strict", "--json").json["fixed"]) == 7
    assert Path(CATALOG).read_text() == top_level.replace('"plugins/', '"./plugins/')
    assert Path("marketplace.json").readlink() == Path(CATALOG)
    repaired = Path("plugins/kettle/hooks/hooks.json").read_text()
    assert repaired == text.replace("stop", "Stop").replace(
        "$CLAUDE_PLUGIN_ROOT", '\\"$CLAUDE_PLUGIN_ROOT\\"'
    )
    after = state_of(".")
    assert dtm("validate", "--fix", "--json").json["fixed"] == []
    assert state_of(".") == after
    root = shutil.copytree("plugins/kettle", "with space")
    command = json.loads(repaired)["hooks"]["Stop"][0]["hooks"][0]["command"]
    assert run("sh", "-c", command, env={"CLAUDE_PLUGIN_ROOT": root}).out == "a b\n"


def test_fix_leaves_an_event_whose_repair_would_hide_another():
    write(".", plugin() | {"hooks/hooks.json": {"hooks": hooks("a")["hooks"] | hooks("b", "stop")["hooks"]}})
    assert dtm("validate", "--fix", "--json", code=1).json["fixed"] == []


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_rule_is_explained_once_and_only_verbose_shows_every_place(form):
    names = [f"tea{number}" for number in range(20)]
    write(
        ".", marketplace(*names) | {f"plugins/{name}/{n}.md": "a\u200bb" for name in names for n in range(4)}
    )
    short, whole = (dtm("audit", "--format", form, *more).out for more in ([], ["--verbose"]))
    assert (short.count("Remove it."), whole.count("Remove it.")) == (1, 1)
    assert (short.count(".md:1"), whole.count(".md:1")) == (4, 80)
    assert "and 76 more: 4 in tea" in short
    assert len(short.splitlines()) < 60
    assert len(dtm("audit", "--json").json["findings"]) == 80
