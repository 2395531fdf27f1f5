"""Interrupting dtm at a chosen write."""

import itertools
import os
import sys

from defer_tools_cli.cli.main import main
from tests.support.capabilities import require

WRITES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.symlink", "open")


def interrupted_at(step, arguments, root, interruption, watched=None):
    """Run dtm, and send it `interruption` just before its `step`th write in `root`. Returns its exit code.

    `interruption` may also be a function, which stands for what another program does at that moment. With
    `watched`, writes in that folder count instead.
    """
    require("fork")
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    steps = itertools.count()

    def count(event, details):
        is_write = event in WRITES and (event != "open" or details[2] & (os.O_WRONLY | os.O_RDWR))
        if (
            is_write
            and (str(watched or root) in str(details[:2]) or not os.path.isabs(str(details[0])))
            and next(steps) == step
        ):
            interruption() if callable(interruption) else os.kill(os.getpid(), interruption)

    sys.addaudithook(count)
    sys.argv = ["dtm", *arguments, "-m", str(root)]
    try:
        main()
    except SystemExit as end:
        os._exit(end.code or 0)
    finally:
        os._exit(99)
