"""A snapshot as files for a static host: the catalog, an archive for each plugin, and the site."""

import re
import stat
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from defer_tools_cli.authoring.names import slug
from defer_tools_cli.components.plugin import TOP_LEVEL_CATALOG
from defer_tools_cli.editing import locking
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.addresses import is_archive_url
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import require_within_limit, without_links
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.publishing.builder import SnapshotBuilder
from defer_tools_cli.publishing.export_folder import ExportFolder, Written
from defer_tools_cli.publishing.export_pages import site_files
from defer_tools_cli.publishing.remote_plugins import RemotePlugins
from defer_tools_cli.publishing.site.pages import Site
from defer_tools_cli.publishing.snapshot import Snapshot, without_catalog
from defer_tools_cli.publishing.store import FileStore
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Blob, DiskFile, Files, digest_of
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.system.paths import contains_path, relative_path

_MOST_CATALOG_BYTES = 5 * 2**20
_ZIP_DATE = (1980, 1, 1, 0, 0, 0)
_UNIX = 3


def require_export_url(url: str) -> str:
    """The base address that `url` gives. Raises DtmError unless Claude Code would fetch archives there."""
    base = url.removesuffix(f"/{TOP_LEVEL_CATALOG}").rstrip("/")
    if not is_archive_url(base):
        raise DtmError(
            f"Claude Code would fetch no archive from {url}.",
            "Give an https address on a host that is not loopback, link-local or for metadata.",
        )
    if not re.fullmatch(r"(?i:https)://[\w.:\[\]-]+(?:/[\w.~%+-]+)*", base, re.ASCII):
        raise DtmError("--url must be the address of a folder, with no credentials, query or spaces.")
    return base


def export(
    root: Path,
    published: Path,
    folder: Path,
    *,
    url: str,
    force: bool,
    dry_run: bool,
    remotes: RemotePlugins | None,
    tell: Callable[[str], None],
) -> Written:
    """Write the marketplace at `root` to `folder`, as static files to be hosted at `url`.

    `published` is the folder to read: `root`, or a checkout of one of its revisions.
    """
    store = FileStore()
    with locking.exclusive(published, lambda: tell(f"Waiting for another dtm, which has locked {published}")):
        snapshot = SnapshotBuilder(published, force, store.keep, remotes).build()
    _require_utf8_names(snapshot)
    _refuse_own_files(root, folder, snapshot)
    with scratch_folder("export") as scratch:
        files, catalog = _archived(snapshot, url, scratch)
        text = encode(jsonedit.dump(catalog))
        if len(text) > _MOST_CATALOG_BYTES:
            raise DtmError(
                f"The catalog would have {len(text):,} bytes, and Claude Code takes at most 5 MiB from an address.",
                "Shorten its entries, split it, or publish it through git.",
            )
        site = Site(snapshot, f"{url}/{TOP_LEVEL_CATALOG}", suffix=".html")
        destination = ExportFolder(folder)
        pages, seals = site_files(site, destination, store.keep)
        files |= pages
        # Without it, GitHub Pages would take the files for Jekyll's.
        files[".nojekyll"] = Blob(b"")
        if snapshot.root_plugins:
            names = ", ".join(snapshot.root_plugins)
            tell(f"The source of {names} is ./, so all but the root's private files are published.")
        if snapshot.left_behind:
            tell(snapshot.left_behind_notice)
        return destination.write(files, Blob(text), seals, dry_run)


def _archived(snapshot: Snapshot, url: str, scratch: Path) -> tuple[Files, dict[str, Any]]:
    """Zip each plugin in `scratch`. Returns the archives, and the catalog that points at them."""
    files: Files = {}
    sources: dict[int, dict[str, str]] = {}
    for number, (folder, published) in enumerate(snapshot.folders.items()):
        if folder is not None:
            archive = scratch / f"{number}.zip"
            _write_archive(published.files, archive)
            digest = digest_of(DiskFile(archive))
            path = f"archives/{slug(published.listings[0].name)[:60]}-{digest[:20]}.zip"
            files[path] = DiskFile(archive)
            for entry in published.entries:
                sources[id(entry)] = {"source": "archive", "url": f"{url}/{path}", "sha256": digest}
    entries = [
        entry | {"source": sources[id(entry)]} if id(entry) in sources else entry
        for entry in snapshot.catalog["plugins"]
    ]
    return files, snapshot.catalog | {"plugins": entries}


def _write_archive(files: Files, path: Path) -> None:
    """Write a plugin as a zip file, whose bytes depend on its files alone."""
    files = without_links(without_catalog(files))
    require_within_limit(files)
    with zipfile.ZipFile(path, "x") as archive:
        for name, content in sorted(files.items()):
            # Claude Code unwraps a lone top folder, which must not be the plugin's own skills/.
            member = zipfile.ZipInfo(f"plugin/{name}", _ZIP_DATE)
            member.create_system, member.compress_type = _UNIX, zipfile.ZIP_DEFLATED
            member.external_attr = (stat.S_IFREG | (0o755 if content.executable else 0o644)) << 16
            with archive.open(member, "w") as stream:
                stream.writelines(content.chunks())


def _require_utf8_names(snapshot: Snapshot) -> None:
    for path in snapshot.repository_files():
        if re.search("[\ud800-\udfff]", path):
            raise DtmError(
                f"The name of {path} is not UTF-8, so it cannot go in an archive.",
                "Rename it, or have git ignore it.",
            )


def _refuse_own_files(root: Path, folder: Path, snapshot: Snapshot) -> None:
    """Raise DtmError if the export's `folder` lies among the files that are published."""
    if not folder.is_relative_to(root):
        return
    marketplace, inside = Marketplace(root), relative_path(root.as_posix(), folder.as_posix())
    # With --ref, the working folder may have plugins that the snapshot lacks.
    folders = [*snapshot.folders, *marketplace.by_folder]
    is_published = any(published is not None and contains_path(published, inside) for published in folders)
    if not inside or (is_published and not IgnoreRules.of(marketplace.tree).excludes(inside, True)):
        raise DtmError(
            f"{folder} is itself published, so each export would include the previous one.",
            "Export elsewhere, or have git ignore it.",
        )
