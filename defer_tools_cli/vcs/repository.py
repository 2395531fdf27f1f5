"""Finding a repository without starting git, which most commands can then do without."""

import os
from pathlib import Path


def repository_of(folder: Path) -> Path | None:
    """The top folder of the git working tree that `folder` is in, if it is in one."""
    return next(
        (candidate for candidate in (folder, *folder.parents) if os.path.exists(candidate / ".git")), None
    )
