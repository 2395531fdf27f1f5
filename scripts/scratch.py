"""A scratch machine for scripts: an empty home, the pinned Claude Code, a dummy key and a stub API."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path

from defer_tools_cli.claude_code.stub_api import stub_api
from defer_tools_cli.system.folders import make_alias
from defer_tools_cli.system.host import HOST

_PROGRAM = "claude.exe" if HOST.is_windows else "claude"
PINNED_CLAUDE = Path(
    str(distribution("claude-agent-sdk").locate_file(f"claude_agent_sdk/_bundled/{_PROGRAM}"))
)


def environment_in(folder: Path, api_url: str, claude: Path = PINNED_CLAUDE) -> dict[str, str]:
    """Set up a scratch home in `folder`, and return the environment variables that use it."""
    folders = HOST.folder_variables(folder / "home", folder / "tmp")
    for path in folders.values():
        path.mkdir(parents=True, exist_ok=True)
    make_alias(folder / "bin" / _PROGRAM, claude)
    identity = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
    (folder / "home" / ".gitconfig").write_text(identity)
    system = [path for path in os.get_exec_path() if not os.path.exists(f"{path}/{_PROGRAM}")]
    return {
        **HOST.system_variables(os.environ),
        **{name: str(path) for name, path in folders.items()},
        "PATH": os.pathsep.join([str(folder / "bin"), os.path.dirname(sys.executable), *system]),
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
    """Move this process to a scratch machine for good, and yield a folder to work in."""
    with tempfile.TemporaryDirectory(prefix="dtm-") as folder, stub_api() as stub:
        environment = environment_in(Path(folder), stub.url)
        os.environ.clear()
        os.environ.update(environment)
        (Path(folder) / "work").mkdir()
        os.chdir(Path(folder) / "work")
        yield Path.cwd()
