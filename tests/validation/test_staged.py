"""The pre-commit hook judges the commit that is being made."""

import shlex
from pathlib import Path

import pytest
import yaml

from tests.support.commands import DTM, commit_all, dtm, git, refused, run
from tests.support.files import CATALOG, REPOSITORY, Script, catalog, hooks, marketplace, plugin, under, write

HOOKS, SCRIPT = "plugins/kettle/hooks/hooks.json", "plugins/kettle/a.sh"
RUNS_SCRIPT = hooks('sh "${CLAUDE_PLUGIN_ROOT}/a.sh"')
pytestmark = pytest.mark.process


def install_hook(*arguments):
    (hook,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    assert hook["pass_filenames"] is False
    git("init", "-q")
    command = shlex.join([*DTM, *hook["entry"].split()[1:], *arguments])
    write(".git/hooks", {"pre-commit": Script(f"#!/bin/sh\nexec {command}\n")})


def commit(*arguments, code=0, cwd="."):
    return run(
        "git", "commit", "-m", "Change", *arguments, code=code, cwd=cwd, env={"PYTHONPATH": str(REPOSITORY)}
    ).text


@pytest.mark.parametrize("folder", [".", "tools/plugins"])
def test_a_script_that_was_never_staged_fails_even_the_first_commit(folder):
    install_hook(folder)
    write(folder, marketplace("kettle") | {HOOKS: RUNS_SCRIPT})
    git("add", "-A")
    write(folder, {SCRIPT: "true\n"})
    dtm("validate", folder)
    assert "script-missing" in commit(code=1)
    git("add", "--intent-to-add", f"{folder}/{SCRIPT}")
    assert "script-missing" in commit(code=1)
    git("add", "-A")
    write(folder, {HOOKS: "{not staged"})
    assert "staged marketplace teahouse" in commit()
    assert git("rev-list", "--all", "--count") == "1"


@pytest.mark.parametrize("is_split", ["false", "true"])
@pytest.mark.parametrize("place", [".", "linked"])
def test_the_index_is_the_one_that_git_will_commit(is_split, place):
    commit_all(write(".", marketplace("kettle") | {HOOKS: hooks("true")}))
    git("config", "core.splitIndex", is_split)
    git("worktree", "add", "-q", "linked")
    install_hook()
    write(place, {HOOKS: RUNS_SCRIPT, SCRIPT: "true\n"})
    assert "script-missing" in commit("-a", code=1, cwd=place)
    git("add", SCRIPT, cwd=place)
    assert "script-missing" in commit(HOOKS, code=1, cwd=place)
    commit("-a", cwd=place)


def test_under_pre_commit_staged_is_the_default_and_since_sees_only_that():
    commit_all(write(".", marketplace("kettle")))
    write(".", {SCRIPT: "true\n"})
    dtm("validate", "--since", "HEAD", env={"PRE_COMMIT": "1"})
    git("add", "-A")
    Path(SCRIPT).unlink()
    assert "version-not-bumped" in dtm("validate", "--staged", "--since", "HEAD", "--only-new", code=1).out


def test_a_marketplace_that_is_not_staged_does_not_pass():
    commit_all()
    write(".", under("tools", marketplace("kettle")))
    assert "is not staged" in refused("validate", "--staged", "tools")


def test_outside_a_repository_the_folder_is_checked():
    write(".", plugin() | {".mcp.json": "{,}"})
    assert "json-syntax" in dtm("validate", "--staged", code=1).out


def test_only_the_submodules_of_plugins_must_be_there(home):
    commit_all(write(home / "kettle", plugin()))
    commit_all(write(".", {CATALOG: catalog("kettle")}))
    for place in ("plugins/kettle", "unrelated"):
        git("-c", "protocol.file.allow=always", "submodule", "add", home / "kettle", place)
    commit_all()
    git(
        "-c",
        "protocol.file.allow=always",
        "clone",
        "--recurse-submodules=plugins/kettle",
        ".",
        home / "clone",
    )
    dtm("validate", "--staged", cwd=home / "clone")
    assert dtm("audit", "--since", "HEAD", "--json", cwd=home / "clone").json["plugins"] == []


def test_a_file_that_a_staged_script_starts_must_be_staged_too():
    commit_all(
        write(".", marketplace("kettle") | {HOOKS: RUNS_SCRIPT, SCRIPT: '. "${CLAUDE_PLUGIN_ROOT}/lib.sh"\n'})
    )
    assert "launcher-target-missing" in dtm("validate", "--staged").out
    write(".", {"plugins/kettle/lib.sh": "true\n"})
    assert "lib.sh" in dtm("validate", "--staged", code=1).out
