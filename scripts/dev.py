"""Run dtm, its tests or its linters from a checkout, in an environment that this script makes.

python3 scripts/dev.py dtm [ARGUMENTS]
python3 scripts/dev.py test [--quick] [PYTEST ARGUMENTS]
python3 scripts/dev.py lint
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LINTERS = (["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"])


def python_in(folder: str, requirement: str) -> str:
    """The interpreter of an environment with `requirement`, installed again when pyproject.toml changes."""
    python = ROOT / folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp, wanted = ROOT / folder / "installed-from", bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != wanted:
        print(f"Setting up {folder} ...", file=sys.stderr)
        # Links, as `python -m venv` makes them: copying over an environment of that kind fails.
        venv.create(ROOT / folder, with_pip=True, symlinks=os.name != "nt")
        install = [
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "--editable",
            requirement,
        ]
        subprocess.run([str(python), *install], cwd=ROOT, stdout=sys.stderr, check=True)
        stamp.write_bytes(wanted)
    return str(python)


def lint() -> int:
    """Run every linter, and return 1 if any of them fails."""
    programs = Path(python_in(".venv", ".[dev]")).parent
    codes = [subprocess.call([programs / name, *arguments], cwd=ROOT) for name, *arguments in LINTERS]
    return int(any(codes))


def main(command: str = "", *arguments: str) -> None:
    if command == "dtm":
        program = [python_in(".venv-run", "."), "-m", "defer_tools_cli", *arguments]
    elif command == "test":
        program = [python_in(".venv", ".[dev]"), "-m", "pytest", *arguments]
        os.chdir(ROOT)
    elif command == "lint":
        sys.exit(lint())
    else:
        sys.exit(__doc__)
    if os.name == "nt":
        sys.exit(subprocess.call(program))
    os.execv(program[0], program)


if __name__ == "__main__":
    main(*sys.argv[1:])
