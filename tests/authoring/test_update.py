import hashlib
import shutil
from pathlib import Path

import pytest

from tests.support.commands import commit_all, dtm, refused
from tests.support.files import (
    MANIFEST,
    REGISTER,
    Link,
    edit_json,
    entry_of,
    hooks,
    manifest,
    marketplace,
    plugin,
    read_json,
    skill,
    state_of,
    write,
)
from tests.support.web import web_server, zip_of


@pytest.fixture
def upstream(market):
    repository = write("../upstream", plugin() | {"old/gone.md": ""}).resolve()
    commit_all(repository)
    return repository


def release(upstream, version, files=None):
    shutil.rmtree(upstream / "old", ignore_errors=True)
    return commit_all(write(upstream, {MANIFEST: manifest(version=version)} | (files or {})))


def test_check_reports_and_update_brings_the_change(upstream):
    dtm("add", upstream.as_uri())
    dtm("update", "--check")
    write("plugins/kettle", {".env": "mine"})
    commit = release(upstream, "1.1.0", {"hooks/hooks.json": hooks("echo new")})
    before = state_of(".")
    report = dtm("update", "--check", code=1).out
    assert all(
        part in report for part in ("1.0.0 -> 1.1.0", "removed old/gone.md", "now runs hook Stop: echo new")
    )
    assert state_of(".") == before
    dtm("update")
    assert state_of("plugins/kettle").keys() == state_of(upstream).keys() | {".env"}
    assert commit in Path("dtm.toml").read_text()
    dtm("update", "--check")


def test_clashing_local_edits_need_force_and_go_to_a_backup(upstream):
    dtm("add", upstream.as_uri())
    write("plugins/kettle", {"skills/brew/SKILL.md": skill("Mine.")})
    assert dtm("update", "--json").json["changed"] is False
    release(upstream, "1.1.0", {"skills/brew/SKILL.md": skill("Theirs.")})
    assert "local edits" in refused("update")
    backup = dtm("update", "--force", "--json").json["backup"]
    assert Path(backup, "plugins/kettle/skills/brew/SKILL.md").read_text() == skill("Mine.")
    assert state_of("plugins/kettle") == state_of(upstream)


def test_a_local_bump_and_rename_are_no_edit_and_outlast_updates(upstream):
    dtm("add", upstream.as_uri())
    dtm("bump", "kettle", "major")
    dtm("rename", "kettle", "pot")
    dtm("update", "--check")
    release(upstream, "1.1.0", {"new.md": ""})
    assert "dtm bump pot" in dtm("update", "pot").err
    assert read_json(f"plugins/pot/{MANIFEST}") == manifest("pot", version="2.0.0")
    assert Path("plugins/pot/new.md").exists()
    release(upstream, "10.0.0")
    dtm("update")
    assert read_json(f"plugins/pot/{MANIFEST}") == manifest("pot", version="10.0.0")


def test_a_renamed_dependency_stays_renamed(upstream):
    dtm("scaffold", "water")
    edit_json(upstream / MANIFEST, dependencies=["water"])
    dtm("add", upstream)
    dtm("rename", "water", "spring")
    edit_json(upstream / MANIFEST, description="New.")
    dtm("update")
    assert read_json(f"plugins/kettle/{MANIFEST}") == manifest(description="New.", dependencies=["spring"])


def test_files_folders_and_links_can_change_places(upstream):
    write(upstream, {"a": "file", "b/inner": "", "c": Link("b")})
    dtm("add", upstream)
    shutil.rmtree(upstream / "b")
    for name in "ac":
        (upstream / name).unlink()
    write(upstream, {"a/inner": "", "b": Link("a"), "c/inner": "own"})
    dtm("update")
    assert state_of("plugins/kettle") == state_of(upstream)


def test_a_pin_moves(upstream):
    dtm("add", upstream.as_uri(), "--link")
    commit = release(upstream, "1.1.0", {"hooks/hooks.json": hooks("echo new")})
    moved = dtm("update", "kettle", "--json").json["plugins"][0]
    assert (moved["from"], moved["to"], moved["new_runs"]) == ("1.0.0", "1.1.0", ["hook Stop: echo new"])
    assert entry_of("kettle")["source"]["sha"] == commit


def test_a_broken_or_missing_upstream_changes_nothing(upstream):
    dtm("add", upstream.as_uri())
    before = state_of(".")
    release(upstream, "1.1.0", {".mcp.json": "{"})
    assert "has errors" in refused("update")
    shutil.rmtree(upstream)
    assert "kettle: git" in refused("update")
    assert state_of(".") == before


def test_the_mod_keeps_its_lists_and_their_comments(market):
    dtm("add-tool", "Agent")
    dtm("keep-tool", "WebFetch")
    wanted = Path(REGISTER).read_text().replace("'Agent',", "'Agent', // rarely")
    write(".", {REGISTER: wanted})
    assert dtm("update", "defer-tools", "--json").json["plugins"][0]["edited"] is False
    write(".", {REGISTER: wanted.replace("'clear'", "'other'")})
    dtm("update", "defer-tools", "--force")
    assert Path(REGISTER).read_text() == wanted


