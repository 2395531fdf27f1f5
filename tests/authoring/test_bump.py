from pathlib import Path

import pytest

from tests.support.commands import DTM, commit_all, dtm, git, refused, run
from tests.support.files import (
    CATALOG,
    MANIFEST,
    Link,
    Script,
    catalog,
    edit_json,
    entry_of,
    marketplace,
    read_json,
    skill,
    state_of,
    write,
)
from tests.support.processes import assert_ended, pids_in


@pytest.fixture(autouse=True)
def repository():
    bare = {"name": "bare", "source": "./plugins/bare", "version": "1.0.0"}
    write(
        ".",
        marketplace("kettle", "pot")
        | {CATALOG: catalog("kettle", "pot", bare), "plugins/bare/SKILL.md": skill()},
    )
    commit_all()


def versions():
    return {row["name"]: row["version"] for row in dtm("list", "--json").json}


def drifted():
    return [row["name"] for row in dtm("list", "--json").json if row["drifted"]]


def test_levels_and_entries_in_step():
    write(".", {CATALOG: catalog({"name": "kettle", "source": "./plugins/kettle", "version": "0.9.0"})})
    for level, expected in {
        "patch": "1.0.1",
        "minor": "1.1.0",
        "major": "2.0.0",
        "2.5.0-rc.1": "2.5.0-rc.1",
    }.items():
        dtm("bump", "kettle", level)
        assert versions()["kettle"] == entry_of("kettle")["version"] == expected
    assert "lower" in refused("bump", "kettle", "1.0.0")
    dtm("bump", "kettle", "huge", code=2)


def test_a_dependant_whose_range_no_longer_fits_is_named():
    edit_json(f"plugins/pot/{MANIFEST}", dependencies=[{"name": "kettle", "version": "^1.0.0"}])
    assert dtm("bump", "kettle", "minor").err == ""
    assert "pot needs kettle ^1.0.0" in dtm("bump", "kettle", "major").err


def test_drift_is_change_since_the_version_was_set():
    assert drifted() == []
    write("plugins", {"kettle/new.md": "", "pot/undone.md": ""})
    commit_all()
    Path("plugins/pot/undone.md").unlink()
    commit_all()
    write("plugins", {"bare/untracked.md": ""})
    assert drifted() == ["kettle", "bare"]
    assert "1.0.0*" in dtm("list").out
    dtm("bump", "--changed", "minor")
    assert versions() == {"kettle": "1.1.0", "pot": "1.0.0", "bare": "1.1.0"}
    assert drifted() == []
    commit_all()
    assert dtm("bump", "--changed", "--json").json["plugins"] == []
    edit_json(f"plugins/kettle/{MANIFEST}", description="New.")
    assert drifted() == ["kettle"]


def test_a_change_behind_a_link_counts():
    write(".", {"shared/SKILL.md": skill(), "plugins/pot/skills/shared": Link("../../../shared")})
    dtm("bump", "pot")
    commit_all()
    write(".", {"shared/SKILL.md": skill("New.")})
    assert drifted() == ["pot"]


def test_since_judges_only_what_the_branch_did():
    git("checkout", "-qb", "topic")
    commit_all(write(".", {"plugins/kettle/new.md": ""}))
    git("checkout", "-q", "main")
    write(".", {"plugins/pot/new.md": ""})
    commit_all()
    git("checkout", "-q", "topic")
    findings = dtm("validate", "--since", "main", "--json", code=1).json["findings"]
    assert [(finding["rule"], finding["plugin"], finding["line"]) for finding in findings] == [
        ("version-not-bumped", "kettle", 3)
    ]
    dtm("bump", "kettle")
    dtm("validate", "--since", "main")


def test_tag_commits_just_its_own_files():
    write(".", {"staged.md": ""})
    git("add", "staged.md")
    dtm("bump", "kettle", "--tag")
    assert git("show", "--name-only", "--format=", "kettle--v1.0.1^{commit}") == f"plugins/kettle/{MANIFEST}"
    assert git("status", "--porcelain") == "A  staged.md"


def test_a_tag_that_exists_or_a_commit_that_fails_changes_nothing():
    git("tag", "kettle--v1.0.1")
    before, head = state_of("."), git("rev-parse", "HEAD")
    assert "exists" in refused("bump", "kettle", "1.0.1", "--tag")
    write(".git/hooks", {"pre-commit": Script("#!/bin/sh\necho declined >&2; exit 1\n")})
    assert "declined" in refused("bump", "pot", "--tag")
    assert (state_of("."), git("rev-parse", "HEAD"), git("status", "--porcelain")) == (before, head, "")


