"""A revision is whole, or refused."""

import hashlib
import shutil
import zipfile
from pathlib import Path

import pytest

from defer_tools_cli.marketplace.revisions import at_revision
from defer_tools_cli.vcs.history import NoHistoryError
from tests.support.commands import commit_all, dtm, git, refused
from tests.support.files import CATALOG, Link, catalog, marketplace, plugin, skill, state_of, under, write

EXPORT = ("export", "../public", "--url", "https://example.com/plugins")
BREW = "skills/brew/SKILL.md"
LOCAL = ("-c", "protocol.file.allow=always")
pytestmark = pytest.mark.large


def exported():
    (archive,) = Path("public").rglob("*.zip")
    with zipfile.ZipFile(archive) as files:
        return {
            name.partition("/")[2]: files.read(name).decode()
            for name in files.namelist()
            if not name.endswith("/")
        }


def add_submodule(parent, path, name, files):
    commit_all(write(name, files))
    commit_all(parent)
    git(*LOCAL, "submodule", "add", Path(name).absolute().as_uri(), path, cwd=parent)
    commit_all(parent)


@pytest.fixture
def team():
    """A marketplace whose plugin is in a submodule, which has a skill in a submodule of its own."""
    add_submodule(
        write("tools", under("kettle", plugin())), "kettle/skills/pour", "pour", {"SKILL.md": skill()}
    )
    root = write("team", {CATALOG: catalog({"name": "kettle", "source": "./vendor/kettle"})})
    add_submodule(root, "vendor", "tools", {})
    git(*LOCAL, "submodule", "update", "--init", "--recursive", cwd=root)
    return root.absolute()


@pytest.mark.parametrize("is_removed", [False, True])
def test_submodules_are_exported_as_they_were_pinned(team, is_removed):
    git("tag", "stable", cwd=team)
    commit_all(write(team / "vendor", {f"kettle/{BREW}": skill("Later.")}))
    commit_all(team)
    if is_removed:
        git("rm", "-q", "vendor", cwd=team)
    dtm(*EXPORT, "--ref", "stable", cwd=team)
    assert exported()[BREW] == exported()["skills/pour/SKILL.md"] == skill()


def test_a_moving_branch_is_followed_into_a_submodule(team):
    with at_revision(team, "HEAD") as checkout:
        commit_all(write("tools", {f"kettle/{BREW}": skill("Later.")}))
        # The user's clone of the submodule does not have this commit yet.
        pin = git("rev-parse", "HEAD", cwd="tools")
        git("update-index", "--cacheinfo", f"160000,{pin},vendor", cwd=team)
        git("commit", "-qm", "Move", cwd=team)
        checkout.catch_up()
        copy = checkout.path / "vendor/kettle" / BREW
        assert copy.read_text() == skill("Later.")
        copy.unlink()
        checkout.catch_up()
        assert copy.exists()


def test_a_submodule_that_was_never_cloned_is_refused(team):
    git("clone", "-q", team, "fresh")
    for command in ((*EXPORT, "--ref", "HEAD"), ("validate", "--since", "HEAD", "--only-new")):
        said = dtm(*command, cwd="fresh", code=None)
        assert said.code and "submodule vendor" in said.err and "git submodule update" in said.err
    assert not Path("public").exists()


def test_a_plugin_with_an_empty_submodule_is_neither_published_nor_copied(team):
    git("clone", "-q", "tools", "fresh")
    write("fresh", {CATALOG: catalog({"name": "kettle", "source": "./kettle"})})
    for command in ((*EXPORT, "--force"), ("add", "./kettle", "--name", "pot", "-m", team)):
        assert "submodule kettle/skills/pour are missing" in dtm(*command, cwd="fresh", code=1).err


def test_a_missing_submodule_matters_only_if_a_plugin_needs_it():
    add_submodule(write("team", marketplace("kettle")), "bench", "bench", {"notes.md": "Notes."})
    git("clone", "-q", "team", "fresh")
    root = Path("fresh").absolute()
    with at_revision(root, "HEAD") as checkout:
        assert (checkout.path / "plugins/kettle" / BREW).exists()
    commit_all(write(root, {"plugins/kettle/notes.md": Link("../../bench/notes.md")}))
    with pytest.raises(NoHistoryError, match="submodule bench"), at_revision(root, "HEAD"):
        pass