def test_a_folder_that_is_gone_holds_up_no_other(upstream):
    dtm("add", upstream.as_uri())
    dtm("add", write("../download", plugin("pot")))
    shutil.rmtree("../download")
    release(upstream, "1.1.0")
    assert "dtm.toml" in refused("update", "pot")
    assert "skipped" in dtm("update").err
    assert read_json(f"plugins/kettle/{MANIFEST}")["version"] == "1.1.0"


def test_ignored_and_generated_files_are_no_local_edit(upstream):
    write(".", {".gitignore": "old/\n"})
    assert "old/gone.md" in dtm("add", upstream).err
    write("plugins/kettle", {"__pycache__/a.pyc": "", ".DS_Store": ""})
    write(upstream, {MANIFEST: manifest(version="1.1.0", description="New.")})
    dtm("update")
    assert entry_of("kettle")["description"] == "New."


def test_a_computed_list_is_reset_rather_than_carried_over_broken(market):
    original = Path(REGISTER).read_text()
    write(".", {REGISTER: "const MORE = ['Agent']\n" + original.replace("'Workflow'", "...MORE")})
    assert "reset" in dtm("update", "defer-tools", "--force").err
    assert Path(REGISTER).read_text() == original


def test_nothing_is_written_through_a_link_to_a_shared_folder(upstream):
    dtm("add", upstream)
    shutil.move("plugins/kettle/skills", "shared")
    write(".", {"plugins/kettle/skills": Link("../../shared")})
    shared = state_of("shared")
    write(upstream, {"skills/brew/SKILL.md": skill("New.")})
    dtm("update", "--force")
    assert (state_of("shared"), state_of("plugins/kettle")) == (shared, state_of(upstream))


def test_a_linked_archive_is_pinned_to_its_digest_and_moves(upstream):
    routes = {"/a.zip": zip_of(write("../zipped", plugin()))}
    with web_server(routes) as url:
        assert "fetches no archive" in dtm("add", f"{url}/a.zip", "--link", "--force").err
        dtm("update", "--check")
        routes["/a.zip"] = zip_of(write("../zipped", plugin(version="1.1.0")))
        dtm("update", "--check", code=1)
        dtm("update")
    assert entry_of("kettle")["source"]["sha256"] == hashlib.sha256(routes["/a.zip"]).hexdigest()


@pytest.mark.large
def test_among_a_hundred_copies_each_meets_its_own_fate(market):
    names = [f"p{number}" for number in range(100)]
    upstream = write("../upstream", marketplace(*names)).resolve()
    commit_all(upstream)
    dtm("add", upstream.as_uri(), *(f"--plugin={name}" for name in names))
    brew = "skills/brew/SKILL.md"
    write(
        ".", {".gitignore": "*.log\n", "plugins/p97/mine.md": "Mine.", f"plugins/p98/{brew}": skill("Mine.")}
    )
    commit_all(".")
    for name in names[1:]:
        write(
            upstream / "plugins" / name, {brew: skill(f"New {name}."), "new/kept.md": "", "new/run.log": ""}
        )
    commit_all(write(upstream, {"plugins/p99/.mcp.json": "{"}))
    trace = Path("../git-trace").resolve()

    result = dtm("update", "--json", code=1, env={"GIT_TRACE": str(trace)}).json

    assert (result["behind"], result["failed"]) == (names[1:], ["p98", "p99"])
    assert [Path("plugins", name, brew).read_text() for name in names] == [
        skill(),
        *(skill(f"New {name}.") for name in names[1:98]),
        skill("Mine."),
        skill(),
    ]
    assert state_of("plugins/p97").keys() ^ state_of(upstream / "plugins/p97").keys() == {
        "mine.md",
        "new/run.log",
    }
    assert trace.read_text().count("built-in: git") < 40


@pytest.mark.parametrize("linked", ["plugins/kettle/old", "plugins/kettle"])
def test_a_link_on_the_way_to_a_copys_files_holds_up_no_update(upstream, linked):
    other = write("../other", {MANIFEST: manifest(name="other"), "notes.md": "Old."})
    dtm("add", upstream.as_uri())
    dtm("add", other)
    Path(linked).rename("shared")
    write(".", {linked: Link("../" * linked.count("/") + "shared")})
    commit_all(".")
    write(other, {"notes.md": "New."})

    assert dtm("update", "--json").json["behind"] == ["other"]
    assert Path("plugins/other/notes.md").read_text() == "New."


def test_upstream_turns_a_link_into_a_folder(upstream):
    commit_all(write(upstream, {"lib": Link("old")}))
    dtm("add", upstream.as_uri())
    commit_all(".")
    (upstream / "lib").unlink()
    commit_all(write(upstream, {"lib/own.md": "Own."}))

    dtm("update")

    assert state_of("plugins/kettle/lib").keys() == {"own.md"}
    assert state_of("plugins/kettle/old").keys() == {"gone.md"}
