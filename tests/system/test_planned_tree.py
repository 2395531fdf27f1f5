import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Blob, DiskFile, save_files
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.system.paths import parents_of
from defer_tools_cli.system.planned_tree import PlannedTree
from defer_tools_cli.system.tree import Tree
from tests.support.capabilities import needs


def paths_of(*names):
    return st.lists(st.sampled_from(names), min_size=1, max_size=3).map("/".join)


CONTENTS = st.one_of(
    st.builds(Blob, st.sampled_from([b"text", b"\xff\r\n", b"\0"]), st.booleans()),
    paths_of("a", "b", "c", "..", ".").map(lambda target: Blob(target.encode(), is_link=True)),
)


def answers_of(tree, path):
    kind = tree.kind(path)
    if kind == "folder":
        return kind, path in tree.links and tree.loops(path), tree.target(path), tree.entries(path)
    if kind != "file":
        return kind, path in tree.links
    try:
        text = tree.read_text(path)
    except UnreadableError as error:
        text = error.reason
    return kind, path in tree.links, tree.target(path), text, tree.file(path).executable


@needs("links", "executable bits")
@given(st.dictionaries(paths_of("a", "b", "c"), CONTENTS, max_size=8))
def test_it_answers_as_the_same_files_on_disk_do(drawn):
    # Deep enough that no link climbs out of the tree.
    home = "/".join("deep" * 3)
    files = {
        f"{home}/{name}": file for name, file in drawn.items() if drawn.keys().isdisjoint(parents_of(name))
    }
    with tempfile.TemporaryDirectory() as folder:
        root = os.path.realpath(folder)
        save_files(files, Path(root))
        real, planned = Tree(root), PlannedTree(f"{root}/absent", files)
        assert list(planned.walk("", follow_links=True)) == list(real.walk("", follow_links=True))
        for path, _ in real.walk("", follow_links=True):
            assert answers_of(planned, path) == answers_of(real, path), path


@pytest.mark.parametrize("target", ["../../outside", "/etc"])
def test_a_link_that_leads_out_has_no_target(target):
    tree = PlannedTree("/absent", {"a/link": Blob(target.encode(), is_link=True)})
    assert (tree.kind("a/link"), tree.target("a/link")) == ("dangling", None)


@pytest.mark.parametrize("change", [Path.unlink, lambda path: path.write_text("echo something else")])
def test_a_file_that_changed_after_it_was_checked_is_not_taken(tmp_path, change):
    (tmp_path / "run.sh").write_text("echo checked")
    checked = DiskFile(tmp_path / "run.sh")
    change(tmp_path / "run.sh")
    with pytest.raises(DtmError, match=r"run\.sh changed"):
        checked.save(tmp_path / "copy.sh")