def test_a_branch_answers_only_for_what_it_changed_in_a_submodule(team):
    commit_all(write(team / "vendor", {"kettle/hooks/hooks.json": "{"}))
    base = commit_all(team)
    dtm("validate", cwd=team, code=1)
    dtm("validate", "--since", base, "--only-new", cwd=team)
    assert "kettle" not in dtm("audit", "--since", base, cwd=team).out
    commit_all(write(team / "vendor", {"kettle/.mcp.json": {"mcpServers": {"urn": {"command": "urn"}}}}))
    commit_all(team)
    git("config", "diff.ignoreSubmodules", "all", cwd=team)
    assert "urn" in dtm("audit", "--since", base, cwd=team, code=None).out


@pytest.mark.parametrize("option", ["--filter=blob:none", "--filter=tree:0"])
def test_a_partial_clone_fetches_what_it_lacks_or_is_refused(option):
    old = commit_all(write("origin", marketplace("kettle")))
    commit_all(write("origin", {f"plugins/kettle/{BREW}": skill("Later.")}))
    git("config", "uploadpack.allowFilter", "true", cwd="origin")
    git("clone", "-q", option, Path("origin").absolute().as_uri(), "team")
    shutil.move("origin", "away")
    assert "cannot fetch" in refused(*EXPORT, "--ref", old, cwd="team")
    shutil.move("away", "origin")
    dtm(*EXPORT, "--ref", old, cwd="team")
    assert exported()[BREW] == skill()


def test_a_shallow_clone_and_a_linked_worktree_are_whole():
    commit_all(write("origin", marketplace("kettle")))
    commit_all("origin")
    git("clone", "-q", "--depth=1", Path("origin").absolute().as_uri(), "team")
    git("tag", "--annotate", "--message=One", "kettle--v1.0.0", cwd="team")
    git("worktree", "add", "-q", "../linked", cwd="team")
    with at_revision(Path("linked").absolute(), "HEAD") as checkout:
        assert state_of(checkout.path) == state_of("origin")
        assert git("describe", cwd=checkout.path) == "kettle--v1.0.0"


def test_large_files_that_are_here_replace_their_pointers():
    digest = hashlib.sha256(b"Large.").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 6\n"
    files = {".gitattributes": "*.bin filter=lfs -text\n", "plugins/kettle/model.bin": pointer}
    commit_all(write("team", marketplace("kettle") | files))
    write("team/.git/lfs/objects", {f"{digest[:2]}/{digest[2:4]}/{digest}": "Large."})
    dtm(*EXPORT, "--ref", "HEAD", cwd="team")
    assert exported()["model.bin"] == "Large."


@pytest.mark.parametrize("choice", [("--plugin", "kettle"), ("--path", "vendor/kettle")])
@pytest.mark.parametrize("is_relative", [False, True])
def test_add_copies_a_plugin_with_its_submodules(team, choice, is_relative):
    add_submodule(team, "bench", "bench", {"notes.md": "Notes."})
    shutil.move("bench", "unreachable")
    if is_relative:
        git("config", "--file", ".gitmodules", "submodule.vendor.url", "../tools", cwd=team)
        commit_all(team)
    dtm("init", "ours")
    dtm("add", team.as_uri(), *choice, cwd="ours")
    assert Path("ours/plugins/kettle/skills/pour/SKILL.md").read_text() == skill()
    commit_all(write(team / "vendor", {f"kettle/{BREW}": skill("Later.")}))
    git("pull", "-q", team / "vendor", "HEAD", cwd="tools")
    commit_all(team)
    dtm("update", "kettle", cwd="ours")
    assert Path("ours/plugins/kettle", BREW).read_text() == skill("Later.")


@pytest.mark.parametrize("is_remote", [False, True])
def test_add_refuses_a_submodule_that_is_gone_or_reaches_into_this_machine(team, is_remote):
    address = Path("tools").absolute().as_uri()
    if is_remote:
        git("config", "--global", f"url.{address}.insteadOf", "https://git.invalid/tools")
    else:
        shutil.move("pour", "away")
    dtm("init", "ours")
    said = refused(
        "add", "https://git.invalid/tools" if is_remote else address, "--path", "kettle", cwd="ours"
    )
    assert "submodule kettle/skills/pour cannot be fetched" in said
    assert not Path("ours/plugins/kettle").exists()


def test_the_copy_of_a_partial_clone_can_read_its_past():
    old = commit_all(write("origin", marketplace("kettle")))
    commit_all(write("origin", {f"plugins/kettle/{BREW}": skill("Later.")}))
    git("config", "uploadpack.allowFilter", "true", cwd="origin")
    git("clone", "-q", "--filter=blob:none", "--origin=upstream", Path("origin").absolute().as_uri(), "team")
    with at_revision(Path("team").absolute(), "HEAD") as checkout, at_revision(checkout.path, old) as earlier:
        assert (earlier.path / "plugins/kettle" / BREW).read_text() == skill()
