"""Whatever is in the files, validation ends with findings."""

import json
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from defer_tools_cli.components.registry import inventory
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.summary import summarize
from defer_tools_cli.publishing.builder import SnapshotBuilder
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.target import whole_marketplace
from tests.support.capabilities import require
from tests.support.commands import dtm
from tests.support.files import CATALOG, MANIFEST, catalog, marketplace, write
from tests.support.limits import as_ordinary_user
from tests.validation.samples import FULL_MARKETPLACE, JUNK, paths_in, with_value

NAMES = (MANIFEST, "hooks/hooks.json", ".mcp.json", ".lsp.json", "skills/brew/SKILL.md", "hooks/r.ts")
FILES = [CATALOG, "dtm.toml", *(f"plugins/kettle/{name}" for name in NAMES)]
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)


def deep(path):
    nest = "[" * 100_000 + "]" * 100_000
    return {".md": f"---\na: {nest}\n---\n", ".toml": f"a = {nest}"}.get(path.suffix, nest)


DAMAGE = {
    "invalid UTF-8": lambda path: path.write_bytes(b"\xff\xfe{\xc3("),
    "binary": lambda path: path.write_bytes(bytes(range(256))),
    "UTF-16": lambda path: path.write_bytes("{}".encode("utf-16")),
    "FIFO": lambda path: require("FIFOs") or os.mkfifo(path),
    "link loop": lambda path: path.symlink_to(path.name),
    "device": lambda path: path.symlink_to("/dev/zero"),
    "deep": lambda path: path.write_text(deep(path)),
    "huge": lambda path: (path.touch(), os.truncate(path, 2**32)),
    "alias bomb": lambda path: path.write_text(f"---\n{BOMB}---\n"),
    "unreadable": lambda path: path.touch(0),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_named_and_hides_no_other(name, damage):
    module = {"plugins/kettle/hooks/hooks.json": {"modules": ["./r.ts"]}, "plugins/kettle/hooks/r.ts": ""}
    write(".", marketplace("kettle", "pot") | module | {"plugins/pot/.mcp.json": "{"})
    Path(name).unlink(missing_ok=True)
    DAMAGE[damage](Path(name))
    limit = as_ordinary_user if damage == "unreadable" else None
    findings = dtm("validate", ".", "--json", code=1, preexec_fn=limit).json["findings"]
    assert {name, name if name == CATALOG else "plugins/pot/.mcp.json"} <= {
        finding["file"] for finding in findings
    }
    is_only_a_warning = name.endswith(".md") and damage == "invalid UTF-8"
    assert (
        any(finding["severity"] == "error" for finding in findings if finding["file"] == name)
        != is_only_a_warning
    )


@pytest.mark.parametrize("source", ["./a\0b", "./\ud800"])
def test_a_source_that_is_no_files_name(source):
    write(".", {CATALOG: catalog({"name": "a", "source": source, "version": "1.0.0"})})
    assert "source-invalid" in dtm("validate", code=1).out
    dtm("list")
    dtm("rename", "a", "b")


def test_unreadable_and_looping_folders():
    write(".", marketplace("kettle"))
    Path("plugins/kettle/commands").mkdir()
    Path("plugins/kettle/commands/again").symlink_to("..")
    Path("plugins/kettle/agents").mkdir(0)
    findings = dtm("validate", "--json", code=1, preexec_fn=as_ordinary_user).json["findings"]
    assert [finding["file"] for finding in findings] == [
        "plugins/kettle/agents",
        "plugins/kettle/commands/again",
    ]


PLACES = [
    (name, path)
    for name, value in FULL_MARKETPLACE.items()
    if isinstance(value, dict)
    for path in paths_in(value)
]
ODD = ["\0", "./\0", "\ud800", "./" + "a/" * 3000, "./" + "a" * 5000, "${CLAUDE_PLUGIN_ROOT}/\0", 10**30]
VALUES = st.sampled_from([*JUNK, *ODD]) | st.text(max_size=8)


def check_survives(files):
    with tempfile.TemporaryDirectory() as folder:
        root = write(os.path.realpath(folder), files)
        findings = validate(whole_marketplace(root)).findings
        assert all(
            finding.line >= 1 and finding.column >= 1 and finding.message and finding.fix
            for finding in findings
        )
        # The other commands read the same files.
        opened = Marketplace(root)
        for plugin in opened.plugins:
            summarize(plugin)
            inventory(plugin)
        if isinstance(opened.catalog.root.get("plugins"), list):
            SnapshotBuilder(root, force=True).build()


@given(
    st.lists(
        st.tuples(st.sampled_from(PLACES), VALUES),
        min_size=1,
        max_size=4,
        unique_by=lambda change: change[0][0],
    )
)
def test_any_value_at_any_path(changes):
    changed = {
        name: json.dumps(with_value(FULL_MARKETPLACE[name], path, value)) for (name, path), value in changes
    }
    check_survives(FULL_MARKETPLACE | changed)


@given(st.sampled_from(list(FULL_MARKETPLACE)), st.data())
def test_any_bytes_spliced_into_any_file(name, data):
    original = (write("original", {name: FULL_MARKETPLACE[name]}) / name).read_bytes()
    start = data.draw(st.integers(0, len(original)))
    spliced = (
        original[:start] + data.draw(st.binary(max_size=4)) + original[start + data.draw(st.integers(0, 9)) :]
    )
    check_survives(FULL_MARKETPLACE | {name: spliced})
