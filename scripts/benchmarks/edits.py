"""The server and its page at 3,000 plugins."""

import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from scripts.announcement import read_announcement
from scripts.benchmarks.generated import generate
from scripts.benchmarks.timing import Timing, report, timed

_TYPING = """() => [...'reviews plugin 123'].map((letter) => {
  const [field, start] = [document.getElementById('q'), performance.now()]
  field.value += letter
  field.dispatchEvent(new Event('input', { bubbles: true }))
  document.body.offsetHeight
  return performance.now() - start
})"""


def main(work: Path) -> None:
    root, start = generate(work / "large", 3000), time.perf_counter()
    command = ["dtm", "serve-marketplace", "--port", "0", "--json", "-m", str(root)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            addresses = read_announcement(server)
            start_up, waits = Timing(time.perf_counter() - start, 0), []
            for number in range(7):
                time.sleep(1)
                (root / "plugins" / f"plugin-{number}" / "README.md").write_text("Edited.")
                waits.append(timed(["git", "ls-remote", addresses["url"]]).seconds)
            report("An edit reaches a client", Timing(median(waits), 0), "start-up", start_up)
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(addresses["page"])
                keys = page.evaluate(_TYPING)
                print(
                    f"A key in the search field, with layout: median {median(keys):.0f} ms, at most {max(keys):.0f} ms"
                )
        finally:
            server.terminate()
