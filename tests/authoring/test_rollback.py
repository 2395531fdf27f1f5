"""Going back to a good version, and what `add` and `update` show on the way."""

import re
from pathlib import Path

import pytest

from tests.authoring.test_after_the_release import CONFLICTS, MINE, THEIRS, add_kettle, follow, kettle
from tests.authoring.test_patches import LINES, notes_of, release, upstream  # noqa: F401
from tests.support.commands import commit_all, dtm, git, refused
from tests.support.files import MANIFEST, edit_json, write

# ruff: noqa: F811


@pytest.mark.parametrize(
    ("is_patched", "bad", "after", "next_release", "then"),
    [
        (True, "2.0.0", "1.0.2", "1.0.2", "1.0.3"),
        (True, "1.0.1", "1.0.3", "2.0.0", "2.0.0"),
        (False, "2.0.0", "1.0.0", "2.0.0", "2.0.1"),
    ],
)
def test_no_version_is_released_with_two_contents(upstream, is_patched, bad, after, next_release, then):
    def released():
        dtm("validate", "--since", "HEAD")
        commit_all()
        return kettle()["version"]

    good = git("rev-parse", "HEAD", cwd=upstream)
    add_kettle(upstream)
    commit_all()
    if is_patched:
        write("plugins/kettle", {"own.md": "Mine."})
        dtm("bump", "kettle")
        commit_all()
    release(upstream, bad, {"notes.md": "Bad."})
    dtm("update", "kettle")
    released()
    dtm("update", "kettle", "--to", good, "--hold", "Bad.")
    assert (released(), notes_of("kettle")) == (after, LINES)
    release(upstream, next_release, {"notes.md": "Fixed."})
    dtm("update", "kettle", "--unhold")
    dtm("update", "kettle")
    assert (released(), notes_of("kettle")) == (then, "Fixed.")
    dtm("update", "--check")


def test_undoing_a_commit_that_kept_the_version_is_a_release_too(upstream):
    add_kettle(upstream)
    commit_all()
    release(upstream, "1.0.0", {"notes.md": "Bad."})
    assert "still at 1.0.0" in dtm("update", "kettle").err
    commit_all()
    dtm("update", "kettle", "--to", "v1")
    assert (kettle()["version"], notes_of("kettle")) == ("1.0.1", LINES)


def test_a_shallow_clone_cannot_tell_which_version_is_unused(upstream, market):
    release(upstream, "2.0.0")
    add_kettle(upstream)
    commit_all()
    git("clone", "-q", "--depth=1", market.as_uri(), "../shallow")
    assert "--unshallow" in refused("update", "kettle", "--to", "v1", "-m", "../shallow")


@pytest.mark.parametrize("choice", ["--continue", "--force"])
def test_a_rollback_with_conflicts_is_held_once_it_arrives(upstream, choice):
    good = git("rev-parse", "HEAD", cwd=upstream)
    release(upstream, "2.0.0", {"notes.md": THEIRS})
    add_kettle(upstream)
    write("plugins/kettle", {"notes.md": MINE})
    advice = dtm("update", "kettle", "--to", good, "--hold", "It leaks.", code=1).err
    assert "hold" not in Path("dtm.toml").read_text()
    write(CONFLICTS, {"notes.md": "Both."})
    follow(re.search(f"`[^`]*{choice}`", advice)[0])
    assert (kettle()["version"], kettle()["held"]) == ("1.0.0", "It leaks.")


def test_the_advice_on_errors_keeps_the_patch(upstream):
    add_kettle(upstream)
    write("plugins/kettle", {"notes.md": MINE})
    release(upstream, "1.1.0", {".mcp.json": "{"})
    assert "--accept-errors" in dtm("update", "--check", code=1).out
    follow(refused("update", "kettle"))
    assert (kettle()["version"], notes_of("kettle")) == ("1.1.0", MINE)


@pytest.mark.parametrize("moves_on", [False, True])
def test_a_record_from_cb6848c_continues_even_after_a_commit_elsewhere(upstream, moves_on):
    add_kettle(upstream)
    write("plugins/kettle", {"notes.md": MINE})
    commit = release(upstream, "1.1.0", {"notes.md": THEIRS})
    stored = Path(__file__).with_name("waiting_conflict.cb6848c.json").read_text()
    write(".dtm/conflicts", {".kettle.json": stored.replace("COMMIT", commit), "kettle/notes.md": "Both."})
    if moves_on:
        commit = commit_all(write(upstream, {"README.md": "Elsewhere."}))
        assert "as you left them" in dtm("update", code=1).err
    dtm("update", "kettle", "--continue")
    assert (notes_of("kettle"), kettle()["origin"]["commit"]) == ("Both.", commit)


def test_other_conflicts_are_written_anew(upstream):
    add_kettle(upstream)
    write("plugins/kettle", {"notes.md": MINE})
    for theirs in ("first", "second"):
        release(upstream, "1.1.0", {"notes.md": LINES.replace("line 9", theirs)})
        dtm("update", code=1)
        assert theirs in (CONFLICTS / "notes.md").read_text()


@pytest.mark.parametrize("link", [[], ["--link"]], ids=["copy", "pin"])
def test_update_shows_the_commits_to_the_plugin(upstream, link):
    add_kettle(upstream, *link)
    for name in ("kettle", "pot"):
        write(upstream / "plugins" / name, {"notes.md": "New."})
        git("commit", "-qam", f"Descale the {name}", cwd=upstream)
    assert re.findall(r"\w+  Descale.*", dtm("update").out) == ["commit  Descale the kettle"]
    said = dtm("update", "kettle", "--to", "v1").out
    assert re.findall(r"\w+  Descale.*", said) == ["undoes  Descale the kettle"]


def test_add_describes_the_choices_and_its_dry_run_only_names_files(upstream):
    edit_json(upstream / "plugins/pot" / MANIFEST, description="Holds\ntea.")
    assert "  pot: Holds tea.\n" in refused("add", upstream)
    said = dtm("add", upstream, "--plugin", "kettle", "--dry-run").out
    assert ("new file plugins/kettle/notes.md" in said, "line 9" in said) == (True, False)
