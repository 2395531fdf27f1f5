"""Running a `claude` that is a version manager's shim, which looks for the real one in the user's home."""

import os
import re
from pathlib import Path

from defer_tools_cli.claude_code.settings import config_folder
from defer_tools_cli.system.paths import normalized

_MANAGERS = ("asdf", "fnm", "mise", "nodenv", "nvm", "proto", "volta")
_MANAGERS_VARIABLE = re.compile(rf"(?:{'|'.join(_MANAGERS).upper()})_(?:\w*_)?(?:DIR|HOME|ROOT|VERSION)")
_MANAGERS_PLACES = (
    *(
        f"{parent}{name}"
        for name in _MANAGERS
        for parent in (".", ".config/", ".local/share/", ".local/state/")
    ),
    *(".tool-versions", ".node-version", ".nvmrc", ".asdfrc"),
)
# From a shared folder such as .config, only the subfolder that the shim names is linked into a scratch home.
_NAMED_IN_HOME = re.compile(
    r"""(?:\$HOME|\$\{HOME\}|~)["']?/((?:\.local/(?:share|state|lib)/|\.local/|\.config/|\.cache/|\.claude/(?=local\b))?[\w.@+-]+)"""
)
_LONGEST_SHIM = 2**16


def places_needed_by(shim: str) -> tuple[str, ...]:
    """The paths in the user's home that `shim` may need: version managers' own, and those that it names.

    None of them holds Claude Code's settings.
    """
    with open(shim, encoding="utf-8", errors="replace") as file:
        named = _NAMED_IN_HOME.findall(file.read(_LONGEST_SHIM))
    # dtm writes these in a scratch home, and must not write through a symlink.
    private = (config_folder(), *(Path.home() / name for name in (".claude", ".claude.json", ".gitconfig")))
    return tuple(
        place
        for place in sorted({*_MANAGERS_PLACES, *named})
        if normalized(place) == place
        and os.path.exists(Path.home() / place)
        and not any(path.is_relative_to(Path.home() / place) for path in private)
    )


def managers_variables() -> dict[str, str]:
    """The environment variables that give version managers their folders and versions."""
    return {name: value for name, value in os.environ.items() if _MANAGERS_VARIABLE.fullmatch(name)}
