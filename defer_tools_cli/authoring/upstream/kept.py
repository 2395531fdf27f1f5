"""Remote plugins' files in dtm's cache folder, each kept by its commit or its archive's digest."""

import json
import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.authoring.upstream.downloads import Downloads
from defer_tools_cli.authoring.upstream.fetch import download_whole
from defer_tools_cli.marketplace.contents import Contents, list_contents
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.marketplace.origin import Source
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import content_hash, save_files
from defer_tools_cli.system.folders import remove_tree
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.system.userdirs import cache_folder

_FORMAT = 1
_RECORD = "fetch.json"


class KeptPlugin(NamedTuple):
    """A plugin's files, which are at the root of their tree, and the commit or digest that they are from."""

    contents: Contents
    revision: str


def kept_or_fetched(downloads: Downloads, source: Source, pin: str) -> KeptPlugin:
    """The plugin at `pin`, or else at its newest. Anonymous `downloads` get none that was kept by others."""
    if source.kind == "git":
        revision = pin or downloads.newest_commit(source)
    else:
        revision = pin or downloads.get(source).revision
    name = sha256(json.dumps([source.location, source.path, revision]).encode()).hexdigest()[:32]
    public, private = (cache_folder() / "fetched" / group / name for group in ("public", "with-credentials"))
    own = public if downloads.is_anonymous else private
    contents = _open(public) or _open(own)
    if not contents:
        download = download_whole(downloads, source, revision if source.kind == "git" else pin)
        _keep(_contents_of(download.root, source.path), own)
        contents = _contents_of(own / "files")
    return KeptPlugin(contents, revision)


def _contents_of(root: Path, path: str = "") -> Contents:
    tree, folder = Tree(str(root.resolve())), normalized(path)
    # An install gets every file of the commit, whatever its .gitignore says.
    IgnoreRules.of(tree).asks_git = False
    if folder is None or tree.kind(folder) != "folder":
        raise DtmError(f"Its source has no folder {path}.")
    return list_contents(tree, folder)


def _record_of(contents: Contents) -> dict[str, object]:
    return {"format": _FORMAT, "hash": content_hash(contents.read())}


def _open(folder: Path) -> Contents | None:
    """What is kept in `folder`. None if that is missing, damaged or in another format."""
    with suppress(OSError, ValueError, DtmError):
        record, contents = json.loads((folder / _RECORD).read_bytes()), _contents_of(folder / "files")
        if record == _record_of(contents):
            return contents
    return None


def _keep(contents: Contents, folder: Path) -> None:
    """Make `folder` appear whole or not at all. Only this user can read it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix="draft-", dir=folder.parent))
    try:
        save_files(contents.read(), draft / "files")
        (draft / _RECORD).write_text(json.dumps(_record_of(_contents_of(draft / "files"))), "utf-8")
        # Another thread or another dtm may keep the same plugin, and be reading it already.
        if folder.exists() and not _open(folder):
            remove_tree(folder)
        draft.rename(folder)
    except OSError:
        if not _open(folder):
            raise
    finally:
        remove_tree(draft)
