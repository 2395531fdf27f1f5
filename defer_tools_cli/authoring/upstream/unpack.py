"""Writing an archive's or a repository's files into a scratch folder, and nowhere else."""

import os
import re
import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.marketplace.contents import MAX_BYTES, MAX_FILES
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import write_new_file
from defer_tools_cli.system.concurrency import raise_if_cancelled
from defer_tools_cli.system.files import is_within
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.system.tree import MAX_FOLDER_DEPTH

_LONGEST_LINK = 4096


class Member(NamedTuple):
    """A file or link of an archive or a commit. `chunks` gives its bytes."""

    name: str
    mode: int
    size: int
    chunks: Callable[[], Iterable[bytes]]


def unpack(members: list[Member], folder: Path) -> list[str]:
    """Returns the links that were dropped because they lead outside."""
    size = sum(member.size for member in members)
    if len(members) > MAX_FILES or size > MAX_BYTES:
        raise DtmError(
            f"The source unpacks to {len(members):,} files of {size // 2**20:,} MiB, "
            f"over the limit of {MAX_FILES:,} files or {MAX_BYTES // 2**20} MiB."
        )
    folder.mkdir()
    links: dict[str, Member] = {}
    for member in members:
        raise_if_cancelled()
        name = _safe_name(member.name)
        if stat.S_ISLNK(member.mode):
            links[name] = member
        elif ".git" not in name.lower().split("/"):
            _save(member, folder, name)
    # Links come last, so that no file is written through one.
    for name, member in links.items():
        _save(member, folder, name)
    dropped = [name for name in links if not is_within(os.path.realpath(folder / name), str(folder))]
    for name in dropped:
        (folder / name).unlink()
    return dropped


def _safe_name(written: str) -> str:
    name = normalized(written)
    if not name or ".." in written.split("\\") or re.match(r"[A-Za-z]:|\\", name):
        raise DtmError(f"The source has a file {written!r}, which would land outside its folder.")
    if name.count("/") >= MAX_FOLDER_DEPTH:
        raise DtmError(
            f"The source has folders nested deeper than the limit of {MAX_FOLDER_DEPTH}: {name[:60]}..."
        )
    return name


def _save(member: Member, folder: Path, name: str) -> None:
    path, is_link = folder / name, stat.S_ISLNK(member.mode)
    if is_link and os.path.realpath(path.parent) != str(path.parent):
        raise DtmError(f"The source has {name!r} behind a link, which could land outside its folder.")
    if is_link and member.size > _LONGEST_LINK:
        raise DtmError(f"The source has a link {name!r} whose target is no path.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_link:
            path.symlink_to(os.fsdecode(b"".join(member.chunks())))
        else:
            write_new_file(path, member.chunks(), bool(member.mode & stat.S_IXUSR))
    except (FileExistsError, NotADirectoryError, ValueError) as error:
        raise DtmError(f"The source has {name!r} twice, or in a form that no file can have.") from error
