"""Run the main commands on the lowest versions that pyproject.toml admits: python -m scripts.check_lowest"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from urllib.request import urlopen

from scripts.announcement import read_announcement
from scripts.scratch import scratch_machine

ROOT = Path(__file__).resolve().parents[1]
_COMMANDS = """
    --help
    init --name team
    scaffold reviews --with skill,agent,hook,mod
    add --help
    add ../extra.zip --name extra
    add-tool --preset lean
    list-tools
    list
    show reviews
    rename extra other
    bump reviews minor
    update --check
    remove other --delete
    validate --strict
    explain script-missing
    install
    doctor
"""


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="dtm-lowest-") as folder:
        environment = Path(folder, "environment")
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
        install = ["pip", "install", "--python", str(environment), "--resolution", "lowest-direct"]
        subprocess.run([*uv, *install, "--requirement", ROOT / "pyproject.toml", ROOT], check=True)
        with scratch_machine() as work:
            _run_commands(environment / "bin" / "dtm", work)
    print("The main commands work on the lowest versions.")


def _run_commands(dtm: Path, work: Path) -> None:
    with zipfile.ZipFile(work.parent / "extra.zip", "w") as archive:
        archive.writestr("skills/brew/SKILL.md", "---\ndescription: Makes tea.\n---\nBoil water.\n")
    for command in _COMMANDS.strip().splitlines():
        subprocess.run([dtm, *command.split()], stdout=subprocess.DEVNULL, check=True)
    with subprocess.Popen(
        [dtm, "serve-marketplace", "--port", "0", "--json"], stdout=subprocess.PIPE
    ) as server:
        try:
            addresses = read_announcement(server)
            with urlopen(f"{addresses['page']}plugins/reviews") as page:
                page.read()
            subprocess.run(["git", "clone", "--quiet", addresses["url"], work.parent / "clone"], check=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
