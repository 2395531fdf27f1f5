"""The server beside edits, cleaners, full disks and clients that stall."""

import itertools
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from defer_tools_cli.editing.editor import recover_if_interrupted
from defer_tools_cli.publishing.live import LiveMarketplace
from defer_tools_cli.system.folders import statuses_below
from scripts.announcement import read_announcement
from tests.publishing.client import UPLOAD, ask, clone, head, wanting
from tests.support.capabilities import KILL, require, resource_limits
from tests.support.commands import DTM, Served, dtm, dtm_process, git, serving
from tests.support.files import marketplace, plugin, write
from tests.support.interrupting import interrupted_at
from tests.support.processes import open_bytes, wait_until

pytestmark = pytest.mark.process


@pytest.fixture(autouse=True)
def files():
    write(".", marketplace("kettle"))


@pytest.mark.large
def test_every_clone_during_updates_is_of_a_whole_state(home):
    def release(number):
        write(home / "pot", plugin("pot") | {f"data/{index}": str(number) for index in range(150)})

    release(0)
    dtm("add", home / "pot")
    with serving() as server, ThreadPoolExecutor(1) as pool:
        updates = pool.submit(lambda: [(release(number), dtm_process("update")) for number in range(1, 5)])
        states = []
        while not (states and updates.done()):
            states.append({path.read_text() for path in (clone(server) / "plugins/pot/data").iterdir()})
        updates.result()
        assert (clone(server) / "plugins/pot/data/0").read_text() == "4"
    assert {len(state) for state in states} == {1}


@pytest.mark.large
def test_an_update_that_was_killed_is_never_served(home):
    dtm("add", write(home / "pot", plugin("pot") | {"a": "old", "b": "old"}))
    write(home / "pot", {"a": "new", "b": "new"})
    with serving() as running:
        for step in itertools.count():
            interrupted_at(step, ["update"], Path.cwd(), KILL)
            if Path("plugins/pot/a").read_text() == "new":
                break
            recover_if_interrupted(Path.cwd())
        assert (clone(running) / "plugins/pot/a").read_text() == "old"
        with serving() as started:
            assert (clone(started) / "plugins/pot/a").read_text() == "old"


def test_a_cleaner_cannot_harm_it():
    with serving() as server:
        shutil.rmtree(os.environ["TMPDIR"])
        write(".", {"plugins/kettle/new": "x"})
        assert (clone(server) / "plugins/kettle/new").exists()


def test_the_last_good_snapshot_outlives_a_cleaner_of_old_files():
    with serving() as server:
        good = head(server)
        write(".", {"plugins/kettle/.mcp.json": "{"})
        packs = list(Path(os.environ["TMPDIR"]).rglob("*.pack"))
        assert len(packs) == 1
        packs[0].unlink()
        assert git("rev-parse", "HEAD", cwd=clone(server)).strip() == good


def test_a_failed_write_shows_in_healthz_and_is_tried_again():
    with serving() as server:
        require("/proc")
        resource = resource_limits()
        good, room = head(server), resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (100_000, room[1]))
        write(".", {"plugins/kettle/large": os.urandom(200_000)})
        assert (head(server), ask(server, "/healthz").status) == (good, 503)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, room)
        git("fsck", "--strict", cwd=(folder := clone(server)))
        assert (folder / "plugins/kettle/large").exists()
        assert ask(server, "/healthz").status == 200


def test_an_unforeseen_exception_does_not_freeze_it(monkeypatch):
    live = LiveMarketplace(Path.cwd(), False, print)
    before = live.advertise().commit
    write(".", {"plugins/kettle/new": ""})
    with monkeypatch.context() as broken:
        broken.setattr("defer_tools_cli.publishing.builder.read_published", None)
        assert (live.advertise().commit, live.state.is_healthy) == (before, False)
    assert live.advertise().commit != before


@pytest.mark.large
def test_a_log_that_nobody_reads_holds_nothing_up():
    command = [*DTM, "serve-marketplace", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            server = Served("", read_announcement(process)["page"], process, None)
            assert {ask(server, "/" + "x" * 200).status for _ in range(1500)} == {404}
            process.terminate()
            assert process.wait(20) == 0
        finally:
            process.kill()


def disk_used():
    folder = os.environ["TMPDIR"]
    return open_bytes(os.getpid(), folder) + sum(status.st_size for _, status in statuses_below(Path(folder)))


@pytest.mark.large
def test_the_disk_is_bounded_however_many_edits_are_fetched(monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", os.environ["TMPDIR"])
    # With no server there is no watcher, which could take a snapshot of a half-written file.
    size, before = 5 * 2**20, disk_used()
    write(".", marketplace("kettle", "pot") | {"plugins/kettle/large": os.urandom(size)})
    live = LiveMarketplace(Path.cwd(), False, print)
    for number in range(20):
        write(".", {"plugins/pot/small": str(number)})
        live.advertise()
    assert 2 * size < disk_used() - before < 2 * size + 2**20
    for _ in range(10):
        write(".", {"plugins/kettle/large": os.urandom(size)})
        live.advertise()
        assert disk_used() - before < 4 * size + 32 * 2**20
    git("clone", "-q", live.state.repository.folder, Path.home() / "clone")
    assert (Path.home() / "clone/plugins/kettle/large").read_bytes() == Path(
        "plugins/kettle/large"
    ).read_bytes()


@pytest.mark.large
def test_a_stalled_client_is_dropped():
    write(".", {"plugins/kettle/large": os.urandom(20 * 2**20)})
    impatient = "import defer_tools_cli.publishing.server as s, defer_tools_cli.cli.main as m; s.STALLED_SECONDS = 1; m.main()"
    with serving(program=[sys.executable, "-c", impatient]) as server:
        body = wanting(head(server))
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(
                f"POST {UPLOAD} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode()
                + body
            )
            assert client.recv(12) == b"HTTP/1.1 200"
            connections = psutil.Process(server.process.pid).net_connections
            wait_until(lambda: not any(connection.raddr for connection in connections()))
            wait_until(lambda: not psutil.Process(server.process.pid).children())


def test_gits_probe_before_a_large_request_is_answered():
    with serving() as server:
        assert ask(server, UPLOAD, b"0000").status == 200
