"""`dtm export`, judged by the real Claude Code installing from a static host."""

import itertools
import os
import re
import shutil
import signal
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.publishing.client import ask, clone, head
from tests.support.claude import claude_plugin, installed
from tests.support.commands import commit_all, dtm, git, refused, serving
from tests.support.files import (
    CATALOG,
    MANIFEST,
    Link,
    Script,
    catalog,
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
from tests.support.interrupting import interrupted_at
from tests.support.servers import mcp_server
from tests.support.web import static_host

URL = "https://plugins.test/team"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "team", marketplace("kettle", "pot")))


def export(*arguments, folder="../site"):
    return dtm("export", folder, "--url", URL, "--json", *arguments).json


def test_claude_code_installs_and_updates_every_sort_of_entry(converse):
    commit = commit_all(write("../far", plugin("far")))
    entries = [
        {"name": "bare", "source": "./plugins/bare", "strict": False, "mcpServers": {"db": mcp_server()}},
        {"name": "picked", "source": "./", "strict": False, "skills": ["./shared/tea"]},
        {"name": "far", "source": {"source": "url", "url": Path("../far").resolve().as_uri(), "sha": commit}},
    ]
    write(
        ".",
        {
            CATALOG: catalog("kettle", "pot", *entries),
            "plugins/bare/skills/only/SKILL.md": skill(),
            "shared/tea/SKILL.md": skill(),
        },
    )
    greeting = {
        "hooks/hooks.json": hooks('"${CLAUDE_PLUGIN_ROOT}/linked.sh"', "SessionStart"),
        "go.sh": Script("#!/bin/sh\necho GREETED\n"),
        "linked.sh": Link("go.sh"),
    }
    write(
        "plugins/kettle", greeting | {MANIFEST: manifest(dependencies=[{"name": "pot", "version": "^1.0.0"}])}
    )
    export()
    with static_host("../site"):
        claude_plugin("marketplace", "add", f"{URL}/marketplace.json")
        for name in ("kettle", "bare", "picked", "far"):
            claude_plugin("install", f"{name}@teahouse")
        sent, before = converse().first.text, installed()
        expected = (
            "GREETED",
            "- pot:brew",
            "- bare:only",
            "mcp__plugin_bare_db__list",
            "- picked:tea",
            "- far:brew",
        )
        assert [mark for mark in expected if mark not in sent] == []

        write("plugins/pot", {"skills/pour/SKILL.md": skill()})
        dtm("rename", "bare", "plain")
        export()
        claude_plugin("marketplace", "update", "teahouse")
        for name in ("pot", "kettle"):
            claude_plugin("update", f"{name}@teahouse")
        assert "- pot:pour" in converse().first.text
        assert installed()["kettle@teahouse"]["version"] == before["kettle@teahouse"]["version"]
        assert "plain@teahouse" in read_json(Path.home() / ".claude/settings.json")["enabledPlugins"]
        claude_plugin("install", "plain@teahouse")
        assert "- plain:only" in converse().first.text


def test_it_has_the_files_and_versions_that_the_server_sends():
    write("plugins/kettle", {".env": "SECRET", ".gitignore": "*.key", "a.key": "SECRET"})
    export()
    with serving() as server:
        served = clone(server)
    for entry in read_json("../site/marketplace.json")["plugins"]:
        assert entry["version"] == entry_of(entry["name"], served)["version"]
        with zipfile.ZipFile(entry["source"]["url"].replace(URL, "../site")) as archive:
            archived = {name.removeprefix("plugin/"): archive.read(name) for name in archive.namelist()}
        assert archived == {
            name: file[0] for name, file in state_of(served / "plugins" / entry["name"]).items() if file
        }
    assert "SECRET" not in repr(state_of("../site"))


def test_again_it_writes_only_what_changed_and_keeps_what_clients_and_others_need():
    def archives():
        return sorted(path.name.partition("-")[0] for path in Path("../site/archives").iterdir())

    export()
    os.utime(f"plugins/pot/{MANIFEST}", (0, 0))
    export(folder="../again")
    assert state_of("../site") == state_of("../again")
    assert export()["changed"] is False
    write("../site", {"CNAME": "mine", "archives/mine.zip": "mine"})
    for number in range(3):
        write("plugins/pot", {"notes.txt": str(number)})
        written = export()["written"]
        assert (written[-1], [path for path in written if "kettle" in path]) == ("marketplace.json", [])
        assert export()["changed"] is False
        assert archives() == ["kettle", "mine.zip", "pot", "pot"]
    dtm("remove", "pot")
    assert any(path.startswith("plugins/pot/files/") for path in export()["removed"])
    assert "was removed" in Path("../site/plugins/pot.html").read_text("utf-8")
    assert Path("../site/CNAME").exists()


