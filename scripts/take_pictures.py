"""Make the pictures in docs/ from real output: python -m scripts.take_pictures"""

import os
import pty
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.ansi import AnsiDecoder
from rich.console import Console

from scripts.announcement import read_announcement
from scripts.generate_docs import DOCS
from scripts.scratch import scratch_machine

_PLUGINS = {
    "code-review": ("skill,agent,command", "Reviews a branch against the team's checklist."),
    "format-on-save": ("hook", "Runs the formatter after every edit."),
    "release-notes": ("skill,command", "Drafts release notes from merged pull requests."),
    "tickets": ("mcp,command", "Looks up and files tickets."),
    "python-types": ("lsp", "Go to definition and diagnostics for Python."),
}


def on_terminal(*command: str) -> str:
    """Run `command` on a pseudo-terminal, and return its output with the colour codes."""
    screen, terminal = pty.openpty()
    subprocess.run(command, stdout=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while part := os.read(screen, 2**16):
            shown += part
    return shown.decode().replace("\r\n", "\n")


def main() -> None:
    with scratch_machine(), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        subprocess.run(
            ["dtm", "init", "--name", "team", "--description", "Plugins for the platform team."], check=True
        )
        console = Console(record=True, width=100, quiet=False)
        console.print("$ dtm context", highlight=False)
        # The first line names the scratch folder.
        console.print(
            *AnsiDecoder().decode(on_terminal("dtm", "context").partition("\n")[2].rstrip()), sep="\n"
        )
        style = "display: inline-block; margin: 0; padding: 16px; font: 13px/1.35 monospace; background: #fff"
        page.set_content(
            console.export_html(inline_styles=True, code_format=f'<pre style="{style}">{{code}}</pre>')
        )
        page.locator("pre").screenshot(path=DOCS / "context.png")

        for name, (kinds, description) in _PLUGINS.items():
            subprocess.run(
                ["dtm", "scaffold", name, "--with", kinds, "--description", description], check=True
            )
        with subprocess.Popen(["dtm", "serve-marketplace", "--json"], stdout=subprocess.PIPE) as server:
            try:
                page.set_viewport_size({"width": 1100, "height": 720})
                page.goto(read_announcement(server)["page"])
                page.screenshot(path=Path(DOCS, "catalog.png"))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
