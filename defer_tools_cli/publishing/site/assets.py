"""The site's static files. Each is named by its content, so that no cache pairs a new page with an old file."""

import json
from functools import cache
from hashlib import sha256
from importlib import resources
from typing import NamedTuple

from defer_tools_cli.marketplace.search import FILLER
from defer_tools_cli.publishing.snapshot import Snapshot

_BUNDLED = ("style.css", "catalog.js", "search.js")
_TYPES = {"css": "text/css", "js": "text/javascript"}


class Asset(NamedTuple):
    """A static file. `path` is from the site's top."""

    path: str
    body: bytes
    type: str


@cache
def bundled_assets() -> dict[str, Asset]:
    """The files that are the same for every marketplace, by their plain names."""
    folder = resources.files(__package__) / "web"
    return {name: _asset(name, (folder / name).read_bytes()) for name in _BUNDLED}


def index_asset(snapshot: Snapshot) -> Asset:
    """What the catalog page searches. It is a script, since a page opened from a folder may fetch nothing."""
    index = snapshot.search_index
    # Pairs, since a JavaScript object has keys of its own and reorders those that are numbers.
    content = {
        "fields": index.fields,
        "stems": list(index.stems.items()),
        "postings": list(index.postings.items()),
        "filler": FILLER.split(),
    }
    return _asset(
        "plugins.js", f"const SEARCH_INDEX = {json.dumps(content, separators=(',', ':'))}\n".encode()
    )


def assets_of(snapshot: Snapshot) -> dict[str, Asset]:
    """Every static file of the site, by its path."""
    return {asset.path: asset for asset in (*bundled_assets().values(), index_asset(snapshot))}


def asset_at(snapshot: Snapshot, path: str) -> Asset | None:
    """The static file at `path`. A page that searches nothing does not wait for the index."""
    candidates = [index_asset(snapshot)] if path.startswith("static/plugins.") else bundled_assets().values()
    return next((asset for asset in candidates if asset.path == path), None)


def _asset(name: str, body: bytes) -> Asset:
    stem, extension = name.split(".")
    path = f"static/{stem}.{sha256(body).hexdigest()[:12]}.{extension}"
    return Asset(path, body, f"{_TYPES[extension]}; charset=utf-8")
