"""Files that are private by their names."""

import re
from collections.abc import Callable

from defer_tools_cli.components.registry import KINDS
from defer_tools_cli.formats.secrets import is_credentials_file
from defer_tools_cli.marketplace.config import CONFIG
from defer_tools_cli.system.blobs import Content
from defer_tools_cli.system.paths import parents_of

LOCAL, SIGN_IN = "local by its name", "a sign-in by its name"

_NEVER_SHARED = re.compile(
    r"(?:^|/)(?:\.git|git~1|\.dtm|\.env(?:\.[^/]*)?|\.claude-plugin/types|__pycache__|\.DS_Store)(?:/|$)",
    re.IGNORECASE,
)
_LOCAL_NAME = re.compile(
    r".*\.local(?:\..*)?|agent-memory-local|.*\.log(?:\.[0-9]+)?|logs|\..*_history|history\.jsonl",
    re.IGNORECASE,
)
_SIGN_IN_NAME = re.compile(
    r"\.?(?:(?:.*[-_.])?(?:token|credentials?|secrets?|cookies|oauth)|auth|client_secret.*|service[-_]?account.*"
    r"|storage[-_]?state)(?:\.(?:json|pickle|txt|ya?ml|toml|ini))?"
    r"|\.(?:npmrc|pypirc|ssh|aws|envrc|env[-_].*)|id_(?:rsa|dsa|ecdsa|ed25519)|.*\.(?:env|p12|pfx|key|keystore|kdbx)",
    re.IGNORECASE,
)
# What editors and people add to the name of a copy.
_BACKUP_MARKS = re.compile(
    r"(?<=.)(?:~|\.(?:bak|backup|old|orig|save|sw[op])| copy| \([0-9]\))+$", re.IGNORECASE
)
# What Claude Code itself keeps in its folder.
_CLAUDE_CODES_OWN = re.compile(
    r"(?:.*/)?\.claude/(?:settings[\w.]*\.json|\.claude\.json.*|history\.jsonl|defer-tools[\w.]*\.json"
    r"|projects|todos|plugins|sessions|session-env|shell-snapshots|file-history|debug|backups|worktrees|plans)"
)
# Such a file may just as well hold a design's colours, so its text decides.
_AMBIGUOUS_NAME = re.compile(r"(?:tokens|sessions?)\.json$")
_SIGN_IN_TEXT = re.compile(rb'token"|cookie|secret|session_?id', re.IGNORECASE)
# In these, a folder called logs may be a whole skill, or a group of commands.
_NAMED_BY_AUTHORS = {kind.default_place for kind in KINDS if kind.loads_without_plugin}


def is_never_shared(path: str) -> bool:
    """Whether `path` is withheld whatever git says."""
    return path == CONFIG or _NEVER_SHARED.search(path) is not None


def why_private(path: str, read: Callable[[], Content]) -> tuple[str, str] | None:
    """If the name of the file `path`, or of a folder above it, marks it as private: that path, and why."""
    for place in (*parents_of(path), path):
        above, _, name = place.rpartition("/")
        name, is_folder = _BACKUP_MARKS.sub("", name), place != path
        if is_folder and above.removeprefix(".claude/") in _NAMED_BY_AUTHORS and not name.startswith("."):
            continue
        if _CLAUDE_CODES_OWN.fullmatch(place) or _LOCAL_NAME.fullmatch(name):
            return place, LOCAL
        is_sign_in = is_never_shared(name) or is_credentials_file(name) or _SIGN_IN_NAME.fullmatch(name)
        # A folder called auth is usually code.
        if is_sign_in and (not is_folder or name.startswith(".")):
            return place, SIGN_IN
    if _AMBIGUOUS_NAME.search(path) and _SIGN_IN_TEXT.search(read().head(2**16)):
        return path, SIGN_IN
    return None
