"""dtm beside the user's editor and git: every saved byte stays in the tree, or goes to a backup."""

import itertools
import json
import os
import random
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from defer_tools_cli.editing import locking
from defer_tools_cli.editing.editor import recover_if_interrupted
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.vcs import remotes
from tests.support.capabilities import KILL
from tests.support.commands import DTM, commit_all, dtm, git, refused
from tests.support.files import CATALOG, Script, entry_of, plugin, read_json, state_of, write
from tests.support.interrupting import interrupted_at
from tests.support.limits import as_ordinary_user
from tests.support.processes import assert_ended, pids_in, wait_until


@pytest.fixture
def upstream(market):
    folder = write(market.parent / "upstream", plugin() | {f"data/{number}": "old" for number in range(4)})
    commit_all(folder)
    return folder


def during_every_fetch(command):
    """The shell `command` runs when git reaches for ssh://host/PATH, which is then read from this machine."""
    write(
        Path.home(),
        {
            "ssh": Script(
                f'#!/bin/sh\n(cd {Path.cwd()}; unset GIT_DIR; {command}) >&2 </dev/null\nexec sh -c "$2"\n'
            )
        },
    )
    git("config", "--global", "core.sshCommand", Path.home() / "ssh")
    git("config", "--global", "ssh.variant", "simple")


@pytest.mark.large
def test_a_save_or_a_switch_of_branch_during_a_fetch_is_kept(upstream):
    commit_all()
    git("switch", "-qc", "other")
    dtm("scaffold", "pot")
    commit_all()
    git("switch", "-q", "main")
    during_every_fetch(f"git switch -q other; sed -i s/Plugins/Saved/ {CATALOG}")
    dtm("add", f"ssh://host{upstream}")
    assert [entry["name"] for entry in read_json(CATALOG)["plugins"]] == ["defer-tools", "pot", "kettle"]
    assert read_json(CATALOG)["description"].startswith("Saved")


@pytest.mark.large
def test_a_copy_that_is_edited_during_the_fetch_is_not_replaced(upstream):
    during_every_fetch("true")
    dtm("add", f"ssh://host{upstream}")
    commit_all(write(upstream, {"data/0": "new"}))
    during_every_fetch("echo mine > plugins/kettle/data/0")
    dtm("update", code=1)
    assert Path("plugins/kettle/data/0").read_text() == "mine\n"


@pytest.mark.large
def test_recovery_leaves_another_branch_alone(upstream):
    dtm("add", upstream)
    commit_all()
    git("switch", "-qc", "other")
    commit_all(write(".", {f"plugins/kettle/data/{number}": "other" for number in range(4)}))
    git("switch", "-q", "main")
    write(upstream, {f"data/{number}": "new" for number in range(4)})
    for step in itertools.count():
        interrupted_at(step, ["update"], Path.cwd(), KILL)
        if Path("plugins/kettle/data/2").read_text() == "new":
            break
        recover_if_interrupted(Path.cwd())
    git("checkout", "-qf", "other")
    assert "stay as they are" in dtm("list").err
    assert git("status", "--porcelain") == ""


def test_a_read_only_subfolder_is_moved_and_later_edits_work(upstream):
    dtm("add", upstream)
    Path("plugins/kettle/data").chmod(0o555)
    dtm("rename", "kettle", "urn", preexec_fn=as_ordinary_user)
    write(upstream, {"data/0": "new"})
    message = refused("update", preexec_fn=as_ordinary_user)
    assert ("plugins/urn/data" in message, ".dtm" in message) == (True, False)
    dtm("remove", "urn", "--delete", preexec_fn=as_ordinary_user)
    dtm("add-tool", "Agent", preexec_fn=as_ordinary_user)


@pytest.mark.parametrize(
    "command", ["add-tool Agent", "scaffold tea", "install", "keep-tool Agent --scope user"]
)
def test_a_dry_run_with_no_marketplace_yet_writes_nothing(command, home):
    before = state_of(home.parent)
    dtm(*command.split(), "--dry-run")
    assert state_of(home.parent) == before