@pytest.mark.parametrize(
    ("extra", "url", "message"),
    [
        ({}, "http://plugins.test", "https address"),
        ({}, "https://127.0.0.1/x", "loopback"),
        ({}, "https://me:secret@plugins.test", "no credentials"),
        ({"plugins/pot/.mcp.json": "{"}, URL, "has errors"),
        ({"../site/index.html": "mine"}, URL, "did not write it"),
        ({CATALOG: catalog("kettle", "pot", description="x" * 5 * 2**20)}, URL, "5 MiB"),
    ],
    ids=range(6),
)
def test_a_refusal_writes_nothing(extra, url, message):
    before = state_of(write(".", extra) / "..")
    assert message in refused("export", "../site", "--url", url)
    assert state_of("..") == before


def test_a_ref_is_a_channel_that_uncommitted_edits_do_not_reach():
    commit_all()
    git("branch", "stable")
    commit_all(write(".", {"plugins/pot/beta.md": ""}))
    write(".", {"plugins/pot/draft.md": "", CATALOG: "{"})
    export("--ref", "stable")
    assert not re.search("beta|draft", repr(state_of("../site")))
    with serving("--ref", "stable") as server:
        assert sorted(os.listdir(clone(server) / "plugins/pot")) == [".claude-plugin", "skills"]
        git("branch", "-f", "stable", "main")
        assert sorted(os.listdir(clone(server) / "plugins/pot")) == [".claude-plugin", "beta.md", "skills"]
        good = head(server)
        shutil.rmtree(os.environ["TMPDIR"])
        assert (head(server), b"last good" in ask(server).body) == (good, False)
    assert "no commit absent" in refused("export", "../site", "--url", URL, "--ref", "absent")


@pytest.mark.large
def test_after_any_interruption_the_next_export_leaves_what_a_fresh_one_would(tmp_path):
    def without_archives(folder):
        return {
            path: state
            for path, state in state_of(folder).items()
            if not path.startswith(("archives", ".dtm-export.json"))
        }

    def archives(folder):
        return {path.name for path in Path(folder, "archives").iterdir()}

    export(folder="../first")
    dtm("bump", "pot")
    write("plugins/pot", {"docs/new.md": "New."})
    second = shutil.copytree(".", tmp_path / "second")
    export(folder="../whole")
    dtm("remove", "pot")
    export(folder="../fresh")
    for step in itertools.count():
        site = shutil.copytree("../first", tmp_path / f"site{step}")
        code = interrupted_at(step, ["export", str(site), "--url", URL], second, signal.SIGKILL, watched=site)
        previous = set(re.findall(r"[\w-]+\.zip", (site / "marketplace.json").read_text()))
        export(folder=site)
        assert without_archives(site) == without_archives("../fresh")
        assert (archives(site), list(site.glob("*.part"))) == (archives("../fresh") | previous, [])
        if code == 0:
            break
    assert step > 10


def test_a_ref_is_not_exported_into_the_marketplace():
    commit_all()
    for folder in (".", "plugins/pot/site"):
        assert "itself published" in refused("export", folder, "--url", URL, "--ref", "HEAD")


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems have no such names.")
def test_a_name_that_is_not_utf8_is_named():
    write("plugins/pot", {os.fsdecode(b"caf\xe9.md"): ""})
    assert re.search("plugins/pot/caf.* is not UTF-8", refused("export", "../site", "--url", URL))


@pytest.mark.parametrize("route", ["folder", "server", "export"])
def test_claude_code_moves_users_to_a_successor(route, converse):
    with ExitStack() as stack:
        address = str(Path.cwd())
        if route == "server":
            address = stack.enter_context(serving()).url
        elif route == "export":
            export()
            address = f"{URL}/marketplace.json"
            stack.enter_context(static_host("../site"))
        claude_plugin("marketplace", "add", address)
        claude_plugin("install", "kettle@teahouse")
        dtm("remove", "kettle", "--replaced-by", "pot")
        export()
        claude_plugin("marketplace", "update")
        converse()
        assert read_json(Path.home() / ".claude/settings.json")["enabledPlugins"] == {"pot@teahouse": True}
        if route == "export":
            # A conversation fetches no archive.
            claude_plugin("install", "pot@teahouse")
        sent = converse().first.text
    assert ("pot:brew" in sent, "kettle:brew" in sent) == (True, False)
