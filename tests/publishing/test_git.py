import gzip
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.publishing.client import UPLOAD, ask, clone, head, wanting
from tests.support.capabilities import needs
from tests.support.commands import commit_all, dtm, git, refused, run, serving
from tests.support.files import (
    CATALOG,
    MANIFEST,
    Link,
    Script,
    catalog,
    entry_of,
    hooks,
    marketplace,
    plugin,
    read_json,
    skill,
    state_of,
    under,
    write,
)

pytestmark = pytest.mark.process


@pytest.fixture(autouse=True)
def files():
    write(".", marketplace("kettle", "pot"))


def test_clones_are_sound_and_exact_and_the_folder_is_not_written_to():
    extra = {
        "run.sh": Script("#!/bin/sh\n"),
        "dos é.txt": "a\r\nb\n",
        "again.sh": Link("run.sh"),
        "a.b": "",
        "a/b": b"\0",
    }
    write("plugins/kettle", extra | {".gitattributes": "* text eol=crlf"})
    before = state_of(".")
    with serving() as server:
        for options in ([], ["--depth", "1"], ["--config", "core.autocrlf=true"]):
            folder = clone(server, *options)
            git("fsck", "--strict", cwd=folder)
            cloned = state_of(folder / "plugins/kettle")
            assert all(cloned[name] == before[f"plugins/kettle/{name}"] for name in extra)
    assert state_of(".") == before
    assert not Path(".dtm").exists()


@pytest.mark.parametrize("depth", [[], ["--depth", "1"]])
def test_fetch_after_an_edit_changes_only_that_plugins_version(depth):
    with serving() as server:
        folder = clone(server, *depth)
        for _ in range(40):
            commit_all(folder)
        versions = [entry_of(name, folder)["version"] for name in ("kettle", "pot")]
        write("plugins/kettle", {"new/file.md": "New."})
        git("fetch", "-q", *depth, cwd=folder)
        git("reset", "-q", "--hard", "origin/main", cwd=folder)
    assert (folder / "plugins/kettle/new/file.md").read_text() == "New."
    assert (
        versions[0]
        != read_json(folder / "plugins/kettle" / MANIFEST)["version"]
        == entry_of("kettle", folder)["version"]
    )
    assert versions[1] == entry_of("pot", folder)["version"]
    assert versions[1].startswith("1.0.0+")


def test_the_same_content_gives_the_same_commit_after_a_restart():
    with serving() as server:
        first = head(server)
    os.utime(CATALOG, (0, 0))
    with serving() as server:
        assert head(server) == first


def test_an_edit_in_the_middle_of_a_clone_breaks_nothing():
    with serving() as server:
        offered = head(server)
        for number in range(6):
            write("plugins/kettle", {"README.md": str(number)})
            assert head(server) != offered
        assert ask(server, UPLOAD, wanting(offered)).body.startswith(b"0008NAK\nPACK")
        assert ask(server, UPLOAD, wanting("0" * 40)).status == 410


def test_no_object_can_be_fetched_but_through_an_advertised_commit():
    write("plugins/kettle", {"notes": "Not for all."})
    blob = git("hash-object", "plugins/kettle/notes").strip()
    with serving() as server:
        write(".", {".gitignore": "notes"})
        both = f"0032want {head(server)}\n".encode() + wanting(blob.upper())
        assert [ask(server, UPLOAD, body).status for body in (wanting(blob), both)] == [410, 400]
        assert not (clone(server) / "plugins/kettle/notes").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names.")
def test_edits_give_the_commit_that_a_fresh_start_gives():
    odd = 'plugins/kettle/"a\\b\nc'
    write(".", {odd: "", "plugins/kettle/was-a-file": ""})
    with serving() as server:
        assert (clone(server) / odd).exists()
        os.remove(odd)
        os.remove("plugins/kettle/was-a-file")
        write(".", {"plugins/kettle/was-a-file/inner": ""})
        edited = head(server)
    with serving() as server:
        assert head(server) == edited


def test_a_broken_edit_leaves_the_last_good_snapshot():
    with serving() as server:
        good = head(server)
        for broken in ({"plugins/pot/.mcp.json": "{"}, {CATALOG: ""}):
            write(".", broken)
            assert head(server) == good
            assert b"last good snapshot" in ask(server).body
        assert "plugins/pot/.mcp.json" in server.log
        write(".", marketplace("kettle", "pot") | {"plugins/pot/.mcp.json": "{}"})
        assert head(server) != good
        assert b"last good snapshot" not in ask(server).body


def test_waiting_for_a_server_that_fails_to_start_ends_with_its_message():
    with pytest.raises(AssertionError, match="There is no marketplace"), serving("-m", "nowhere"):
        pass


