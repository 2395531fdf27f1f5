"""An interactive conversation with the real Claude Code, on a pseudo-terminal."""

import json
import os
import re
import select
import signal
import subprocess
import time
from contextlib import contextmanager

from defer_tools_cli.claude_code.stub_api import stub_api
from tests.support.capabilities import open_terminal
from tests.support.claude import Sent
from tests.support.servers import give_user

_ESCAPE = re.compile(r"\x1b\[[0-9;?<>=]*[A-Za-z]|\s")


class Terminal:
    def __init__(self, screen, stub, calls):
        self._screen, self._stub, self._shown = screen, stub, ""
        self.calls = calls

    @property
    def requests(self):
        return [Sent(body) for body in map(json.loads, self._stub.requests) if body.get("tools")]

    def wait(self, is_done):
        deadline = time.monotonic() + 40
        while not is_done():
            assert time.monotonic() < deadline, self._shown[-1500:]
            if select.select([self._screen], [], [], 0.05)[0]:
                self._shown += _ESCAPE.sub("", os.read(self._screen, 2**16).decode(errors="replace"))

    def wait_for(self, text):
        self.wait(lambda: text.replace(" ", "") in self._shown)
        self._shown = ""

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end)

    def enter(self, text=""):
        os.write(self._screen, text.encode())
        # Without a pause, Enter counts as part of a paste.
        self.pause(0.7)
        os.write(self._screen, b"\r")

    def request_after(self, text=""):
        count = len(self.requests)
        self.enter(text)
        self.wait(lambda: len(self.requests) > count)
        return self.requests[count]


@contextmanager
def interactive(*arguments):
    give_user(
        hasCompletedOnboarding=True,
        theme="dark",
        customApiKeyResponses={"approved": ["dummy"]},
        projects={os.getcwd(): {"hasTrustDialogAccepted": True}},
    )
    screen, terminal = open_terminal()
    calls = []
    with stub_api(lambda request: calls.pop(0)(request) if calls and request.get("tools") else None) as stub:
        environment = os.environ | {
            "ANTHROPIC_BASE_URL": stub.url,
            "TERM": "xterm",
            "COLUMNS": "120",
            "LINES": "50",
        }
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        with subprocess.Popen(
            ["claude", *map(str, arguments)], env=environment, start_new_session=True, **streams
        ) as process:
            try:
                session = Terminal(screen, stub, calls)
                session.wait_for("Claude Code")
                yield session
            finally:
                os.killpg(process.pid, signal.SIGKILL)
                os.close(screen)
                os.close(terminal)
