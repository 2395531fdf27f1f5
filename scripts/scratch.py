"""A scratch machine for scripts: an empty home, the pinned Claude Code, a dummy key and a stub API."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path

from defer_tools_cli.claude_code.stub_api import stub_api

PINNED_CLAUDE = Path(str(distribution("claude-agent-sdk").locate_file("claude_agent_sdk/_bundled/claude")))


def environment_in(folder: Path, api_url: str, claude: Path = PINNED_CLAUDE) -> dict[str, str]:
    for name in ("home", "bin", "tmp"):
        (folder / name).mkdir()
    (folder / "bin" / "claude").symlink_to(claude)
    identity = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
    (folder / "home" / ".gitconfig").write_text(identity)
    system = [each for each in os.get_exec_path() if not os.path.exists(f"{each}/claude")]
    return {
        "PATH": os.pathsep.join([str(folder / "bin"), os.path.dirname(sys.executable), *system]),
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "tmp"),
        "LANG": "C.UTF-8",
        "CLAUDE_CONFIG_DIR": str(folder / "home" / ".claude"),
        "ANTHROPIC_BASE_URL": api_url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
    }


@contextmanager
def scratch_machine() -> Iterator[Path]:
    """Move this process to such a machine for good, and give a folder to work in."""
    with tempfile.TemporaryDirectory(prefix="dtm-") as folder, stub_api() as stub:
        environment = environment_in(Path(folder), stub.url)
        os.environ.clear()
        os.environ.update(environment)
        (Path(folder) / "work").mkdir()
        os.chdir(Path(folder) / "work")
        yield Path.cwd()
