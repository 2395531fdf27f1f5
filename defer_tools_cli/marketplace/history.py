"""Which plugins changed while their version stayed the same, so that users never get the change."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from defer_tools_cli import git, jsontext
from defer_tools_cli.errors import DtmError
from defer_tools_cli.files import UnreadableError, decode
from defer_tools_cli.marketplace.catalog import CATALOG, MANIFEST, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.marketplace.components import ships_with
from defer_tools_cli.marketplace.ignore import is_private
from defer_tools_cli.marketplace.tree import Tree

_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--relative", "--no-ext-diff")
_UNSHALLOW = "Run `git fetch --unshallow`; in GitHub Actions, set fetch-depth: 0."
_ABSENT = "000000"


class NoHistoryError(DtmError):
    pass


@dataclass(frozen=True)
class _Edit:
    """A file's mode and content before and after, with the revision that held the former."""

    base: str
    path: str
    before: str
    after: str


def drifted(tree: Tree, plugins: list[Plugin]) -> dict[str, list[str]]:
    """The files of each plugin that differ from when its version was last set."""
    owners = _owners(tree, plugins)
    if not owners:
        return {}
    if require_history(tree):
        raise NoHistoryError("This is a shallow clone, which lacks the history of versions.", _UNSHALLOW)
    log = git.run(
        *("log", "--first-parent", "-m", "--no-show-signature", "--format=%H", *_RAW, "--", *_scope(owners)),
        cwd=tree.root,
    )
    return _unreleased(tree, owners, [*_working_edits(tree, owners, "HEAD"), *_edits(log, "")])


def changed_since(tree: Tree, plugins: list[Plugin], ref: str) -> dict[str, list[str]]:
    """The same, counting only what this branch did since it left `ref`."""
    is_shallow = require_history(tree)
    commit = git.ask("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", cwd=tree.root)
    base = commit and git.ask("merge-base", commit, "HEAD", cwd=tree.root)
    if not base and is_shallow:
        raise NoHistoryError(f"This is a shallow clone, whose history does not reach {ref}.", _UNSHALLOW)
    if not base:
        raise NoHistoryError(f"git knows no commit {ref} that shares history with HEAD.", "Fetch it first.")
    owners = _owners(tree, plugins)
    return _unreleased(tree, owners, _working_edits(tree, owners, base)) if owners else {}


def require_history(tree: Tree) -> bool:
    """Refuse a folder outside git, and say whether its history is shallow."""
    answer = git.ask("rev-parse", "--is-shallow-repository", "HEAD", cwd=tree.root)
    if answer is None:
        raise NoHistoryError(
            "The folder is not in a git repository with a commit.",
            "Changes are told from history: run `git init` there, and commit.",
        )
    return answer.startswith("true")


def _owners(tree: Tree, plugins: list[Plugin]) -> dict[str, list[Plugin]]:
    """The versioned plugins that each folder belongs to, and each file or folder that their links copy in."""
    owners: dict[str, list[Plugin]] = {}
    for plugin in plugins:
        if plugin.folder is None or not plugin.version:
            continue
        links = [path for path, _ in tree.walk(plugin.folder) if path in tree.links]
        for place in {plugin.folder, *filter(None, map(tree.target, [plugin.folder, *links]))}:
            owners.setdefault(place, []).append(plugin)
    return owners


def _scope(owners: dict[str, list[Plugin]]) -> list[str]:
    # git compares every path with every pathspec, so there should be few.
    return sorted({place.partition("/")[0] or "." for place in owners})


def _working_edits(tree: Tree, owners: dict[str, list[Plugin]], base: str) -> list[_Edit]:
    root, scope = tree.root, _scope(owners)
    edits = list(_edits(git.run("diff", *_RAW, base, "--", *scope, cwd=root), base))
    untracked = git.run("ls-files", "-z", "--others", "--exclude-standard", "--", *scope, cwd=root)
    return edits + [_Edit(base, path, _ABSENT, "untracked") for path in untracked.split("\0") if path]


def _edits(raw: str, base: str) -> Iterator[_Edit]:
    fields = iter(raw.split("\0"))
    for field in map(str.strip, fields):
        if field.startswith(":"):
            old_mode, new_mode, old_id, new_id, _ = field[1:].split()
            before = _ABSENT if old_mode == _ABSENT else old_mode + old_id
            yield _Edit(base, next(fields), before, _ABSENT if new_mode == _ABSENT else new_mode + new_id)
        elif field:
            base = f"{field}^"


def _unreleased(tree: Tree, owners: dict[str, list[Plugin]], edits: list[_Edit]) -> dict[str, list[str]]:
    """Follow the edits, newest first, for as long as each plugin already had today's version before them."""
    settled: set[Plugin] = set()
    ends: dict[Plugin, dict[str, tuple[str, str]]] = {}
    with git.objects(tree.root) as objects:
        versions = _PastVersions(objects)
        for edit in edits:
            for plugin in _owners_of(edit.path, owners) - settled:
                if versions.of(plugin, edit.base) != plugin.version:
                    settled.add(plugin)
                    continue
                files = ends.setdefault(plugin, {})
                files[edit.path] = edit.before, files[edit.path][1] if edit.path in files else edit.after
    changed = {
        plugin.name: sorted(path for path, (before, after) in files.items() if before != after)
        for plugin, files in ends.items()
    }
    return {name: paths for name, paths in changed.items() if paths}


def _owners_of(path: str, owners: dict[str, list[Plugin]]) -> set[Plugin]:
    if path in (CATALOG, TOP_LEVEL_CATALOG) or is_private(path):
        return set()
    found, place = set(owners.get(path, ())), path
    while place:
        place = place.rpartition("/")[0]
        found.update(owners.get(place, ()))
    return {plugin for plugin in found if plugin.folder or ships_with(plugin, path)}


class _PastVersions:
    def __init__(self, objects: git.Objects) -> None:
        self._objects = objects
        self._manifests: dict[tuple[str, Plugin], Any] = {}
        self._catalogs: dict[str, dict[str, Any]] = {}

    def of(self, plugin: Plugin, revision: str) -> Any:
        if (revision, plugin) not in self._manifests:
            manifest = self._object(revision, plugin.path(MANIFEST))
            self._manifests[revision, plugin] = manifest.get("version")
        if self._manifests[revision, plugin]:
            return self._manifests[revision, plugin]
        if not (plugin.entry and plugin.entry.has("version")):
            return None
        if revision not in self._catalogs:
            entries = (self._object(revision, CATALOG) or self._object(revision, TOP_LEVEL_CATALOG)).get(
                "plugins"
            )
            objects = (
                [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
            )
            self._catalogs[revision] = {str(entry.get("name")): entry.get("version") for entry in objects}
        return self._catalogs[revision].get(plugin.name)

    def _object(self, revision: str, path: str) -> dict[str, Any]:
        try:
            value = jsontext.parse(decode(self._objects.read(f"{revision}:./{path}") or b"{}"), path)
        except UnreadableError:
            return {}
        return value if isinstance(value, dict) else {}
