"""Which files leave the machine, judged by git."""

import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.system.tree import Tree
from tests.publishing.client import clone
from tests.support.commands import commit_all, dtm, git, serving
from tests.support.files import hooks, marketplace, plugin, state_of, write
from tests.support.strategies import made_of

PATHS = ["a", "b/a", "b/ab", "b/c/a", "b/c/d e", "ab/b", "c/b/c/!"]


@pytest.mark.large
@given(
    st.lists(made_of("a", "b", "c", "*", "**", "/", "?", "[ab]", "[!a]", "!", "\\!", " ", most=4), max_size=3)
)
def test_outside_a_repository_the_same_files_are_ignored_as_inside(rules):
    # What git makes of two stars that share their name with something is not defined.
    text = re.sub(r"\*{3,}|(?<=[^/\n])\*\*|\*\*(?=[^/\n])", "*", "\n".join(rules))
    for name in ("plain", "repository"):
        write(name, dict.fromkeys(PATHS, "") | {".gitignore": text})
    if not Path("repository/.git").exists():
        git("init", "-q", "repository")
    plain, repository = (
        list_contents(Tree(os.path.abspath(name)), "").files for name in ("plain", "repository")
    )
    listed = git("ls-files", "-oz", "--exclude-standard", cwd="repository")
    assert plain.keys() == repository.keys() == set(listed.split("\0")[:-1])


@pytest.mark.parametrize("in_git", [False, True])
def test_a_pattern_with_many_stars_is_no_trouble(in_git):
    write(".", marketplace("kettle") | {".gitignore": "*a" * 20 + "*b\n", f"plugins/kettle/{'a' * 200}": ""})
    if in_git:
        commit_all()
    assert "a" * 200 in list_contents(Tree(os.getcwd()), "plugins/kettle").files


@pytest.fixture
def private(home):
    commit_all(write(".", marketplace("kettle") | {"plugins/kettle/tracked.secret": "shared"}))
    write(".", {".git/info/exclude": "secrets.json\n*.secret\n"})
    write(home, {".config/git/ignore": "**/.claude/settings.local.json\n*.log\n"})
    write(
        "plugins/kettle",
        dict.fromkeys(["secrets.json", ".claude/settings.local.json", "new.secret"], "SECRET"),
    )


def test_the_users_own_rules_withhold_untracked_files_from_clones_and_copies(private, home):
    with serving() as server:
        served = state_of(clone(server) / "plugins/kettle")
        write(".", {"plugins/kettle/later.txt": "x"})
        assert (clone(server) / "plugins/kettle/later.txt").exists()
        write(".", {".git/info/exclude": "*.json\n*.secret\nlater.txt\n"})
        assert not (clone(server) / "plugins/kettle/later.txt").exists()
    dtm("init", home / "other")
    dtm("add", "./plugins/kettle", "-m", home / "other")
    for files in (served, state_of(home / "other/plugins/kettle")):
        assert "SECRET" not in repr(files)
        assert "tracked.secret" in files


def test_a_copy_is_not_edited_by_what_the_user_ignores(private, home):
    dtm("add", write(home / "pot", plugin("pot") | {"notes.log": ""}))
    write("plugins/pot", {"mine.log": ""})
    assert [row["edited"] for row in dtm("update", "--check", "--json").json["plugins"]] == [False]


def test_validate_fails_on_a_script_that_the_user_ignores(private):
    write("plugins/kettle", {"hooks/hooks.json": hooks('sh "${CLAUDE_PLUGIN_ROOT}/new.secret"')})
    assert "file-ignored" in dtm("validate", code=1).out


def test_a_nested_repository_has_its_own_rules_too(private):
    git("init", "-q", "plugins/kettle/inner")
    write("plugins/kettle/inner", {".git/info/exclude": "mine\n", "mine": "", "a.secret": "", "ours": ""})
    assert [name for name in list_contents(Tree(os.getcwd()), "plugins/kettle").files if "inner" in name] == [
        "inner/ours"
    ]
