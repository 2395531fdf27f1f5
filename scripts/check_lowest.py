"""Run every command on the lowest versions that pyproject.toml admits: python -m scripts.check_lowest"""

import subprocess
import sys
import tempfile
import zipfile
from itertools import chain
from pathlib import Path
from urllib.request import urlopen

from defer_tools_cli.cli.app import GROUPS
from defer_tools_cli.system.blobs import Blob
from scripts.announcement import read_announcement
from scripts.scratch import scratch_machine

ROOT = Path(__file__).resolve().parents[1]
_SKILL = "---\ndescription: Makes tea.\n---\nBoil water.\n"
_COMMANDS = """
    --help
    init --name team
    scaffold reviews --with skill,agent,hook,mod
    add --help
    add ../extra.zip --name extra
    add-tool --preset lean
    keep-tool WebFetch
    remove-tool WebFetch
    list-tools
    import ../shop --name shop
    list
    show reviews
    rename extra other
    bump reviews minor
    update --check
    remove other --delete
    validate --strict
    explain script-missing
    audit
    test reviews
    export ../site --url https://plugins.example.com
    settings --url https://plugins.example.com/team.git
    measure
    install
    context
    cost
    tune
    doctor
    uninstall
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
    print("Every command works on the lowest versions.")


def _run_commands(dtm: Path, work: Path) -> None:
    with zipfile.ZipFile(work.parent / "extra.zip", "w") as archive:
        archive.writestr("skills/brew/SKILL.md", _SKILL)
    Blob(_SKILL.encode()).save(work.parent / "shop/.claude/skills/brew/SKILL.md")
    commands = [line.split() for line in _COMMANDS.strip().splitlines()]
    if untried := set(chain(*GROUPS.values())) - {"serve-marketplace", *(words[0] for words in commands)}:
        sys.exit(f"Add these commands to {Path(__file__).name}: {', '.join(sorted(untried))}")
    for words in commands:
        subprocess.run([dtm, *words], stdout=subprocess.DEVNULL, check=True)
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
