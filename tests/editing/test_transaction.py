"""A change so large that several processes stage it and back it up."""

import subprocess
import sys

from defer_tools_cli.editing.editor import recover_if_interrupted
from tests.support.capabilities import needs
from tests.support.files import write

# In a program of its own, since only one with a single thread forks.
PROGRAM = """
import os
from pathlib import Path
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.steps import Remove, WriteFile
from defer_tools_cli.editing.transaction import apply
from defer_tools_cli.system.blobs import DiskFile

os.cpu_count = lambda: 2
change = Change(Path("root").resolve())
change.steps = [
    WriteFile(name, DiskFile(f"root/{name}"), DiskFile(f"source/{name}"), is_backed_up=True)
    for name in map(str, range(800))
]
"""
OLD, NEW = ({str(number): f"{age} {number}" for number in range(800)} for age in ("old", "new"))


def apply_after(statement, folder):
    write(folder / "root", OLD)
    write(folder / "source", NEW)
    command = [sys.executable, "-c", f"{PROGRAM}{statement}\napply(change)"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def texts_in(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def test_every_file_is_replaced_and_backed_up(tmp_path):
    assert apply_after("pass", tmp_path).stderr == ""
    (backup,) = (tmp_path / "root/.dtm/backups").iterdir()
    assert (texts_in(tmp_path / "root"), texts_in(backup)) == (NEW, OLD)


def test_a_failure_in_the_last_share_is_named_and_changes_nothing(tmp_path):
    result = apply_after("Path('source/799').write_text('saved again')", tmp_path)
    assert "799 changed while dtm was working" in result.stderr.splitlines()[-1]
    assert texts_in(tmp_path / "root") == OLD
    assert not (tmp_path / "root/.dtm").exists()


def test_a_path_that_is_taken_out_first_and_last_is_kept_twice(tmp_path):
    assert apply_after("change.steps.append(Remove('0'))", tmp_path).stderr == ""
    (backup,) = (tmp_path / "root/.dtm/backups").iterdir()
    kept = texts_in(backup)
    assert (kept["0"], sorted(kept.values())) == ("old 0", sorted([*OLD.values(), "new 0"]))


@needs("fork")
def test_a_backup_that_was_killed_is_finished_by_the_next_command(tmp_path):
    is_midway = "event == 'os.rename' and 'backups' in str(paths[1]) and str(paths[1]).endswith('50')"
    kill = f"lambda event, paths: {is_midway} and os._exit(9)"
    assert apply_after(f"import sys; sys.addaudithook({kill})", tmp_path).returncode == 9
    (backup,) = (tmp_path / "root/.dtm/backups").iterdir()
    assert 0 < len(texts_in(backup)) < len(OLD)
    recover_if_interrupted(tmp_path / "root")
    assert (texts_in(tmp_path / "root"), texts_in(backup)) == (NEW, OLD)
