"""Check the mod with Claude Code's validator, its own tests and tsc: python -m scripts.check_mod TSC"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.scratch import scratch_machine

ROOT = Path(__file__).resolve().parents[1]


def run(*command: str | Path, **variables: str) -> None:
    subprocess.run(command, env=os.environ | variables, stdin=subprocess.DEVNULL, check=True)


def main(tsc: Path) -> None:
    with scratch_machine() as work:
        run("claude", "plugin", "validate", "--strict", ROOT)
        # A copy, because Claude Code writes its types beside a mod.
        mod = shutil.copytree(ROOT / "plugins" / "defer-tools", work / "defer-tools")
        run("claude", "plugin", "validate", "--strict", mod)
        run("claude", "plugin", "test", mod)
        run("claude", "--plugin-dir", mod, "-p", "/usage", CLAUDE_CODE_PLUGIN_DIR_WATCH="1")
        if not (mod / ".claude-plugin" / "types" / "tsconfig.json").exists():
            sys.exit("Claude Code wrote no types, so the mod cannot be checked.")
        run(tsc, "--noEmit", "--project", mod)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
