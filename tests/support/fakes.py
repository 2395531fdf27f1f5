"""Broken `claude` commands, which no real release can stand in for."""

import os
from pathlib import Path

from tests.support.capabilities import require
from tests.support.files import Script, write


def replace_claude(script=None):
    """Put a shell script in the place of `claude`, or nothing."""
    require("executable bits")
    path = Path(os.get_exec_path()[0], "claude")
    path.unlink(missing_ok=True)
    if script:
        write(path.parent, {"claude": Script(f"#!/bin/sh\n{script}\n")})