def test_errors_at_the_start_need_force():
    write(".", {"plugins/pot/.mcp.json": "{"})
    assert "--force" in refused("serve-marketplace", "--port", "0")
    with serving("--force") as server:
        write(".", {"plugins/pot/new.md": ""})
        assert (clone(server) / "plugins/pot/new.md").exists()


def test_a_needed_file_that_git_tracks_but_the_server_would_withhold_is_an_error():
    commit_all()
    write(".", {".gitignore": "skills/\n"})
    assert "file-not-served" in refused("serve-marketplace", "--port", "0")


@pytest.mark.large
def test_clones_succeed_during_edits_and_beside_stalled_clients():
    write("plugins/pot", {"large.bin": os.urandom(8 * 2**20)})
    with serving() as server, ExitStack() as stack:
        body = wanting(head(server))
        request = (
            f"POST {UPLOAD} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode()
            + body
        )
        for number in range(40):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(
                request[: -(number % 2) or None]
            )
        stop = threading.Event()

        def edit():
            while not stop.wait(0.02):
                write("plugins/kettle", {"README.md": os.urandom(8).hex()})

        with ThreadPoolExecutor(7) as pool:
            pool.submit(edit)
            try:
                folders = list(pool.map(lambda _: clone(server, "--depth", "1"), range(18)))
            finally:
                stop.set()
    assert len({git("rev-parse", "HEAD", cwd=folder) for folder in folders}) > 1


@pytest.mark.parametrize("at_root", [False, True])
def test_no_planted_secret_is_in_a_clone_or_on_a_page(at_root, home):
    write(home, {"outside/SKILL.md": skill("SECRET")})
    planted = {
        ".env": "SECRET",
        "deep/.env.local": "SECRET",
        ".gitignore": "\ufeff*.key\r\nSECRET-folder/\r\nhooks.json\r\n",
        "a.key": "SECRET",
        "skills/SECRET-folder/SKILL.md": skill(),
        "hooks/hooks.json": hooks("echo SECRET"),
        "README.md": Link(str(home / "outside/SKILL.md")),
        "out": Link(str(home / "outside")),
        "via-link": Link(".env"),
        "nested/.git/config": "SECRET",
        ".claude-plugin/types/a.d.ts": "SECRET",
    }
    write(".", under("plugins/kettle", planted) | {"dtm.toml": "# SECRET", ".dtm/backups/a": "SECRET"})
    if at_root:
        write(".", planted | plugin("top") | {CATALOG: catalog("kettle", {"name": "top", "source": "./"})})
    else:
        write(".", {"plugins/unlisted/notes.md": "SECRET", "notes.md": "SECRET"})
    with serving("--force") as server:
        folder = clone(server)
        pages = [
            ask(server, path).body
            for path in ("/", "/plugins/kettle", "/plugins/top", "/.env", "/static/../../dtm.toml")
        ]
        assert ("exposes the whole root" in server.log) == at_root
    served = {name: content for name, content in state_of(folder).items() if not name.endswith(".gitignore")}
    assert "SECRET" not in repr(served) + repr(pages)
    assert "plugins/kettle/skills/brew/SKILL.md" in served


def test_bad_requests_get_a_4xx_and_a_line_in_the_log():
    with serving() as server:
        good = wanting(head(server))
        logged = server.log.count("\n")
        answers = [
            ask(server, UPLOAD, gzip.compress(good), Content_Encoding="gzip"),
            ask(server, UPLOAD, b"junk"),
            ask(server, UPLOAD, b"junk" + good),
            ask(server, UPLOAD, b"junk", Content_Encoding="gzip"),
            ask(server, UPLOAD, gzip.compress(b"0000" * 2**22), Content_Encoding="gzip"),
            ask(server, UPLOAD, b"", Content_Length=str(2**30)),
            ask(server, UPLOAD, b"", Transfer_Encoding="junk"),
            ask(server, UPLOAD),
            ask(server, "/marketplace.git/info/refs"),
            ask(server, "/%ff%0a%1b"),
            ask(server, "/", method="DELETE"),
        ]
        assert [answer.status for answer in answers] == [
            200,
            400,
            400,
            400,
            413,
            413,
            400,
            405,
            400,
            404,
            405,
        ]
        assert server.log.count("\n") - logged == len(answers)
        assert "403" in run("git", "push", server.url, "HEAD:refs/heads/x", cwd=clone(server), code=128).err


@needs("signals")
@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_a_busy_port_is_a_clear_error_and_a_signal_a_clean_stop(interruption):
    with serving() as server:
        assert "already in use" in refused("serve-marketplace", "--port", server.port)
        server.process.send_signal(interruption)
        assert server.process.wait(30) == 0
        assert server.log == ""
    assert os.listdir(os.environ["TMPDIR"]) == []
    dtm("validate")
