"""Nothing is lost to a crash, a full disk, a read-only folder or another dtm."""

import itertools
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from defer_tools_cli.deferral.mod import read_mod
from defer_tools_cli.editing.editor import recover_if_interrupted
from defer_tools_cli.editing.journal import Journal, Swap
from defer_tools_cli.editing.recovery import head_of
from defer_tools_cli.marketplace.catalog import Marketplace
from tests.support.capabilities import KILL
from tests.support.commands import DTM, dtm, dtm_process, refused
from tests.support.files import CATALOG, MANIFEST, edit_json, hooks, manifest, plugin, state_of, write
from tests.support.interrupting import interrupted_at
from tests.support.limits import as_ordinary_user, with_room_for

EDITS = [
    "add-tool Agent",
    "scaffold fresh --with skill,mod",
    "scaffold pot --with hook,mcp",
    "add ../upstream --name copy",
    "update",
    "rename kettle urn",
    "remove pot --delete",
    "bump kettle",
    "validate --fix",
]
pytestmark = pytest.mark.process


@pytest.fixture
def busy(market):
    upstream = write("../upstream", plugin() | {"old/gone.md": ""})
    dtm("add", upstream)
    dtm("scaffold", "pot")
    shutil.rmtree(upstream / "old")
    write(upstream, {MANIFEST: manifest(version="1.1.0"), "new/here.md": ""})
    edit_json(f"plugins/pot/{MANIFEST}", dependencies=["kettle"], skills="skills")
    write("plugins", {"kettle/.env": "mine", "pot/hooks/hooks.json": hooks("echo $CLAUDE_PLUGIN_ROOT")})
    return market


@pytest.mark.parametrize("interruption", [KILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
@pytest.mark.parametrize("command", EDITS)
@pytest.mark.large
def test_an_interruption_at_every_write_leaves_all_or_nothing(busy, command, interruption):
    before = state_of(busy)
    finished = Path(shutil.copytree(busy, "../finished")).resolve()
    dtm(*command.split(), "-m", finished)
    after = state_of(finished)
    assert after != before
    for step in itertools.count():
        root = Path(shutil.copytree(busy, f"../try{step}")).resolve()
        code = interrupted_at(step, command.split(), root, interruption)
        if code == 0:
            break
        assert code == (130 if interruption == signal.SIGINT else -interruption)
        opened = Marketplace.open(root)
        assert all(listed.is_present and not listed.manifest.fault for listed in opened.plugins)
        assert read_mod(opened).lists.deferred
        assert opened.config.origins
        if interruption == KILL:
            recover_if_interrupted(root)
        assert state_of(root) in (before, after), step
        shutil.rmtree(root)
    assert step > 10


@pytest.mark.large
def test_the_next_command_undoes_a_crash_and_keeps_what_was_edited_since(busy):
    for step in itertools.count():
        interrupted_at(step, ["rename", "kettle", "urn"], busy, KILL)
        if Path("plugins/urn").exists():
            break
        recover_if_interrupted(busy)
    write("plugins/urn", {"notes.md": "mine"})
    result = dtm("list")
    assert "kettle" in result.out
    assert not Path("plugins/urn").exists()
    assert Path("plugins/kettle/notes.md").read_text() == "mine"
    assert "undone" in result.err


@pytest.mark.parametrize("command", EDITS)
@pytest.mark.large
def test_a_full_disk_or_a_read_only_folder_changes_nothing(busy, command):
    before = state_of(busy)
    assert refused(*command.split(), preexec_fn=with_room_for(100)).startswith("Error: File too large")
    busy.chmod(0o555)
    assert "Permission denied" in refused(*command.split(), preexec_fn=as_ordinary_user)
    busy.chmod(0o755)
    assert state_of(busy) == before


def test_a_read_only_folder_met_half_way_undoes_the_earlier_steps(busy):
    Path(CATALOG).parent.chmod(0o555)
    before = state_of(busy)
    assert "Permission denied" in refused("rename", "kettle", "urn", preexec_fn=as_ordinary_user)
    assert state_of(busy) == before
    assert not Path(".dtm").exists()


@pytest.mark.large
def test_twenty_commands_at_once_lose_no_update():
    """They also race to make the personal marketplace."""
    commands = [("add-tool", f"mcp__db__t{n}") for n in range(8)] + [("scaffold", f"p{n}") for n in range(6)]
    with ThreadPoolExecutor(20) as pool:
        list(
            pool.map(lambda command: dtm_process(*command), commands + [("bump", "defer-tools", "major")] * 6)
        )
    listed = dtm("list", "--json").json
    assert (len(listed), listed[0]["version"], len(dtm("list-tools", "--json").json["deferred"])) == (
        7,
        "7.0.0",
        14,
    )


@pytest.mark.parametrize("command", ["list", "explain", "explain --json", "--help"])
def test_a_closed_pipe_ends_quietly(market, command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*DTM, *command.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_output_to_a_full_disk_is_a_clean_error(market):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*DTM, "list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.splitlines()[0]) == (1, "Error: No space left on device")


def test_users_with_different_homes_wait_for_each_other(market, tmp_path):
    def add(number):
        dtm_process("add-tool", f"mcp__db__t{number}", env={"HOME": str(tmp_path / f"home{number}")})

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(add, range(12)))
    assert len(dtm("list-tools", "--json").json["deferred"]) == 18


def test_a_journal_that_came_with_a_clone_is_not_obeyed(market):
    # It is valid in all but its origin, and says that a removal of `planted` has to be undone.
    removal = Swap("planted", ".dtm/work/slots/0", stamp="", is_backed_up=True)
    write("../theirs", {removal.staged: "planted"})
    Journal([removal], [], head_of(market), ".dtm/backups/0").write(Path("../theirs"))
    shutil.copytree("../theirs/.dtm", ".dtm")
    dtm("validate")
    assert not Path("planted").exists()
    assert "not written in this folder" in refused("add-tool", "Agent")
    assert not Path("planted").exists()


@pytest.mark.large
def test_init_can_be_run_again_after_a_crash(tmp_path):
    dtm("init", "finished", "--name", "team")
    for step in itertools.count():
        root = tmp_path / f"try{step}"
        if interrupted_at(step, ["init", "--name", "team"], root, KILL) == 0:
            break
        dtm("init", root, "--name", "team", code=None)
        assert state_of(root) == state_of("finished")
    assert step > 10
