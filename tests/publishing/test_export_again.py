"""A repeated export redoes only what changed, and leaves what a fresh one would."""

import re
from importlib import metadata
from pathlib import Path

import pytest

import defer_tools_cli
from defer_tools_cli.publishing.export_folder import RECORD, ExportFolder
from defer_tools_cli.publishing.site import plugin_files
from defer_tools_cli.publishing.site.pages import Site
from tests.publishing.client import ask
from tests.support.commands import commit_all, dtm, refused, serving
from tests.support.files import (
    CATALOG,
    MANIFEST,
    catalog,
    edit_json,
    hooks,
    marketplace,
    plugin,
    read_json,
    state_of,
    write,
)

URL = "https://plugins.test/team"
ALL = ["cup", "kettle", "pot"]
GUIDE = plugin_files.flat_name("docs/guide.md")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "team", marketplace(*ALL, "urn") | {CATALOG: catalog(*ALL)}))
    write("plugins/kettle", {"docs/guide.md": "[pot](../../pot) [urn](../../urn)", "a.png": b"\x89PNG"})
    write("plugins/pot", {"README.md": "[urn](../urn)"})
    edit_json(f"plugins/cup/{MANIFEST}", dependencies=["pot"])


@pytest.fixture
def redone(monkeypatch):
    """The plugins whose pages are made after a first export."""
    export()
    names, pages_of = [], Site.pages_of

    def noting(site, listing, links_out):
        names.append(listing.name)
        return pages_of(site, listing, links_out)

    monkeypatch.setattr(Site, "pages_of", noting)
    return names


def export(*arguments, folder="../site", url=URL):
    dtm("export", folder, "--url", url, *arguments)


def assert_as_fresh(*arguments, url=URL):
    def state(folder):
        # The previous catalog's archives stay, and the record lists them.
        return {
            path: file for path, file in state_of(folder).items() if not path.startswith(("archives", RECORD))
        }

    export(*arguments, folder="../fresh", url=url)
    assert state("../site") == state("../fresh")


def guide():
    return Path(f"../site/plugins/kettle/files/{GUIDE}.html")


CHANGES = {
    "nothing": (lambda: None, []),
    "a file": (lambda: write("plugins/kettle", {"docs/guide.md": "New."}), ["kettle"]),
    "a file removed": (lambda: Path("plugins/kettle/a.png").unlink(), ["kettle"]),
    "a dependency": (lambda: write("plugins/pot", {"hooks/hooks.json": hooks("true")}), ["cup", "pot"]),
    "a linked plugin renamed": (lambda: dtm("rename", "pot", "pan"), ["cup", "kettle", "pan"]),
    "a linked plugin listed": (lambda: write(".", {CATALOG: catalog(*ALL, "urn")}), ["kettle", "pot", "urn"]),
    "an unrelated plugin": (lambda: dtm("scaffold", "tea"), ["tea"]),
    "a plugin replaced": (lambda: dtm("remove", "cup", "--replaced-by", "pot"), ["pot"]),
    "the marketplace's name": (lambda: edit_json(CATALOG, name="cafe"), ALL),
    "a page damaged": (lambda: guide().write_bytes(guide().read_bytes().swapcase()), ["kettle"]),
    "a plugin's page damaged": (lambda: write("../site", {"plugins/pot.html": "Cut"}), ["pot"]),
    "a page deleted": (lambda: guide().unlink(), ["kettle"]),
    "an archive damaged": (lambda: next(Path("../site/archives").iterdir()).write_text(""), []),
    "seals damaged": (
        lambda: edit_json(f"../site/{RECORD}", plugins={"pot": 1, "cup": {"links_out": 2}}),
        ALL,
    ),
    "a record without seals": (
        lambda: write("../site", {RECORD: {"format": 1, "files": read_json(f"../site/{RECORD}")["files"]}}),
        ALL,
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_after_a_change(name, redone):
    change, expected = CHANGES[name]
    change()
    export()
    assert sorted(redone) == expected
    assert_as_fresh()
    assert state_of("../fresh/archives").items() <= state_of("../site/archives").items()


def test_a_remote_plugin_that_moves_on_or_is_no_longer_fetched(redone):
    commit_all(write("../far", plugin("far") | {"notes.md": "First. [Not ours](plugins/pot)"}))
    far = {"name": "far", "source": {"source": "url", "url": Path("../far").resolve().as_uri()}}
    write(".", {CATALOG: catalog(*ALL, far)})
    notes = Path(f"../site/plugins/far/files/{plugin_files.flat_name('notes.md')}.html")
    export("--online")
    export("--online")
    assert (redone, "pot.html" in notes.read_text()) == (["far"], False)
    commit_all(write("../far", {"notes.md": "Second."}))
    export("--online")
    assert (redone, "Second." in notes.read_text()) == (["far", "far"], True)
    assert_as_fresh("--online")
    export()
    assert not notes.exists()


def test_at_another_address(redone):
    export(url="https://tea.test")
    assert_as_fresh(url="https://tea.test")


@pytest.mark.parametrize(
    "upgrade", [(defer_tools_cli, "__version__", "9.0.0"), (metadata, "version", lambda name: "99")]
)
def test_another_dtm_or_library_redoes_everything(upgrade, redone, monkeypatch):
    monkeypatch.setattr(*upgrade)
    export()
    assert sorted(redone) == ALL


def test_a_page_that_changes_after_its_check_stops_the_export(redone, monkeypatch):
    write_folder = ExportFolder.write

    def after_another_export(*arguments):
        guide().write_text("Another export's page.")
        return write_folder(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(ExportFolder, "write", after_another_export)
        assert "changed while dtm was working" in refused("export", "../site", "--url", URL)
    export()
    assert_as_fresh()


def test_links_to_a_retired_plugin_and_its_files_lead_to_a_page_that_says_so():
    dtm("rename", "kettle", "boiler")
    export()
    for old in (Path("../site/plugins/kettle.html"), guide()):
        target = (old.parent / re.search('url=(.*?)"', old.read_text())[1]).resolve()
        assert target == Path(old.as_posix().replace("kettle", "boiler")).resolve()
        assert "kettle was replaced by boiler" in target.read_text()
    assert "replaced" not in Path("../site/plugins/pot.html").read_text()
    with serving() as server:
        for rest, moved in {"": "", f"/files/{GUIDE}": f"/files/{GUIDE}", "/files/absent": ""}.items():
            top = "../" * (rest.count("/") + 1)
            assert ask(server, f"/plugins/kettle{rest}").headers["Location"] == f"{top}plugins/boiler{moved}"
            assert b"kettle was replaced by boiler" in ask(server, f"/plugins/boiler{moved}").body
        assert ask(server, "/plugins/boiler/files/absent").status == 404