def test_a_command_that_waits_for_the_lock_says_so(market):
    with locking.exclusive(market):
        waiting = subprocess.Popen(
            [*DTM, "bump", "defer-tools"], stderr=subprocess.PIPE, env=os.environ | {"DTM_LOCK_HELD": ""}
        )
        assert b"Waiting for another dtm" in waiting.stderr.readline()
    waiting.communicate()
    assert waiting.returncode == 0


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.large
def test_two_signals_during_a_stalled_fetch_leave_nothing(upstream, home, interruption):
    during_every_fetch("true")
    dtm("add", f"ssh://host{upstream}")
    during_every_fetch(f"echo $$ >> {home}/started; sleep 100")
    with subprocess.Popen([*DTM, "update"], stderr=subprocess.PIPE) as update:
        wait_until(lambda: pids_in(home / "started"))
        children = psutil.Process(update.pid).children(recursive=True)
        for _ in range(2):
            update.send_signal(interruption)
            time.sleep(0.01)
        assert (update.wait(20), update.stderr.read()) == (130, b"")
    assert_ended([child.pid for child in children])
    assert (len(pids_in(home / "started")), os.listdir(os.environ["TMPDIR"])) == (1, [])


@pytest.mark.large
def test_a_fetch_past_its_time_or_size_is_ended_and_not_repeated(upstream, home, monkeypatch):
    during_every_fetch(f"echo >> {home}/started; sleep 100")
    with pytest.raises(DtmError, match="gave no answer"):
        remotes.fetch_commit(f"ssh://host{upstream}", "main", write(home / "slow", {"a": ""}), timeout=3)
    assert (home / "started").read_text() == "\n"
    monkeypatch.setattr(remotes, "MAX_FETCHED_BYTES", 2**20)
    commit = commit_all(write(upstream, {"large": os.urandom(2**21)}))
    with pytest.raises(DtmError, match="limit of 1 MiB"):
        remotes.fetch_commit(upstream.as_uri(), commit, write(home / "large", {"a": ""}))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.large
def test_commands_mixed_with_saves_switches_and_signals_lose_no_saved_byte(upstream, home, seed, monkeypatch):
    chance, root = random.Random(seed), Path.cwd()
    if seed % 2:
        # As on systems that cannot exchange two files at once.
        monkeypatch.setattr("defer_tools_cli.system.renaming._linux_renameat2", lambda: None)
    dtm("add", upstream)
    commit_all()
    git("branch", "other")
    saves = write(home, {"saves": ""}) / "saves"

    def save(mark, place):
        folder = root / entry_of(read_json(root / CATALOG)["plugins"][1]["name"], root)["source"]
        path = {"catalog": root / CATALOG, "file": folder / "data/1", "new": folder / f"data/{mark}"}[place]
        text = (
            json.dumps(read_json(path) | {mark: 1})
            if place == "catalog"
            else f"{path.read_text() if path.exists() else ''} {mark}"
        )
        path.write_text(text)
        with saves.open("a") as record:
            record.write(f"{mark}\n")

    def switch(branch):
        commit_all(root)
        git("switch", "-q", branch, cwd=root)

    for turn in range(25):
        write(upstream, {f"data/{number}": str(turn) for number in range(4)})
        name = read_json(CATALOG)["plugins"][1]["name"]
        command = chance.choice(
            ["update --force", f"rename {name} p{turn}", f"bump {name}", f"scaffold s{turn}"]
        )
        saving = partial(save, f"mark{turn}x", chance.choice(["catalog", "file", "new"]))
        interruption = chance.choice([saving, saving, saving, signal.SIGINT, KILL])
        assert interrupted_at(chance.randrange(16), command.split(), root, interruption) in (0, 1, 130, -9)
        if chance.random() < 0.2 and not Path(".dtm/work").exists():
            switch(chance.choice(["main", "other"]))
        elif interruption == KILL:
            saving()
        recover_if_interrupted(root)
    everywhere = git("log", "-p", "--all") + "".join(
        path.read_text() for path in root.rglob("*") if path.is_file() and ".git" not in path.parts
    )
    assert len(saves.read_text().split()) > 5
    assert [mark for mark in saves.read_text().split() if mark not in everywhere] == []
    assert not Path(".dtm/work").exists()
