"""Holding a version, resolving a conflict, and retiring a plugin."""

import re
import shlex
from pathlib import Path

import pytest

from tests.authoring.test_patches import LINES, notes_of, release, upstream  # noqa: F401
from tests.support.commands import commit_all, dtm, git, refused
from tests.support.files import (
    CATALOG,
    MANIFEST,
    Script,
    catalog,
    edit_json,
    plugin,
    read_json,
    skill,
    state_of,
    write,
)

# ruff: noqa: F811
CONFLICTS = Path(".dtm/conflicts/kettle")
MINE, THEIRS = (LINES.replace("line 9", side) for side in ("mine", "theirs"))


def add_kettle(upstream, *options):
    dtm("add", upstream.as_uri(), "--plugin", "kettle", *options)


def kettle():
    return dtm("show", "kettle", "--json").json


def follow(advice):
    """Run each dtm command that `advice` names."""
    commands = re.findall(r"`dtm (update[^`]*)`", advice)
    assert commands
    return [dtm(*shlex.split(command)) for command in commands]


@pytest.mark.parametrize("link", [[], ["--link"]], ids=["copy", "pin"])
def test_a_rollback_stays_while_it_is_held(upstream, link):
    good = git("rev-parse", "HEAD", cwd=upstream)
    release(upstream, "2.0.0")
    add_kettle(upstream, *link)
    follow(dtm("update", "kettle", "--to", good).out)
    assert "--unhold" in refused("update", "kettle", "--to", "v1")
    dtm("update", "kettle", "--to", good, "--hold", 'It "leaks".')
    for arguments in ([], ["kettle"], ["--check"], ["--force"]):
        assert 'kettle is held, and was skipped: It "leaks".' in dtm("update", *arguments).out
    assert (kettle()["version"], kettle()["held"], "(held)" in dtm("list").out) == (
        "1.0.0",
        'It "leaks".',
        True,
    )
    dtm("rename", "kettle", "urn")
    assert dtm("update", "--check", "--json").json["held"] == {"urn": 'It "leaks".'}
    dtm("update", "urn", "--unhold")
    assert "hold" not in Path("dtm.toml").read_text()
    assert "Updated urn 1.0.0 -> 2.0.0" in dtm("update").out


def test_a_hold_needs_a_name_a_reason_and_an_upstream(market):
    dtm("scaffold", "tea")
    assert "no upstream" in refused("update", "tea", "--hold", "Why.")
    for arguments in (
        ["--hold", "Why."],
        ["tea", "--hold", " "],
        ["tea", "--hold", "Why.", "--unhold"],
        ["--continue"],
    ):
        dtm("update", *arguments, code=2)


@pytest.fixture
def conflict(upstream):
    add_kettle(upstream)
    write("plugins/kettle", {"notes.md": MINE, "own.md": "Mine."})
    release(upstream, "1.1.0", {"notes.md": THEIRS, "new.md": "Theirs."})
    before = state_of("plugins/kettle")
    assert "--continue" in dtm("update", code=1).err
    assert state_of("plugins/kettle") == before
    return upstream


def test_continue_applies_the_whole_update_once_no_marker_is_left(conflict):
    marked = (CONFLICTS / "notes.md").read_text()
    assert "<<<<<<< local\nmine\n=======\ntheirs\n>>>>>>> upstream\n" in marked
    for text in (marked, re.sub("[<>]{7}.*\n", "", marked)):
        write(CONFLICTS, {"notes.md": text})
        assert "markers are left" in refused("update", "kettle", "--continue")
    write(CONFLICTS, {"notes.md": "Both.\n"})
    release(conflict, "1.2.0")
    dtm("update", "kettle", "--continue")
    assert (kettle()["version"], notes_of("kettle"), CONFLICTS.exists()) == ("1.1.0", "Both.\n", False)
    assert {"own.md", "new.md"} <= state_of("plugins/kettle").keys()
    assert "no update that waits" in refused("update", "kettle", "--continue")
    dtm("update")
    assert notes_of("kettle") == "Both.\n"


def test_resolved_files_are_never_lost(conflict):
    def kept():
        return [path.read_text() for path in Path(".dtm").rglob("notes.md")].count("Both.")

    write(CONFLICTS, {"notes.md": "Both."})
    dtm("update", code=1)
    assert (CONFLICTS / "notes.md").read_text() == "Both."
    write("plugins/kettle", {"own.md": "Later."})
    assert "was edited after" in refused("update", "kettle", "--continue")
    assert "in the backup" in dtm("update", code=1).err
    assert ("<<<" in (CONFLICTS / "notes.md").read_text(), kept()) == (True, 1)
    write(CONFLICTS, {"notes.md": "Both."})
    dtm("update", "kettle", "--force")
    assert (notes_of("kettle"), CONFLICTS.exists(), kept()) == (THEIRS, False, 2)


