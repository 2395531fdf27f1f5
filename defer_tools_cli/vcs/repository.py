"""Finding a repository without starting git, which most commands can then do without."""

import os
from pathlib import Path


def repository_of(folder: Path) -> Path | None:
    """The top of the working folder that `folder` is in."""
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)