def test_without_history_the_message_says_so(tmp_path, tmp_path_factory):
    commit_all()
    shallow = tmp_path_factory.mktemp("shallow")
    git("clone", "-q", "--depth=1", tmp_path.as_uri(), shallow)
    plain = write(tmp_path_factory.mktemp("plain"), marketplace("kettle"))
    for folder, message in ((shallow, "shallow clone"), (plain, "not in a git repository")):
        assert message in refused("bump", "--changed", cwd=folder)
        assert message in refused("validate", "--since", "HEAD^", cwd=folder)
        assert message in dtm("list", cwd=folder).out
    assert "no commit" in refused("validate", "--since=--output=x")


def test_naming_the_present_version_tags_it():
    head = git("rev-parse", "HEAD")
    dtm("bump", "kettle", "1.0.0", "--tag")
    assert git("rev-parse", "kettle--v1.0.0^{commit}") == git("rev-parse", "HEAD") == head


def test_entries_that_share_the_root_drift_by_their_own_skills():
    entries = [
        {"name": name, "source": "./", "version": "1.0.0", "skills": [f"./skills/{name}"]} for name in "ab"
    ]
    commit_all(
        write(".", {CATALOG: catalog(*entries), "skills/a/SKILL.md": skill(), "skills/b/SKILL.md": skill()})
    )
    write(".", {"skills/b/SKILL.md": skill("New.")})
    assert drifted() == ["b"]
    assert "shares its folder" in refused("scaffold", "a", "--with", "hook")


def test_tag_works_with_dtm_as_the_pre_commit_hook():
    write(".git/hooks", {"pre-commit": Script("#!/bin/sh\nexec dtm validate --since HEAD\n")})
    dtm("bump", "kettle", "--tag")
    assert git("tag") == "kettle--v1.0.1"


@pytest.mark.parametrize("tag", [["--tag"], []], ids=["tagged", "only committed"])
def test_a_released_version_is_never_used_again(tag):
    good = git("rev-parse", "HEAD")
    commit_all(write("plugins/kettle", {"skills/brew/SKILL.md": skill("Bad.")}).parents[1])
    dtm("bump", "kettle", "minor", *tag)
    bad = commit_all()
    git("checkout", good, "--", "plugins/kettle")
    dtm("validate", "--since", bad)
    edit_json(f"plugins/kettle/{MANIFEST}", version="1.1.0")
    restored = git("stash", "create")
    git("checkout", good, "--", "plugins/kettle")
    commit_all()
    git("checkout", restored, "--", "plugins/kettle")
    assert "version-reused" in dtm("validate", "--since", "HEAD", code=1).out
    git("reset", "-q", "--hard")
    assert "released before" in refused("bump", "kettle", "1.1.0")
    assert "1.0.0 -> 1.2.0" in dtm("bump", "kettle", "minor").out
    dtm("validate", "--since", "HEAD")


@pytest.mark.parametrize("interruption", ["INT", "KILL"])
@pytest.mark.parametrize("hook", ["pre-commit", "post-commit", "reference-transaction"])
def test_an_interrupted_release_is_whole_or_finished_by_running_it_again(hook, interruption, home):
    strike = (
        f'#!/bin/sh\nrm "$0"\necho $PPID > {home}/git\nkill -{interruption} "$(cat {home}/pid)"\nsleep 0.3\n'
    )
    write(".git/hooks", {hook: Script(strike)})
    run(
        "sh",
        "-c",
        f'echo $$ > {home}/pid; exec "$@" >/dev/null 2>&1',
        "-",
        *DTM,
        "bump",
        "kettle",
        "minor",
        "--tag",
        code=130 if interruption == "INT" else -9,
    )
    # After a kill, git goes on by itself.
    assert_ended(pids_in(home / "git"))
    if not git("tag"):
        dtm("bump", "kettle", "minor", "--tag")
    assert git("tag", "--points-at", "HEAD") == git("tag") == "kettle--v1.1.0"
    assert read_json(f"plugins/kettle/{MANIFEST}")["version"] == "1.1.0"
    assert git("status", "--porcelain") == ""