def test_a_resolution_goes_through_the_policy(upstream):
    release(upstream, "1.0.1", {"a.sh": Script("date\n")})
    add_kettle(upstream)
    write("plugins/kettle", {"a.sh": Script("pwd\n")})
    release(upstream, "1.1.0", {"a.sh": Script("ls\n")})
    dtm("update", code=1)
    write(".", {"dtm.toml": Path("dtm.toml").read_text() + "[policy]\nhosts = []\n"})
    write(CONFLICTS, {"a.sh": "curl https://new.dev\n"})
    assert "new.dev is not allowed" in refused("update", "kettle", "--continue")
    (CONFLICTS / "a.sh").unlink()
    write(CONFLICTS, {"a.sh": "pwd; ls\n"})
    dtm("update", "kettle", "--continue")
    assert Path("plugins/kettle/a.sh").stat().st_mode & 0o100


def test_deleted_binary_and_twice_added_files(upstream):
    release(upstream, "1.0.1", {"logo.png": b"\0old", "kept.md": "Old.\n", "gone.md": "Old.\n"})
    add_kettle(upstream)
    write(
        "plugins/kettle",
        {
            "logo.png": b"\0mine",
            "kept.md": "Mine.\n",
            "gone.md": "Mine.\n",
            "new.md": "Mine.\n",
            "docs": "Mine.\n",
        },
    )
    Path("plugins/kettle/notes.md").unlink()
    for name in ("kept.md", "gone.md"):
        (upstream / "plugins/kettle" / name).unlink()
    release(
        upstream,
        "1.1.0",
        {"logo.png": b"\0theirs", "new.md": "Theirs.\n", "notes.md": THEIRS, "docs/a.md": ""},
    )
    names = dtm("update", "kettle", "--json", code=1).json["plugins"][0]["conflicts"]
    assert sorted(names) == ["docs", "gone.md", "kept.md", "logo.png", "new.md", "notes.md"]
    said = refused("update", "kettle", "--continue")
    assert [name for name in names if name not in said] == []
    write(CONFLICTS, {"kept.md": "Mine.\n", "new.md": "Both.\n"})
    (CONFLICTS / "logo.png.upstream").replace(CONFLICTS / "logo.png")
    for name in ("gone.md", "notes.md", "docs"):
        (CONFLICTS / name).unlink()
    dtm("update", "kettle", "--continue")
    files = {path.name: path.read_bytes() for path in Path("plugins/kettle").iterdir() if path.is_file()}
    assert files == {"kept.md": b"Mine.\n", "new.md": b"Both.\n", "logo.png": b"\0theirs"}
    assert Path("plugins/kettle/docs/a.md").exists()


def test_a_conflict_in_the_entry_is_resolved_as_a_file(market):
    def entry(command):
        return {"name": "kettle", "source": "./kettle", "mcpServers": {"db": {"command": command}}}

    source = write(
        "../source", {CATALOG: catalog(entry("old")), "kettle/skills/a/SKILL.md": skill()}
    ).resolve()
    commit_all(source)
    add_kettle(source)
    write(".", {CATALOG: Path(CATALOG).read_text().replace('"old"', '"mine"')})
    commit_all(write(source, {CATALOG: catalog(entry("theirs"))}))
    dtm("update", code=1)
    (file,) = CONFLICTS.rglob("*.json")
    file.write_text(
        re.sub(r"(?s)<{7} local\n|={7}.*upstream\n", "", file.read_text()).replace("mine", "both")
    )
    dtm("update", "kettle", "--continue")
    assert kettle()["runs"] == ["mcp db: both"]


@pytest.mark.parametrize(
    ("my_end", "their_end", "my_line"),
    [("\r\n", "\n", "mine"), ("\n", "\r\n", "mine"), ("\r\n", "\n", "line 1")],
)
def test_line_ends_are_no_conflict_and_the_users_stay(upstream, my_end, their_end, my_line):
    add_kettle(upstream)
    write(
        "plugins/kettle",
        {"notes.md": LINES.replace("line 1\n", f"{my_line}\n").replace("\n", my_end).encode()},
    )
    release(upstream, "1.1.0", {"notes.md": THEIRS.replace("\n", their_end).encode()})
    dtm("update")
    assert (
        Path("plugins/kettle/notes.md").read_bytes()
        == THEIRS.replace("line 1\n", f"{my_line}\n").replace("\n", my_end).encode()
    )
    dtm("update", "--check")


