"""The site as files of an export. The pages of a plugin that has not changed are reused."""

import json
import sys
from collections.abc import Callable
from hashlib import sha256
from importlib import metadata
from pathlib import Path

import defer_tools_cli
from defer_tools_cli.publishing.export_folder import ExportFolder, Seal
from defer_tools_cli.publishing.site.pages import Site
from defer_tools_cli.publishing.site.plugin_files import PluginFiles
from defer_tools_cli.system.blobs import Blob, Content, DiskFile, Files, content_hash, digest_of

_LIBRARIES = (
    "jinja2",
    "markupsafe",
    "markdown-it-py",
    "mdit-py-plugins",
    "mdurl",
    "nh3",
    "pygments",
    "pyyaml",
)


def site_files(
    site: Site, folder: ExportFolder, keep: Callable[[Content], Content]
) -> tuple[Files, dict[str, Seal]]:
    """Every file of the site, and each plugin's seal. Pages in `folder` are taken over while their seal holds."""
    earlier, renderer = folder.earlier_pages(), _renderer()
    exported: Files = {path: keep(Blob(page.body)) for path, page in site.shared_pages()}
    seals = {}
    for name, listing in site.snapshot.by_name.items():
        if "/" in name:
            continue
        # It is always made anew, and so stands for all else that the pages show, such as the address and dependencies.
        outline, files = Blob(site.page_without_readme(listing).body), site.files_of(listing)
        sources = content_hash(listing.files | {"/outline": outline})
        inputs = [renderer, sources, listing.folder, sorted(files.component_files)]
        seal, pages = earlier.get(name, (Seal("", []), {}))
        if seal != _seal(inputs, pages, files, seal.links_out):
            links_out: set[str] = set()
            pages = {path: keep(Blob(page.body)) for path, page in site.pages_of(listing, links_out)}
            seal = _seal(inputs, pages, files, sorted(links_out))
        exported |= pages
        seals[name] = seal
    return exported, seals


def _seal(inputs: object, pages: Files, files: PluginFiles, links_out: list[str]) -> Seal:
    """It covers the pages themselves, so a damaged file or an interrupted export breaks it too."""
    targets = [files.page_outside(path) for path in links_out]
    digests = {path: digest_of(page) for path, page in pages.items()}
    return Seal(
        sha256(json.dumps([inputs, targets, digests], sort_keys=True).encode()).hexdigest(), links_out
    )


def _renderer() -> object:
    """What makes the pages. dtm's own code counts, since an install from git changes under one version."""
    package = Path(defer_tools_cli.__file__).parent
    code: Files = {
        path.relative_to(package).as_posix(): DiskFile(path, executable=False)
        for path in (*package.rglob("*.py"), *package.rglob("*.html"))
    }
    libraries = [metadata.version(name) for name in _LIBRARIES]
    return [defer_tools_cli.__version__, content_hash(code), sys.version_info[:2], libraries]
