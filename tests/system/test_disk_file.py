from pathlib import Path

import pytest

from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import DiskFile


@pytest.mark.parametrize("change", [Path.unlink, lambda path: path.write_text("echo something else")])
def test_a_file_that_changed_after_it_was_checked_is_not_taken(tmp_path, change):
    (tmp_path / "run.sh").write_text("echo checked")
    checked = DiskFile(tmp_path / "run.sh")
    change(tmp_path / "run.sh")
    with pytest.raises(DtmError, match=r"run\.sh changed"):
        checked.save(tmp_path / "copy.sh")
