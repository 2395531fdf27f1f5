"""Applying a change of many files, and backing up what it replaces."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.editor import make_edit, recover_if_interrupted
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.editing.recovery import swap_places
from defer_tools_cli.editing.steps import Remove, WriteFile
from defer_tools_cli.editing.transaction import apply
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import DiskFile
from tests.support.files import REPOSITORY, write

OLD, NEW = ({str(number): f"{age} {number}" for number in range(100)} for age in ("old", "new"))


@pytest.fixture(autouse=True)
def files():
    write("root", OLD)
    write("source", NEW)


def replacing_all():
    change = Change(Path("root").resolve())
    change.steps = [
        WriteFile(name, DiskFile(f"root/{name}"), DiskFile(f"source/{name}"), is_backed_up=True)
        for name in OLD
    ]
    return change


def texts_in(folder):
    return {path.name: path.read_text() for path in Path(folder).iterdir() if path.is_file()}


def test_every_file_is_replaced_and_backed_up():
    backup = apply(replacing_all())
    assert (texts_in("root"), texts_in(backup)) == (NEW, OLD)


def test_a_failure_in_the_last_step_is_named_and_changes_nothing():
    change = replacing_all()
    Path("source/99").write_text("saved again")
    with pytest.raises(DtmError, match="99 changed while dtm was working"):
        apply(change)
    assert texts_in("root") == OLD
    assert not Path("root/.dtm").exists()


def test_a_save_between_the_check_and_the_swap_is_kept(monkeypatch):
    def save_and_swap(places):
        if places.target.name == "50":
            places.target.write_text("saved just now")
        swap_places(places)

    monkeypatch.setattr("defer_tools_cli.editing.transaction.swap_places", save_and_swap)
    with pytest.raises(DtmError, match="50 changed while dtm was working"):
        apply(replacing_all())
    assert texts_in("root") == OLD | {"50": "saved just now"}


def test_a_path_that_is_taken_out_first_and_last_is_kept_twice():
    change = replacing_all()
    change.steps.append(Remove("0"))
    kept = texts_in(apply(change))
    assert (kept["0"], sorted(kept.values())) == ("old 0", sorted([*OLD.values(), "new 0"]))


KILLED_DURING_THE_BACKUP = """
import os, sys
from tests.editing.test_transaction import apply, replacing_all

def kill_midway(event, paths):
    if event == "os.rename" and "backups" in str(paths[1]) and str(paths[1]).endswith("50"):
        os._exit(9)

sys.addaudithook(kill_midway)
apply(replacing_all())
"""


@pytest.mark.large
def test_a_backup_that_was_killed_is_finished_by_the_next_command():
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY)}
    assert subprocess.run([sys.executable, "-c", KILLED_DURING_THE_BACKUP], env=environment).returncode == 9
    (backup,) = Path("root/.dtm/backups").iterdir()
    assert 0 < len(texts_in(backup)) < len(OLD)
    recover_if_interrupted(Path("root").resolve())
    assert (texts_in("root"), texts_in(backup)) == (NEW, OLD)


def test_a_file_and_then_a_folder_of_its_name_are_both_kept():
    change = Change(Path("root").resolve())
    new = DiskFile("source/1")
    change.steps = [Remove("0"), WriteFile("0/inner", None, new), Remove("0/inner")]
    assert sorted(texts_in(apply(change)).values()) == ["new 1", "old 0"]


def test_an_edit_with_no_steps_makes_no_folder(tmp_path):
    make_edit(tmp_path / "absent", lambda: Plan(Change(tmp_path / "absent")))
    assert not (tmp_path / "absent").exists()
