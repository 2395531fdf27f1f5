"""Where plugins come from."""

from collections.abc import Mapping
from typing import NamedTuple

SOURCE_KINDS = ("bundled", "folder", "zip", "git")


class Source(NamedTuple):
    """Where to get a plugin: the folder `path` in it, or the entry `plugin` if it is a marketplace.

    As a user types it, `location` may hold credentials.
    """

    kind: str
    location: str = ""
    ref: str = ""
    path: str = ""
    plugin: str = ""

    @property
    def is_on_this_machine(self) -> bool:
        return self.kind in ("folder", "zip") and "://" not in self.location


class PinnedSource(NamedTuple):
    """One folder of a source, at a commit or at a zip's digest."""

    source: Source
    revision: str

    def __str__(self) -> str:
        source = self.source
        if source.kind == "bundled":
            return "bundled with dtm"
        details = {"ref": source.ref, "path": source.path, "plugin": source.plugin, "at": self.revision[:12]}
        return ", ".join([source.location, *(f"{key} {value}" for key, value in details.items() if value)])


class Origin(NamedTuple):
    """What dtm.toml records of where a copied plugin came from. `hash` is of the copy as dtm made it."""

    source: Source
    commit: str = ""
    hash: str = ""

    @classmethod
    def from_table(cls, table: Mapping[str, str]) -> "Origin":
        source = Source(*(table.get(key, "") for key in Source._fields))
        return cls(source, table.get("commit", ""), table.get("hash", ""))

    def as_table(self) -> dict[str, str]:
        return self.source._asdict() | {"commit": self.commit, "hash": self.hash}

    @property
    def pinned(self) -> PinnedSource:
        return PinnedSource(self.source, self.commit)

    def __str__(self) -> str:
        return str(self.pinned)


BUNDLED = Source("bundled")
