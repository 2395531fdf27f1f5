"""The results are the same however git is set up, and fetches still follow the user's settings."""

import os
from pathlib import Path

import pytest

from defer_tools_cli.system.host import WINDOWS, Host
from defer_tools_cli.vcs import git as vcs
from defer_tools_cli.vcs.history import committed_edits, working_edits
from defer_tools_cli.vcs.texts import diff_hunks, merge_texts
from tests.support.capabilities import needs
from tests.support.commands import commit_all, dtm, git, refused
from tests.support.files import Script, marketplace, plugin, skill, write
from tests.vcs.test_revisions import BREW, EXPORT, exported

SETTINGS = """
[safe]
bareRepository = explicit
[init]
defaultObjectFormat = sha256
defaultRefFormat = reftable
templateDir = ~/template
[clone]
defaultRemoteName = upstream
[core]
hooksPath = ~/template/hooks
autocrlf = true
[filter "shout"]
smudge = tr a-z A-Z
[merge]
conflictStyle = diff3
[diff]
autoRefreshIndex = false
suppressBlankEmpty = true
[log]
showRoot = false
follow = true
diffMerges = combined
[i18n]
logOutputEncoding = UTF-16
[color]
ui = always
"""


@pytest.fixture
def set_up_git(home, monkeypatch):
    def set_up():
        hook = Script("#!/bin/sh\nexit 1\n")
        write(home, {f"template/hooks/{name}": hook for name in ("post-checkout", "reference-transaction")})
        write(home, {".config/git/attributes": "*.md filter=shout\n", ".config/git/ignore": "*.md\n"})
        with (home / ".gitconfig").open("a") as config:
            config.write(SETTINGS)
        variables = {"GIT_DEFAULT_HASH": "sha256", "GIT_GLOB_PATHSPECS": "1", "GIT_DIFF_OPTS": "-u0"}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_up


def repository(name, files, object_format="sha1"):
    git("init", "-q", f"--object-format={object_format}", name)
    return commit_all(write(name, files))


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
@pytest.mark.parametrize("digits", [0, 10, 64])
def test_add_fetches_through_insteadof(market, set_up_git, object_format, digits):
    commit = repository("../kettle", plugin(), object_format)
    git("config", "--global", f"url.{market.parent.as_uri()}/.insteadOf", "https://git.invalid/")
    git("clone", "-q", "--bare", "../kettle", "../kettle.git")
    set_up_git()
    dtm("add", "https://git.invalid/kettle.git", *(["--ref", commit[:digits]] if digits else []))
    assert Path("plugins/kettle", BREW).read_bytes() == skill().encode()
    assert commit in Path("dtm.toml").read_text()
    dtm("update", "--check")


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_revision_is_exported_as_it_was_committed(set_up_git, object_format):
    repository("team", marketplace("kettle"), object_format)
    set_up_git()
    dtm(*EXPORT, "--ref", "HEAD", cwd="team")
    assert exported()[BREW] == skill()
    dtm("validate", "--since", "HEAD", "--only-new", cwd="team")


def test_history_diffs_and_merges_are_the_same(set_up_git, tmp_path, monkeypatch):
    repository("team", {"a.txt": "One"})
    git("mv", "a.txt", "b.txt", cwd="team")
    commit_all("team")
    git("config", "merge.conflictStyle", "diff3", cwd="team")

    def answers():
        return (
            [committed_edits("team", [path]) for path in (".", "b.txt")],
            working_edits("team", ["."], "HEAD"),
            diff_hunks("a\n\nb\n", "a\n\nc\n"),
            merge_texts("a\n", "b\n", "c\n"),
        )

    expected = answers()
    set_up_git()
    os.utime("team/b.txt", (1, 1))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "team"))
    assert answers() == expected


def test_a_repository_of_another_user_gets_the_true_cause():
    repository("team", marketplace("kettle"))
    said = refused(*EXPORT, "--ref", "HEAD", cwd="team", env={"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"})
    assert "another user owns it" in said and "safe.directory" in said and "git init" not in said
    git("config", "--global", "safe.directory", Path("team").absolute().as_posix())
    dtm(*EXPORT, "--ref", "HEAD", cwd="team", env={"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"})


def test_windows_takes_programs_from_path_alone(tmp_path, monkeypatch):
    write(
        ".", dict.fromkeys(["git.exe", "claude.exe", "npm.cmd", "bin/git.exe", "bin/npm", "bin/npm.cmd"], "")
    )
    monkeypatch.setenv("PATH", os.pathsep.join(["", f'"{tmp_path / "bin"}"']))
    monkeypatch.setenv("PATHEXT", ".EXE;.CMD;")
    assert WINDOWS.find_program("git") == WINDOWS.find_program("git.exe") == str(tmp_path / "bin/git.exe")
    assert WINDOWS.find_program("npm") == str(tmp_path / "bin/npm.cmd")
    assert WINDOWS.find_program("claude") is None
    assert WINDOWS.find_program("./claude") == str(tmp_path / "claude.exe")


@needs("executable bits")
@pytest.mark.parametrize(("host", "name"), [(WINDOWS, "git.exe"), (Host("linux"), "git")])
def test_the_git_of_a_checkout_is_never_started(host, name, tmp_path, monkeypatch):
    write(".", {name: Script("#!/bin/sh\necho planted\n"), f"bin/{name}": Script("#!/bin/sh\necho ours\n")})
    monkeypatch.setenv("PATH", f"{os.pathsep}{tmp_path / 'bin'}")
    monkeypatch.setattr(vcs, "HOST", host)
    assert vcs.run("version", cwd=tmp_path) == "ours\n"
