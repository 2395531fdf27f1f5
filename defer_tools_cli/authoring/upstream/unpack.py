"""Writing an archive's or a repository's files into a scratch folder, and nowhere else."""

import errno
import os
import re
import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.marketplace.contents import MAX_BYTES, MAX_FILES, links_as_copies
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import write_new_file
from defer_tools_cli.system.concurrency import raise_if_cancelled
from defer_tools_cli.system.files import is_within
from defer_tools_cli.system.host import HOST, can_make_links
from defer_tools_cli.system.paths import contains_path, normalized, parents_of
from defer_tools_cli.system.tree import MAX_FOLDER_DEPTH

_BAD_NAME_ERRORS = (errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EILSEQ, errno.ENOENT)
_LONGEST_LINK = 4096


class PackedFile(NamedTuple):
    """A file or symlink of an archive or a commit. `chunks` gives its bytes."""

    name: str
    mode: int
    size: int
    chunks: Callable[[], Iterable[bytes]]


class Unpacked(NamedTuple):
    """What unpacking could not represent on disk, as paths within the folder."""

    # Submodules, and symlinks that lead outside.
    dropped: list[str]
    # Names that this disk refuses, or confuses with another. They matter only inside the wanted plugin.
    unwritten: list[str]
    # The executable files, since Windows keeps no executable bits.
    executable: list[str]


def unpack(members: list[PackedFile], folder: Path) -> Unpacked:
    """Write `members` into the new `folder`, refusing any that would land outside it."""
    _require_within_limits(members)
    folder.mkdir()
    files: dict[str, PackedFile] = {}
    links: dict[str, PackedFile] = {}
    for member in members:
        name = _safe_name(member.name)
        if name in files or name in links:
            raise DtmError(f"The source has {name!r} twice.")
        if ".git" not in name.lower().split("/"):
            (links if stat.S_ISLNK(member.mode) else files)[name] = member
    dropped: list[str] = []
    if not can_make_links():
        copies, dropped = _as_copies(links, files)
        files, links = files | copies, {}
    # Symlinks come last, so that no file is written through one.
    unwritten = [name for name, member in (files | links).items() if not _save(member, folder, name)]
    links = {name: link for name, link in links.items() if name not in unwritten}
    unwritten += _in_merged_folders([*files, *links], folder)
    dropped += [name for name in links if not is_within(os.path.realpath(folder / name), str(folder))]
    for name in set(dropped) & links.keys():
        (folder / name).unlink()
    return Unpacked(dropped, unwritten, [name for name, file in files.items() if file.mode & stat.S_IXUSR])


def _in_merged_folders(names: list[str], folder: Path) -> list[str]:
    """The `names` in folders that differ only in letter case, and that this disk has merged into one."""
    spellings: dict[str, list[str]] = {}
    for parent in {parent for name in names for parent in parents_of(name)}:
        spellings.setdefault(parent.lower(), []).append(parent)
    merged = {
        parent
        for alike in spellings.values()
        if len(alike) > 1 and os.path.exists(folder / alike[0].swapcase())
        for parent in alike
    }
    return [name for name in names if merged.intersection(parents_of(name))] if merged else []


def _require_within_limits(members: list[PackedFile]) -> None:
    size = sum(member.size for member in members)
    if len(members) > MAX_FILES or size > MAX_BYTES:
        raise DtmError(
            f"The source unpacks to {len(members):,} files of {size // 2**20:,} MiB, "
            f"over the limit of {MAX_FILES:,} files or {MAX_BYTES // 2**20} MiB."
        )


def _as_copies(
    links: dict[str, PackedFile], files: dict[str, PackedFile]
) -> tuple[dict[str, PackedFile], list[str]]:
    """Copies of the symlinks' target files under the symlinks' names, and the symlinks that lead to none."""
    known = links_as_copies(files, {name: _target_of(link, name) for name, link in links.items()})
    _require_within_limits(list(known.values()))
    copies = {path: file for path, file in known.items() if path not in files}
    return copies, [name for name in links if not any(contains_path(name, path) for path in copies)]


def _target_of(link: PackedFile, name: str) -> str:
    if link.size > _LONGEST_LINK:
        raise DtmError(f"The source has a symlink {name!r} whose target is too long to be a path.")
    return os.fsdecode(b"".join(link.chunks()))


def _safe_name(written: str) -> str:
    """A member's name, normalised. Raises if it leaves the folder or is nested too deep."""
    name = normalized(written)
    if not name or ".." in written.split("\\") or re.match(r"[A-Za-z]:|\\", name):
        raise DtmError(f"The source has a file {written!r}, which would land outside its folder.")
    if name.count("/") >= MAX_FOLDER_DEPTH:
        raise DtmError(
            f"The source has folders nested deeper than the limit of {MAX_FOLDER_DEPTH}: {name[:60]}..."
        )
    return name


def _save(member: PackedFile, folder: Path, name: str) -> bool:
    """Write one member, and return False if this disk cannot have a file of that name."""
    raise_if_cancelled()
    path, is_link = folder / name, stat.S_ISLNK(member.mode)
    if is_link and os.path.normcase(os.path.realpath(path.parent)) != os.path.normcase(path.parent):
        raise DtmError(f"The source has {name!r} behind a symlink, which could land outside its folder.")
    if not HOST.allows_name(name):
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_link:
            path.symlink_to(_target_of(member, name))
        else:
            write_new_file(path, member.chunks(), bool(member.mode & stat.S_IXUSR))
    except OSError as error:
        if error.errno in _BAD_NAME_ERRORS:
            return False
        raise
    except ValueError as error:
        raise DtmError(f"The source has {name!r} in a form that no file can have.") from error
    return True
