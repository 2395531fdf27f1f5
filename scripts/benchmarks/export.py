"""A repeated export beside the first, and one plugin's 3,000 files beside 300."""

import shutil
from pathlib import Path

from defer_tools_cli.system.blobs import Blob, Files, save_files
from scripts.benchmarks.generated import generate
from scripts.benchmarks.timing import Timing, report, timed


def main(work: Path, marketplace: Path) -> None:
    def export(root: Path) -> Timing:
        site = work / f"{root.name}-site"
        return timed(["dtm", "export", site, "--url", "https://plugins.test", "--force", "-m", root])

    def with_files(count: int) -> Path:
        root = generate(work / f"files-{count}", 1)
        page = "# Page {0}\n\nSee [the first](../0/0.md), and `run {0}`.\n"
        files: Files = {
            f"{number // 10}/{number}.md": Blob(page.format(number).encode()) for number in range(count)
        }
        save_files(files, root / "plugins" / "plugin-0" / "docs")
        return root

    copy = shutil.copytree(marketplace, work / "copy", symlinks=True)
    first = export(copy)
    report("Again, unchanged", export(copy), "the first export", first)
    with min(copy.glob("plugins/*/agents/*.md")).open("a") as agent:
        agent.write("\nAn edit.\n")
    report("Again, after one edit", export(copy), "the first export", first)
    report("A plugin of 3,000 files", export(with_files(3000)), "300", export(with_files(300)))
