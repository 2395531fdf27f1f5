"""Input past a limit, or damaged, gets a message that names the cause."""

import os
import re
import zipfile
from pathlib import Path

import pytest

from tests.support.capabilities import require, resource_limits
from tests.support.commands import dtm, refused, run, serving
from tests.support.files import plugin, skill, write

pytestmark = pytest.mark.process


def test_a_huge_file_is_refused_from_its_size(market):
    dtm("add", write("../kettle", plugin() | {"huge": ""}))
    for path in ("../kettle/huge", "plugins/kettle/huge"):
        os.truncate(path, 3500 * 2**20)
    for command in ("add ../kettle --name other", "update --check", "serve-marketplace --port 0"):
        assert "over the limit of 500 MiB" in dtm(*command.split(), code=1).text


@pytest.mark.large
def test_memory_does_not_grow_with_a_files_size(market):
    require("/proc")
    resource = resource_limits()
    os.truncate(write("../kettle", plugin() | {"large": ""}) / "large", 300 * 2**20)
    for command in ("add ../kettle", "update --check"):
        dtm(*command.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (200 * 2**20,) * 2))
    with serving() as server:
        assert (
            int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])
            < 150_000
        )


def test_a_diff_of_many_changed_lines_is_whole(market):
    dtm("add", write("../kettle", plugin() | {"list": "".join(f"{n}\n" for n in range(20_000))}))
    write("../kettle", {"list": "".join(f"{n}{'x' * (n % 2)}\n" for n in range(20_000))})
    assert len(re.findall(r"^\+\d+x$", dtm("update", "--dry-run").out, re.MULTILINE)) == 10_000


def test_a_corrupt_lzma_zip(market):
    with zipfile.ZipFile("../a.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("SKILL.md", skill() * 50)
    data = bytearray(Path("../a.zip").read_bytes())
    data[50:60] = b"\xff" * 10
    assert "cannot be read as a zip" in refused("add", write("..", {"a.zip": bytes(data)}) / "a.zip")


def test_folders_nested_too_deeply(market):
    dtm("add", write("../kettle", plugin()))
    try:
        for folder in ("../kettle", "plugins/kettle"):
            run("mkdir", "-p", f"{folder}/{'d/' * 1200}")
        for command in (
            "add ../kettle --name other",
            "update",
            "rename kettle urn",
            "serve-marketplace --port 0",
        ):
            assert "nested deeper than the limit" in refused(*command.split())
        dtm("validate")
        dtm("remove", "kettle", "--delete")
    finally:
        run("rm", "-rf", "../kettle", "plugins", ".dtm")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (".".join("a" * 5000) + " = 1", "nested deeper"),
        ("[known]\n" + ".".join(['"a"'] * 5000) + " = 1", "nested deeper"),
        ("format = 1\0", "binary"),
        ('[[origin]]\nname = "a"\nkind = "folder"\nlocation = "\\u0000"', "NUL"),
        ('format = "1"', "no quotes"),
    ],
    ids=range(5),
)
def test_a_damaged_dtm_toml(market, text, cause):
    write(".", {"dtm.toml": text})
    assert cause in refused("update")
    assert cause in dtm("validate", code=1).out


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&-"])
def test_a_closed_stream(market, closed):
    assert run("sh", "-c", f"dtm list {closed}").code == 0
