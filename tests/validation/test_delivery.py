"""What git would deliver, and what CI needs."""

import os
import shutil
from pathlib import Path

import pytest

from defer_tools_cli.deferral.known import remember_tools
from tests.publishing.client import clone
from tests.support.commands import commit_all, dtm, git, refused, run, serving
from tests.support.files import MANIFEST, Link, Script, edit_json, hooks, marketplace, skill, under, write

RUN = {"hooks/hooks.json": hooks('"${CLAUDE_PLUGIN_ROOT}/go.sh"'), "go.sh": Script("#!/bin/sh\ntrue\n")}


@pytest.fixture(autouse=True)
def files():
    write(".", marketplace("kettle", "pot") | under("plugins/kettle", RUN))


def rules(*arguments, **options):
    return [
        finding["rule"]
        for finding in dtm("validate", "--json", *arguments, code=None, **options).json["findings"]
    ]


def test_an_executable_bit_counts_in_the_index_and_is_repaired_there():
    commit_all()
    git("update-index", "--chmod=-x", "plugins/kettle/go.sh")
    assert rules() == ["script-not-executable"]
    dtm("validate", "--fix")
    assert git("status", "--porcelain") == ""


def test_a_checkout_with_autocrlf_and_no_executable_bits_is_judged_and_served_as_git_has_it(home):
    commit_all()
    git("clone", "-q", "-c", "core.autocrlf=true", ".", home / "windows")
    os.chdir(home / "windows")
    git("config", "core.fileMode", "false")
    Path("plugins/kettle/go.sh").chmod(0o644)
    assert b"\r\n" in Path("plugins/kettle/go.sh").read_bytes()
    assert rules() == []
    with serving() as server:
        run(clone(server) / "plugins/kettle/go.sh")


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ("*.sh eol=crlf", ["script-crlf"]),
        ("* eol=crlf\n*.sh eol=lf", []),
        ("* eol=crlf\n*.sh -text", []),
        ("* eol=crlf\n*.sh -crlf", []),
        ("[attr]dos text eol=crlf\n*.sh dos", ["script-crlf"]),
        ('"plugins/kettle/go.sh" eol=crlf', ["script-crlf"]),
    ],
)
def test_gitattributes_are_judged_as_git_applies_them(attributes, expected, home):
    commit_all(write(".", {".gitattributes": attributes}))
    git("clone", "-q", ".", home / "clone")
    assert (b"\r" in (home / "clone/plugins/kettle/go.sh").read_bytes()) == bool(expected)
    assert rules() == expected


def test_gitattributes_count_above_the_marketplace_and_before_the_first_commit(home):
    inner = shutil.copytree(".", home / "outer/team", ignore=shutil.ignore_patterns(".git"))
    write(inner, {".gitattributes": "*.sh eol=crlf"})
    assert "script-crlf" in dtm("validate", inner, code=1).out
    (inner / ".gitattributes").rename(inner.parent / ".gitattributes")
    commit_all(inner.parent)
    assert "above this folder gives it CRLF" in dtm("validate", inner, code=1).out


def test_a_nested_repository_is_an_error_unless_it_is_a_submodule():
    commit_all("plugins/pot")
    commit_all()
    assert rules() == ["folder-gitlink"]
    write(".", {".gitmodules": '[submodule "pot"]\npath = plugins/pot\nurl = ../pot\n'})
    assert rules() == []


def test_a_link_out_of_a_linked_folder_is_refused(home):
    commit_all(write(".", {"shared/SKILL.md": skill(), "plugins/pot/skills/shared": Link("../../../shared")}))
    dtm("init", home / "team")
    assert "skills/shared" in refused(
        "add", Path.cwd().as_uri(), "--plugin", "pot", "--link", "-m", home / "team"
    )


def test_a_range_that_a_tag_meets_is_no_error():
    edit_json(f"plugins/kettle/{MANIFEST}", dependencies=[{"name": "pot", "version": "^1.0.0"}])
    commit_all()
    edit_json(f"plugins/pot/{MANIFEST}", version="2.0.0")
    assert rules() == ["dependency-version"]
    git("tag", "pot--v1.0.0")
    assert rules() == []


@pytest.mark.parametrize(
    "extra",
    [
        {"mcp.json": {"mcpServers": {"db": {"command": "db"}}}},
        {".claude/commands/release.md": skill(), ".gitignore": ""},
        {"skills/brew/template/SKILL.md": "{{name}}"},
        {
            "hooks/hooks.json": {"modules": ["./register.ts"]},
            "hooks/register.ts": "// DEFERRED_TOOLS\nexport const register = () => {}",
        },
    ],
)
def test_a_file_for_another_reader_is_no_error(extra):
    write("plugins/pot", extra)
    assert set(rules()) <= {"file-not-loaded"}


def test_a_verdict_does_not_depend_on_what_this_user_has_measured():
    write("plugins/pot", {"agents/a.md": "---\ndescription: A.\ntools: Read, WebFetcher\n---\n"})
    before = rules()
    remember_tools(["WebFetcher"])
    assert rules() == before == ["unknown-tool"]


def test_strict_passes_after_a_plain_remove():
    dtm("remove", "pot")
    dtm("validate", "--strict")


def test_only_new_findings_are_reported_and_fail(tmp_path):
    os.mkdir("inner")
    for name in ("plugins", ".claude-plugin"):
        os.rename(name, f"inner/{name}")
    old = {"hooks": {"stop": []}}
    commit_all(
        write(
            ".", {"inner/plugins/pot/hooks/hooks.json": old, f"inner/plugins/pot/{MANIFEST}": {"name": "pot"}}
        )
    )
    write("inner/plugins/pot", {"hooks/hooks.json": {"description": "Moves the lines.", **old}})
    dtm("validate", "inner", "--since", "HEAD", "--only-new", "--strict")
    write("inner/plugins/pot", {"hooks/hooks.json": {"hooks": {"start": [], "stop": []}}})
    (finding,) = dtm("validate", "inner", "--since", "HEAD", "--only-new", "--json", code=1).json["findings"]
    assert '"start"' in finding["message"]
    dtm("validate", "--only-new", code=2)


def test_sarif_has_what_github_needs():
    write(".", {"shared/hooks.json": {"hooks": {"{0}": []}}, "plugins/pot/hooks": Link("../../shared")})

    def result():
        (run,) = dtm("validate", "--format", "sarif", code=1).json["runs"]
        assert all(rule["fullDescription"]["text"] for rule in run["tool"]["driver"]["rules"])
        return run["results"][0]

    first = result()
    place = first["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "shared/hooks.json"
    assert place["region"] == {"startLine": 3, "startColumn": 5, "endLine": 3, "endColumn": 14}
    assert '"{{0}}"' in first["message"]["text"]
    write(".", {"shared/hooks.json": {"description": "", "hooks": {"{0}": []}}})
    assert result()["partialFingerprints"] == first["partialFingerprints"]
