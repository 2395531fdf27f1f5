"""The folder of an export, which a web server may be reading, and which may hold other people's files."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from defer_tools_cli.components.plugin import TOP_LEVEL_CATALOG
from defer_tools_cli.editing import locking
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Blob, Content, DiskFile, Files, content_at, digest_of
from defer_tools_cli.system.files import encode, is_within
from defer_tools_cli.system.paths import normalized, parents_of
from defer_tools_cli.system.tree import Tree

RECORD = ".dtm-export.json"
_FORMAT = 1
_PARTIAL_FILE = f"{RECORD}.part"
# In the record, this ends the digests of a file that an export is about to write.
_UNDER_WAY = "under-way"
_ARCHIVE = re.compile(r"archives/[\w-]+\.zip")


class Written(NamedTuple):
    written: list[str]
    removed: list[str]
    unchanged: int


class Seal(NamedTuple):
    """A digest of a plugin's pages and of all that they were made from, and what they link to outside it."""

    digest: str
    links_out: list[str]


class ExportFolder:
    def __init__(self, folder: Path) -> None:
        if os.path.lexists(folder) and not folder.is_dir():
            raise DtmError(f"{folder} is not a folder.")
        self._folder = folder

    def earlier_pages(self) -> dict[str, tuple[Seal, Files]]:
        """For each plugin, the last export's seal, and what is now in the place of its pages."""
        earlier: dict[str, tuple[Seal, Files]] = {
            name: (Seal(seal.text("digest"), seal["links_out"].strings()), {})
            for name, seal in JsonDocument(Tree(str(self._folder)), RECORD).root["plugins"].fields()
        }
        for path in self._read_record():
            top, _, rest = path.partition("/")
            name = rest.partition("/")[0] if "/" in rest else rest.removesuffix(".html")
            if top == "plugins" and name in earlier and (page := content_at(self._folder / path)):
                earlier[name][1][path] = page
        return earlier

    def write(self, files: Files, catalog: Content, seals: dict[str, Seal], dry_run: bool) -> Written:
        """Write the files that changed, and remove those of earlier exports that are no longer needed.

        The catalog is written last, so that all that it names is there by then.
        """
        if dry_run:
            return self._write(files, catalog, seals, dry_run)
        self._folder.mkdir(parents=True, exist_ok=True)
        with locking.exclusive(self._folder):
            return self._write(files, catalog, seals, dry_run)

    def _write(self, files: Files, catalog: Content, seals: dict[str, Seal], dry_run: bool) -> Written:
        recorded, files = self._read_record(), files | {TOP_LEVEL_CATALOG: catalog}
        changed = [path for path, content in files.items() if not self._has(path, content)]
        for path in changed:
            if not self._is_inside(path) or (path not in recorded and os.path.lexists(self._folder / path)):
                raise DtmError(
                    f"{self._folder / path} is in the way, and dtm did not write it. Nothing was changed.",
                    "Move it, or export elsewhere.",
                )
        kept = self._previous_archives(recorded, has_new_catalog=TOP_LEVEL_CATALOG in changed)
        unwanted = [path for path in recorded if path not in files and path not in kept]
        stale = [path for path in unwanted if self._is_as_written(path, recorded[path])]
        own = {
            path: digest_of(content) for path, content in files.items() if path in recorded or path in changed
        }
        if not dry_run:
            (self._folder / _PARTIAL_FILE).unlink(missing_ok=True)
            # If this export is interrupted, the next must know each file by its old content and by its new.
            both = {path: f"{recorded.get(path, '')} {own[path]} {_UNDER_WAY}".strip() for path in changed}
            self._put_record(recorded | both, seals)
            for path in stale:
                (self._folder / path).unlink()
            emptied = {parent for path in filter(self._is_inside, unwanted) for parent in parents_of(path)}
            for parent in sorted(emptied, reverse=True):
                with suppress(OSError):
                    (self._folder / parent).rmdir()
            for path in changed:
                self._put(path, files[path])
            self._put_record(kept | own, seals)
        return Written(changed, stale, len(files) - len(changed))

    def _previous_archives(self, recorded: dict[str, str], has_new_catalog: bool) -> dict[str, str]:
        """The digests of the archives that the previous catalog names, since clients may still hold that."""
        catalog = self._folder / TOP_LEVEL_CATALOG
        if has_new_catalog:
            named = _ARCHIVE.findall(catalog.read_text("utf-8", "replace")) if catalog.exists() else []
        else:
            archives = filter(_ARCHIVE.fullmatch, recorded)
            named = [path for path in archives if _UNDER_WAY not in recorded[path]]
        return {path: recorded[path].partition(" ")[0] for path in named if path in recorded}

    def _put_record(self, digests: dict[str, str], seals: dict[str, Seal]) -> None:
        plugins = {name: seal._asdict() for name, seal in seals.items()}
        fields = {"format": _FORMAT, "files": dict(sorted(digests.items())), "plugins": plugins}
        record = Blob(encode(jsonedit.dump(fields)))
        if not self._has(RECORD, record):
            self._put(RECORD, record)

    def _read_record(self) -> dict[str, str]:
        """The digest of each file that earlier exports wrote, by path."""
        record = JsonDocument(Tree(str(self._folder)), RECORD)
        if os.path.lexists(self._folder / RECORD) and record.root.get("format") != _FORMAT:
            raise DtmError(
                f"{self._folder / RECORD} is damaged, or from a later dtm.", "Export to an empty folder."
            )
        fields = record.root["files"].fields()
        return {path: str(digest.value) for path, digest in fields if normalized(path) == path}

    def _has(self, path: str, content: Content) -> bool:
        """Whether the file at `path` already has this content."""
        if isinstance(content, DiskFile) and content.path == self._folder / path:
            # A page of the last export. If it has changed since it was checked, saving it stops this export.
            return content.is_still_at(self._folder / path)
        present = content_at(self._folder / path)
        return present is not None and content.has_bytes_of(present)

    def _is_inside(self, path: str) -> bool:
        """Whether `path` stays inside the folder once its parents' symlinks are resolved."""
        if normalized(path) != path:
            return False
        return is_within(os.path.realpath((self._folder / path).parent), str(self._folder))

    def _is_as_written(self, path: str, digests: str) -> bool:
        """Whether the file at `path` still has one of the digests that were recorded for it."""
        present = content_at(self._folder / path) if self._is_inside(path) else None
        return present is not None and digest_of(present) in digests.split()

    def _put(self, path: str, content: Content) -> None:
        """Write a file atomically, so that no reader gets half of it."""
        partial_file = self._folder / _PARTIAL_FILE
        content.save(partial_file)
        (self._folder / path).parent.mkdir(parents=True, exist_ok=True)
        os.replace(partial_file, self._folder / path)
