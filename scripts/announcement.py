"""Waiting for `dtm serve-marketplace --json` to be ready."""

import json
import subprocess


def read_announcement(server: subprocess.Popen[bytes]) -> dict[str, str]:
    """Read the addresses that the server prints once it is ready."""
    # It goes on running, so its output has no end to read to.
    assert server.stdout
    text = b""
    for line in server.stdout:
        text += line
        if line == b"}\n":
            addresses: dict[str, str] = json.loads(text)
            return addresses
    raise EOFError(f"dtm serve-marketplace ended with exit code {server.wait()} before it was ready.")
