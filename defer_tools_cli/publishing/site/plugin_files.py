"""The addresses of a plugin's files on the site. No file is sent as it is, but for plain pictures."""

import posixpath
import re
from base64 import b64encode
from functools import cache, cached_property, partial
from hashlib import sha256
from urllib.parse import quote, unquote

from defer_tools_cli.authoring.names import slug
from defer_tools_cli.formats.secrets import without_secrets
from defer_tools_cli.publishing.listing import Listing
from defer_tools_cli.publishing.site.markup import ID_PREFIX, MOST_CHARACTERS, render_markdown
from defer_tools_cli.publishing.snapshot import Snapshot
from defer_tools_cli.system.blobs import Content
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.paths import contains_path, join, normalized, parents_of, relative_path

# By what a file starts with, since its name proves nothing.
_PICTURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}
_LARGEST_PICTURE, _LARGEST_DRAWING = 10 * 2**20, 200_000
_WEB_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


class PluginFiles:
    """One plugin's files as a page shows them and links to them.

    `base` leads from that page to the site's top. `links_out` gathers the paths outside the plugin that were linked to.
    """

    def __init__(self, snapshot: Snapshot, listing: Listing, base: str, suffix: str) -> None:
        self._snapshot, self._listing, self._base, self._suffix = snapshot, listing, base, suffix
        self.links_out: set[str] = set()
        # The files in whose text a secret was hidden.
        self.with_secrets: set[str] = set()

    @cached_property
    def paths(self) -> set[str]:
        """The path of every file and folder in the plugin."""
        return {path for name in self._listing.files for path in ("", *parents_of(name), name)}

    @cached_property
    def children(self) -> dict[str, list[str]]:
        """The paths directly inside each folder."""
        children: dict[str, list[str]] = {}
        for path in sorted(self.paths - {""}):
            children.setdefault(posixpath.dirname(path), []).append(path)
        return children

    @cached_property
    def component_files(self) -> set[str]:
        return {listed.file for listed in self._listing.components}

    @property
    def readme(self) -> str | None:
        return next((name for name in self._listing.files if name.lower() == "readme.md"), None)

    def path_called(self, last_part: str) -> str | None:
        """The path in the plugin that the last part of a page's address stands for, if any."""
        names = (last_part, last_part.rpartition(".")[0])
        return next((path for path in self.paths if flat_name(path) in names), None)

    def content(self, path: str) -> Content | None:
        return self._listing.files.get(path)

    def text(self, path: str) -> str | None:
        """The start of a file's text, with secrets hidden. None if it is binary or not a file."""
        content = self.content(path)
        data = next(content.chunks(), b"") if content else b"\0"
        text = data.decode("utf-8-sig", "replace")
        if b"\0" in data:
            return None
        shown = without_secrets(path, text)
        if shown != text:
            self.with_secrets.add(path)
        return shown[:MOST_CHARACTERS]

    def picture_type(self, path: str) -> str | None:
        content = self.content(path)
        start = next(content.chunks(), b"") if content and content.size <= _LARGEST_PICTURE else b""
        return next((kind for mark, kind in _PICTURES.items() if start.startswith(mark)), None)

    def page_of(self, path: str) -> str | None:
        """The address of the page that shows `path`, or None if the plugin has no such path."""
        return self._address("files", path, self._suffix) if path in self.paths else None

    def picture_of(self, path: str) -> str | None:
        """The address for an <img> of `path`, or None if it is not a picture that can be shown."""
        content = self.content(path)
        if kind := self.picture_type(path):
            return self._address("pictures", path, f".{kind}")
        # Opened by itself an SVG can run scripts, but inside <img> it cannot.
        if content and path.lower().endswith(".svg") and content.size <= _LARGEST_DRAWING:
            return f"data:image/svg+xml;base64,{b64encode(b''.join(content.chunks())).decode()}"
        return None

    def rendered(self, path: str) -> str:
        """The Markdown file at `path` as HTML."""
        link, picture = cache(partial(self._link, path)), cache(partial(self._picture, path))
        return render_markdown(self.text(path) or "", link, picture)

    def _link(self, source: str, address: str) -> str | None:
        """Where a link to `address` in the file `source` leads on the site, or None to drop it."""
        if _WEB_LINK.match(address):
            return address
        name, _, anchor = address.partition("#")
        # As in #L20 and #L20-L25.
        line = re.fullmatch(r"(L[0-9]+)(?:C[0-9]+)?(?:-L?[0-9C]+)?", anchor) if name else None
        anchor = anchor and (f"#{line[1]}" if line else f"#{ID_PREFIX}{anchor.lower()}")
        if not name:
            return anchor or "#"
        in_root = self._from_root(source, name)
        if in_root is None:
            return None
        folder = self._listing.folder or ""
        if contains_path(folder, in_root) and (page := self.page_of(relative_path(folder, in_root))):
            return page + anchor
        self.links_out.add(in_root)
        page = self.page_outside(in_root)
        return page and page + anchor

    def page_outside(self, in_root: str) -> str | None:
        """The address of the page that stands for a path of the marketplace: another plugin's, or the catalog."""
        if self._listing.remote:
            return None
        for listing in self._snapshot.listings:
            if listing.folder and in_root in (listing.folder, f"{listing.folder}/README.md"):
                return f"{self._base}{plugin_path(listing.name)}{self._suffix}"
        return self._base if in_root in ("", "README.md") else None

    def _picture(self, source: str, address: str) -> str | None:
        """The site's address for the picture at `address` in the file `source`, or None to drop it."""
        in_root, folder = self._from_root(source, address), self._listing.folder or ""
        return (
            self.picture_of(relative_path(folder, in_root))
            if in_root and contains_path(folder, in_root)
            else None
        )

    def _from_root(self, source: str, address: str) -> str | None:
        """The path in the marketplace that a relative address means."""
        if re.match(r"[\w+.-]+:|//", address):
            return None
        here = posixpath.dirname(join(self._listing.folder or "", source))
        return normalized(
            posixpath.normpath(posixpath.join(here, unquote(address.partition("?")[0]))).lstrip("/")
        )

    def _address(self, group: str, path: str, suffix: str) -> str:
        """The relative address of a file's page or picture."""
        return f"{self._base}{plugin_path(self._listing.name)}/{group}/{flat_name(path)}{suffix}"


def plugin_path(name: str) -> str:
    """The path of a plugin's page, from the site's top."""
    return f"plugins/{quote(name, safe='', errors='replace')}"


def flat_name(path: str) -> str:
    """A unique file name for `path` that any host can store, whatever characters the path has."""
    return f"{slug(posixpath.basename(path))[:40] or 'folder'}-{sha256(encode(path)).hexdigest()[:10]}"