def test_every_step_that_check_advises_works(market, home):
    sources = {name: write(home / name, plugin(name)) for name in ("plain", "edited", "broken")}
    for source in sources.values():
        dtm("add", source)
        write(source, {"new.md": ""})
    write("plugins/edited", {"own.md": ""})
    write(sources["broken"], {".mcp.json": "{"})
    assert len(follow(dtm("update", "--check", code=1).out)) == 3
    dtm("update", "--check")


def test_a_notice_does_not_hide_the_repositorys_licence(upstream):
    commit_all(
        write(upstream, {"LICENSE": "MIT License", "NOTICE": "Outer.", "plugins/kettle/NOTICE": "Own."})
    )
    add_kettle(upstream)
    assert [Path("plugins/kettle", name).read_text() for name in ("LICENSE", "NOTICE")] == [
        "MIT License",
        "Own.",
    ]
    commit_all(write(upstream, {"LICENSE": "ISC License"}))
    assert "licence MIT -> ISC" in dtm("update").out


def test_dependants_follow_a_successor(market):
    needs = {
        "old": [],
        "new": ["old"],
        "a": ["old@team"],
        "b": ["old", "new"],
        "c": [{"name": "old", "version": "^0.1.0"}],
    }
    for name, dependencies in needs.items():
        dtm("scaffold", name)
        edit_json(f"plugins/{name}/{MANIFEST}", dependencies=dependencies)
    dtm("bump", "new", "2.0.0")
    write(".", {"team.json": {"enabledPlugins": {"old@team": True}}})
    assert "no plugin absent" in refused("remove", "old", "--replaced-by", "absent")
    assert "itself" in refused("remove", "old", "--replaced-by", "old")
    assert "c asked for old ^0.1.0" in dtm("remove", "old", "--replaced-by", "new").err
    assert [read_json(f"plugins/{name}/{MANIFEST}")["dependencies"] for name in ("new", "a", "b", "c")] == [
        [],
        ["new@team"],
        ["new"],
        ["new"],
    ]
    assert read_json(CATALOG)["renames"] == {"old": "new"}
    assert "Write new@team" in dtm("settings", "--check", "team.json", code=1).out
    dtm("validate")
    dtm("remove", "old", "--replaced-by", "new", "--delete")
    assert not Path("plugins/old").exists()


def test_no_resolution_is_left_out_or_stranded_in_silence(conflict):
    write(CONFLICTS, {"notes.md": "Both.", "extra.md": ""})
    assert "extra.md was not in conflict" in refused("update", "kettle", "--continue")
    assert "is now in the backup" in dtm("rename", "kettle", "urn").err
    assert (CONFLICTS.exists(), len(list(Path(".dtm/backups").rglob("extra.md")))) == (False, 1)


def test_removing_the_last_copy_leaves_a_tidy_dtm_toml(upstream):
    add_kettle(upstream)
    for name in ("kettle", "defer-tools"):
        dtm("remove", name)
    assert "origin" not in Path("dtm.toml").read_text()


def test_the_advice_on_markers_works_from_another_folder(conflict, market, monkeypatch):
    monkeypatch.chdir(market.parent)
    advice = refused("update", "kettle", "--continue", "-m", market)
    write(market / CONFLICTS, {"notes.md": "Both."})
    follow(advice)
    assert (market / "plugins/kettle/notes.md").read_text() == "Both."


def test_an_invalid_name_leads_to_no_other_plugins_folder(conflict):
    name = "../../plugins/kettle"
    edit_json(CATALOG, plugins=[*read_json(CATALOG)["plugins"], {"name": name, "source": "./absent"}])
    dtm("remove", name)
    assert notes_of("kettle") == MINE


def test_a_conflict_on_the_way_to_a_tag_continues_to_that_tag(upstream):
    add_kettle(upstream, "--ref", "v1")
    write("plugins/kettle", {"notes.md": MINE})
    release(upstream, "2.0.0", {"notes.md": THEIRS})
    git("tag", "v2", cwd=upstream)
    dtm("update", "kettle", "--to", "v2", code=1)
    write(CONFLICTS, {"notes.md": "Both."})
    dtm("update", "kettle", "--continue")
    assert (kettle()["origin"]["ref"], kettle()["version"], notes_of("kettle")) == ("v2", "2.0.0", "Both.")


def test_continuing_without_the_origin_names_the_cause(conflict):
    Path("dtm.toml").write_text("format = 1\n")
    assert "kettle has no upstream" in refused("update", "kettle", "--continue")
    assert notes_of("kettle") == MINE
