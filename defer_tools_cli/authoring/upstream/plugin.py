"""A plugin from elsewhere, made ready to stand on its own."""

from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from defer_tools_cli.audit.gate import copyable_files, may_leave
from defer_tools_cli.audit.licences import LICENCE_FILE
from defer_tools_cli.authoring.names import slug
from defer_tools_cli.components.file_kinds import SKILL_FILE, ships_with
from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.frontmatter import Markdown
from defer_tools_cli.formats.versions import FIRST_VERSION
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.origin import PinnedSource
from defer_tools_cli.reporting import DtmError, first_few
from defer_tools_cli.system.blobs import Blob, DiskFile, Files
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.paths import contains_path, join
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.vcs.repository import repository_of

_LEFT_OUT_SILENTLY = (".git", ".dtm", ".claude-plugin/types", "dtm.toml", "__pycache__", ".DS_Store")


@dataclass(frozen=True)
class UpstreamPlugin:
    """A fetched plugin, ready to be copied. Its files are still where they were fetched to.

    `entry` has the fields of its catalog entry, except name and source.
    """

    name: str
    files: Files
    entry: dict[str, Any]
    # Each file that is not taken, with the reason.
    left_out: dict[str, str]
    is_bare_skill: bool
    pinned: PinnedSource
    # The files that symlinks bring in from outside its folder.
    linked_in: list[str]
    lost_executable_bits: tuple[str, ...] = ()

    def without_executable_bits(self) -> "UpstreamPlugin":
        """This plugin as a disk with no executable bits would store it, so that it does not count as edited."""
        programs = {path: copy(file) for path, file in self.files.items() if file.executable}
        for file in programs.values():
            file.executable = False
        return replace(self, files=self.files | programs, lost_executable_bits=tuple(programs))

    def left_out_warnings(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for path, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(path)
        warnings = [
            f"Left out of {self.name} ({reason}): {first_few(paths, 20)}"
            for reason, paths in by_reason.items()
        ]
        if self.lost_executable_bits:
            warnings.append(
                f"Only git can keep the executable bit of {first_few(self.lost_executable_bits, 8)} here. "
                "For users on other systems, run `git init` and then `dtm update`."
            )
        return warnings


def entry_fields(plugin: Plugin) -> dict[str, Any]:
    """The fields to carry over into a new entry: not name or source, nor a version that the manifest has."""
    fields: dict[str, Any] = dict(plugin.entry.value) if plugin.entry else {}
    if plugin.description:
        fields["description"] = plugin.description
    # A version in two places is one more to keep in step.
    has_own_version = plugin.manifest and plugin.manifest.root.text("version")
    unwanted = ("name", "source", "version") if has_own_version else ("name", "source")
    return {key: value for key, value in fields.items() if key not in unwanted}


def read_upstream(
    plugin: Plugin, pinned: PinnedSource, source_root: Path, fallback_name: str, as_it_is: bool
) -> UpstreamPlugin:
    """Gather a fetched plugin's files, nearest licence and entry.

    A bare skill is wrapped in a plugin, unless `as_it_is`.
    """
    # What comes from a repository or from the web has been shared already.
    if pinned.source.is_on_this_machine and not as_it_is:
        outgoing = copyable_files(plugin)
        contents, files, private = outgoing.contents, outgoing.files, outgoing.left_behind
    else:
        contents = list_contents(plugin.tree, plugin.local_folder())
        files, private = contents.read(), {}
    if not files:
        raise DtmError(f"{plugin.name} has no files that can be copied: they are missing, or all ignored.")
    if MANIFEST in contents.links:
        files[MANIFEST] = DiskFile(plugin.tree.absolute(plugin.path(MANIFEST)))
    files = {name: blob for name, blob in files.items() if ships_with(plugin, name)}
    name, entry = plugin.declared("name") or slug(fallback_name), entry_fields(plugin)
    licences = _licences(plugin, source_root)
    is_bare_skill = SKILL_FILE in files and not plugin.declarations and not as_it_is
    if is_bare_skill:
        skill = Markdown(plugin.tree, plugin.path(SKILL_FILE)).root
        name = slug(skill.text("name")) or name
        entry = {"description": skill.text("description").strip() or f"The {name} skill."}
        manifest = {"name": name, "version": FIRST_VERSION, **entry}
        files = {f"skills/{name}/{path}": blob for path, blob in files.items()}
        files[MANIFEST] = Blob(encode(jsonedit.dump(manifest)))
    left_out = {path: why for path, why in contents.excluded.items() if not path.endswith(_LEFT_OUT_SILENTLY)}
    left_out |= {path: f"not tracked by git, and {why}" for path, why in private.items()}
    real_folder = plugin.tree.target(plugin.path("")) or ""
    linked_in = [name for name, real in contents.files.items() if not contains_path(real_folder, real)]
    if _has_project_folder(plugin):
        files = {path: blob for path, blob in files.items() if not contains_path(".claude", path)}
        left_out[".claude"] = "for those who work on it, and never loaded"
    # A licence from further up never replaces a file or folder of the plugin's own.
    taken = {path.partition("/")[0] for path in files}
    return UpstreamPlugin(
        name=plugin.name if plugin.entry else name,
        files={path: file for path, file in licences.items() if path not in taken} | files,
        entry=entry,
        left_out=left_out,
        is_bare_skill=is_bare_skill,
        pinned=pinned,
        linked_in=linked_in,
    )


def _has_project_folder(plugin: Plugin) -> bool:
    """Whether the plugin is a whole repository, whose .claude/ it does not need."""
    if plugin.folder or not plugin.tree.kind(".claude"):
        return False
    parts = inventory(plugin)
    return bool(parts) and not any(
        contains_path(".claude", part.file) or ".claude/" in part.runs for part in parts
    )


def _licences(plugin: Plugin, source_root: Path) -> Files:
    """The nearest licence files, and the notices on the way, as far up as the source or the repository goes."""
    folder = Path(plugin.tree.absolute(plugin.local_folder()))
    chain = [folder, *folder.parents]
    roots = (source_root, Path(plugin.tree.root), repository_of(folder) or folder)
    top = max(chain.index(root) for root in roots if root in chain)
    found: Files = {}
    for place in chain[: top + 1]:
        found = _licences_in(*plugin.tree.holding(place)) | found
        if any(not name.lower().startswith("notice") for name in found):
            break
    return found


def _licences_in(tree: Tree, folder: str) -> Files:
    paths = {name: join(folder, name) for name in tree.entries(folder) if LICENCE_FILE.match(name)}
    return {
        name: tree.file(path)
        for name, path in paths.items()
        if tree.kind(path) == "file" and path not in tree.links and may_leave(tree, path)
    }
