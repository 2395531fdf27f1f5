"""Which marketplace a command means."""

import os
from pathlib import Path

from defer_tools_cli.claude_code import records
from defer_tools_cli.components.plugin import CATALOG, MANIFEST, TOP_LEVEL_CATALOG
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system import userdirs
from defer_tools_cli.system.host import HOST
from defer_tools_cli.vcs import git

PERSONAL_NAME = "dtm-local"
MARKETPLACE_VARIABLE = "DTM_MARKETPLACE"
# Most CI services set the first; Azure Pipelines, Jenkins, TeamCity, pre-commit and git's hooks set the others.
_UNATTENDED = ("CI", "TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION", "PRE_COMMIT", "GIT_INDEX_FILE")


def personal_root() -> Path:
    return real(userdirs.data_folder() / PERSONAL_NAME)


def real(path: str | Path) -> Path:
    """`path` made absolute, with `~` expanded and symlinks resolved."""
    return HOST.real_path(os.path.expanduser(path))


def is_marketplace(folder: Path) -> bool:
    if folder.name == ".claude-plugin":
        return False
    return os.path.lexists(folder / CATALOG) or os.path.lexists(folder / TOP_LEVEL_CATALOG)


def has_manifest(folder: Path) -> bool:
    return os.path.lexists(folder / MANIFEST)


def folder_meant(given: str) -> Path:
    """The marketplace's or plugin's folder, given that folder or the manifest file in it."""
    path = Path(os.path.expanduser(given))
    if not os.path.lexists(path):
        raise DtmError(f"{given} does not exist.")
    if not path.is_dir():
        if path.name not in ("marketplace.json", "plugin.json"):
            raise DtmError(f"{given} is not a folder, a marketplace.json or a plugin.json.")
        path = path.parent
    folder = real(path)
    return folder.parent if folder.name == ".claude-plugin" else folder


def nearest_marketplace(start: Path) -> Path | None:
    return next(filter(is_marketplace, (start, *start.parents)), None)


def named_root(given: str | None) -> Path | None:
    """The marketplace that `--marketplace` names (`given`), else DTM_MARKETPLACE. None if neither is set."""
    given = given or os.environ.get(MARKETPLACE_VARIABLE)
    if not given:
        return None
    if not os.path.lexists(os.path.expanduser(given)) or not is_marketplace(folder_meant(given)):
        raise DtmError(f"There is no marketplace in {real(given)}", "`dtm init FOLDER` starts one.")
    return folder_meant(given)


def find_root(given: str | None) -> Path:
    """The named marketplace, else the nearest, else the personal one, which may not exist yet."""
    return named_root(given) or nearest_marketplace(real(".")) or personal_root()


def root_to_check(given: str | None, may_fall_back: bool) -> Path:
    """Like `find_root`, for a verdict or a publication.

    The personal marketplace would pass in place of the one that was meant. So it is the last resort only with
    `may_fall_back`, and never in CI or a git hook.
    """
    here = real(".")
    if root := named_root(given) or nearest_marketplace(here):
        return root
    if may_fall_back and not any(map(os.environ.get, _UNATTENDED)):
        return personal_root()
    raise no_marketplace_at(here)


def no_marketplace_at(here: Path) -> DtmError:
    """The error for a check in the wrong folder. It names a marketplace that git tracks further down."""
    tracked = (git.ask("ls-files", "-z", cwd=here) or "").split("\0")
    below = [path.removesuffix(f"/{CATALOG}") for path in tracked if path.endswith(f"/{CATALOG}")]
    if below:
        option = HOST.command_line(["-m", min(below, key=len)])
        next_step = f"Name the one that you mean, as with `{option}`, or set {MARKETPLACE_VARIABLE}."
    else:
        next_step = f"Name one with -m DIR or {MARKETPLACE_VARIABLE}, or run `dtm init`."
    return DtmError(f"There is no marketplace at or above {here}.", next_step)


def update_command(root: Path, *arguments: str) -> str:
    """A `dtm update` command line that finds the marketplace in `root` from the current folder."""
    place = [] if root == find_root(None) else ["-m", str(root)]
    return HOST.command_line(["dtm", "update", *arguments, *place])


def users_root(given: str | None) -> Path:
    """Like `find_root`, for the commands about the user's own context.

    A clone of dtm gives way to the personal marketplace, so that the clone can be deleted later, unless it is
    named or Claude Code already installs from it.
    """
    root = find_root(given)
    if named_root(given) or not (root / "defer_tools_cli" / "cli").is_dir():
        return root
    is_installed_from = records.registered_source(Marketplace(root).name) == root
    return root if is_installed_from else personal_root()
