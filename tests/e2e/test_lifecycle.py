"""What a maintainer does reaches a client that has the marketplace from git."""

import hashlib
from pathlib import Path

import pytest

from defer_tools_cli.authoring import add
from defer_tools_cli.marketplace.origin import PinnedSource, Source
from tests.support.claude import claude_plugin, installed
from tests.support.commands import commit_all, dtm, git
from tests.support.files import CATALOG, MANIFEST, catalog, manifest, marketplace, plugin, skill, under, write
from tests.support.web import stand_in_for_github, web_server, zip_of

pytestmark = pytest.mark.claude


def test_each_kind_of_source_installs(market, converse, home):
    for name in ("folder", "zip", "web", "url", "repo", "link-url", "link-repo"):
        commit_all(write(f"../hub/team/{name}.git", plugin(name)))
    commit_all(write("../hub/team/many.git", marketplace("picked", "page", "link-page")))
    write("../bare", {"SKILL.md": skill()})
    Path("../a.zip").write_bytes(zip_of("../hub/team/zip.git"))
    stand_in_for_github("../hub")
    hub, pages = Path("../hub/team").resolve().as_uri(), "https://github.com/team/many/tree/main/plugins"
    sources = [
        "../hub/team/folder.git",
        "../a.zip",
        f"{hub}/url.git",
        "team/repo",
        "team/many --plugin picked",
        f"{pages}/page",
        "../bare",
    ]
    sources += [f"{hub}/link-url.git --link", "team/link-repo --link", f"{pages}/link-page --link"]
    with web_server({"/a.zip": zip_of("../hub/team/web.git")}, home / "ca.pem") as url:
        trusting = {"SSL_CERT_FILE": str(home / "ca.pem")}
        names = [
            dtm("add", *source.split(), "--json", env=trusting).json["name"]
            for source in [*sources, f"{url}/a.zip"]
        ]
    dtm("install", *names)
    sent = converse().first.text
    assert [name for name in names if f"- {name}:{'bare' if name == 'bare' else 'brew'}" not in sent] == []


def test_a_linked_archive_is_valid():
    """Claude Code fetches none from loopback, so the entry is made for an address that is not asked."""
    digest = hashlib.sha256(b"zip").hexdigest()
    source = add.remote_source(PinnedSource(Source("zip", "https://me:secret@example.com/a.zip"), digest))
    assert source == {"source": "archive", "url": "https://example.com/a.zip", "sha256": digest}
    write(".", {CATALOG: catalog({"name": "far", "source": source})})
    claude_plugin("validate", "--strict", ".")
    dtm("validate", "--strict")


@pytest.fixture
def publish(market):
    """Push the marketplace to a git host, and have the client update from there."""
    git("init", "-q", "--bare", "../hub/team/market.git")
    stand_in_for_github("../hub")

    def push_and_update(*plugins):
        commit_all()
        git("push", "-q", "https://github.com/team/market.git", "main")
        claude_plugin("marketplace", "add", "https://github.com/team/market.git")
        claude_plugin("marketplace", "update", "team")
        for name in plugins:
            claude_plugin("update", f"{name}@team")

    return push_and_update


def test_an_update_a_bump_and_a_rename_arrive(publish, converse):
    upstream = write("../upstream", plugin()).resolve()
    commit_all(upstream)
    dtm("add", upstream.as_uri())
    publish()
    claude_plugin("install", "kettle@team")

    commit_all(
        write(
            upstream, {MANIFEST: manifest(version="1.1.0"), "skills/brew/SKILL.md": skill("From upstream.")}
        )
    )
    dtm("update")
    publish("kettle")
    assert "From upstream." in converse().first.text

    write(".", under("plugins/kettle", {"skills/brew/SKILL.md": skill("Edited here.")}))
    publish("kettle")
    assert "Edited here." not in converse().first.text
    dtm("bump", "--changed")
    publish("kettle")
    assert "Edited here." in converse().first.text

    dtm("rename", "kettle", "urn")
    publish()
    converse()
    assert "- urn:brew" in converse().first.text
    assert [(name, row.get("errors")) for name, row in installed().items()] == [("urn@team", None)]


def test_a_rollback_arrives_with_its_patch_and_so_does_the_next_release(publish, converse):
    def upstream_releases(version, description):
        files = {MANIFEST: manifest(version=version), "skills/brew/SKILL.md": skill(description)}
        return commit_all(write("../upstream", files))

    def teammate_gets():
        dtm("validate", "--since", "HEAD")
        publish("kettle")
        sent = converse().first.text
        return [text for text in ("Good tea.", "Bad tea.", "Fixed tea.", "Our patch.") if text in sent]

    good = upstream_releases("1.0.0", "Good tea.")
    dtm("add", Path("../upstream").resolve().as_uri())
    publish()
    claude_plugin("install", "kettle@team")
    write("plugins/kettle", {"skills/pour/SKILL.md": skill("Our patch.").replace("brew", "pour")})
    dtm("bump", "kettle")
    assert teammate_gets() == ["Good tea.", "Our patch."]
    upstream_releases("2.0.0", "Bad tea.")
    dtm("update", "kettle")
    assert teammate_gets() == ["Bad tea.", "Our patch."]
    dtm("update", "kettle", "--to", good, "--hold", "It is bad.")
    assert teammate_gets() == ["Good tea.", "Our patch."]
    upstream_releases("2.0.1", "Fixed tea.")
    dtm("update", "kettle", "--unhold")
    dtm("update", "kettle")
    assert teammate_gets() == ["Fixed tea.", "Our patch."]
