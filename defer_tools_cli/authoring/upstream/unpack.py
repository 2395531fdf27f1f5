"""Writing an archive's or a repository's files into a scratch folder, and nowhere else."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from defer_tools_cli.marketplace.contents import MAX_FILES
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob
from defer_tools_cli.system.files import is_within
from defer_tools_cli.system.paths import normalized

MAX_UNPACKED_BYTES = 500 * 2**20


def is_within_limits(sizes: list[int]) -> bool:
    return len(sizes) <= MAX_FILES and sum(sizes) <= MAX_UNPACKED_BYTES


def require_within_limits(sizes: list[int]) -> None:
    if not is_within_limits(sizes):
        raise DtmError(
            f"The source unpacks to {len(sizes):,} files of {sum(sizes) // 2**20:,} MiB, over the limit of "
            f"{MAX_FILES:,} files or {MAX_UNPACKED_BYTES // 2**20} MiB."
        )


def unpack(files: Iterable[tuple[str, Blob]], folder: Path) -> list[str]:
    """Returns the links that were dropped because they lead outside."""
    folder.mkdir()
    links: dict[str, Blob] = {}
    for written, blob in files:
        name = normalized(written)
        if not name or ".." in written.split("\\") or re.match(r"[A-Za-z]:|\\", name):
            raise DtmError(f"The source has a file {written!r}, which would land outside its folder.")
        if blob.is_link:
            links[name] = blob
        elif ".git" not in name.lower().split("/"):
            _save(blob, folder, name)
    # Links come last, so that no file is written through one.
    for name, blob in links.items():
        _save(blob, folder, name)
    dropped = [name for name in links if not is_within(os.path.realpath(folder / name), str(folder))]
    for name in dropped:
        (folder / name).unlink()
    return dropped


def _save(blob: Blob, folder: Path, name: str) -> None:
    path = folder / name
    if blob.is_link and os.path.realpath(path.parent) != str(path.parent):
        raise DtmError(f"The source has {name!r} behind a link, which could land outside its folder.")
    try:
        blob.save(path)
    except (FileExistsError, NotADirectoryError, ValueError) as error:
        raise DtmError(f"The source has {name!r} twice, or in a form that no file can have.") from error
