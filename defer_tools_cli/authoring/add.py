"""Adding a plugin: as a copy, as a link to its source, or in place if it is already inside."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.audit.gate import require_no_lfs_pointer
from defer_tools_cli.audit.inventory import Inventory, with_siblings
from defer_tools_cli.audit.wording import what_it_does
from defer_tools_cli.authoring.copies import fingerprint
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.folders import folder_for
from defer_tools_cli.authoring.names import require_plugin_name, slug
from defer_tools_cli.authoring.staging import adapted_files, as_kept_here, check_staged, staged
from defer_tools_cli.authoring.upstream.downloads import Downloads
from defer_tools_cli.authoring.upstream.fetch import fetch_plugin
from defer_tools_cli.authoring.upstream.plugin import UpstreamPlugin, read_upstream
from defer_tools_cli.claude_code import settings
from defer_tools_cli.claude_code.reserved import is_well_formed
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import looks_like_plugin
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats.addresses import is_archive_url, is_url, without_credentials
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.marketplace.origin import Origin, PinnedSource, Source
from defer_tools_cli.reporting import DtmError, first_few
from defer_tools_cli.system.blobs import Files
from defer_tools_cli.system.host import HOST
from defer_tools_cli.vcs.remotes import is_commit

_GITHUB = re.compile(r"https://github\.com/([^/]+/[^/]+)\.git")
_ANOTHER_NAME = "Give it another with --name."


class AddRequest(NamedTuple):
    """One plugin to add, with the options of `dtm add`.

    `name` is None to keep the plugin's own. With `link`, an entry points at the source, and nothing is
    copied.
    """

    source: Source
    name: str | None = None
    link: bool = False
    sha256: str = ""
    force: bool = False


class _Added(NamedTuple):
    """The result of adding one plugin.

    `note` is for the user, and `data` for scripts. A plugin that was there already has no `inventory`.
    """

    name: str
    note: str
    data: dict[str, Any]
    inventory: Inventory | None = None


def fetch_for_add(marketplace: Marketplace, downloads: Downloads, request: AddRequest) -> None:
    """Download the plugin ahead of `plan_add`, before the lock is taken. An unusable name is refused first."""
    if request.name is not None:
        require_plugin_name(marketplace, request.name, _ANOTHER_NAME)
    if not _already_inside(marketplace, request):
        fetch_plugin(downloads, request.source, request.sha256)


def plan_add(marketplace: Marketplace, downloads: Downloads, *requests: AddRequest) -> Plan:
    """Plan adding every requested plugin. If one is refused, none is added."""
    edit, coming = Edit(marketplace), [request.source.plugin for request in requests]
    added = [_add_one(edit, downloads, request, coming) for request in requests]
    names = [addition.name for addition in added]
    if len(set(names)) < len(names):
        raise DtmError(f"The source gives one plugin twice, among {', '.join(names)}.")
    change = edit.save()
    own = {
        f"{addition.name}@{marketplace.name}": addition.inventory for addition in added if addition.inventory
    }
    notes, described = [], []
    for addition in added:
        inventory = with_siblings(addition.inventory, own) if addition.inventory else None
        notes += [addition.note, *(what_it_does(inventory) if inventory else ())]
        audit = {"audit": inventory.as_json()} if inventory else {}
        described.append({"name": addition.name} | addition.data | audit)
    needed = {dependency.name for inventory in own.values() for dependency in inventory.dependencies}
    needed -= own.keys()
    if missing := sorted(name.partition("@")[0] for name in needed if name.endswith(f"@{marketplace.name}")):
        next_step = f"Add {', '.join(missing)} too, with --plugin if it is in the same source. Installing fails without it."
    else:
        next_step = f"`dtm install {' '.join(names)}` installs {'it' if len(names) == 1 else 'them'}."
    data = described[0] | {"plugins": described}
    return Plan(change, notes, edit.warnings, next_step if change.steps else "", data)


def _add_one(edit: Edit, downloads: Downloads, request: AddRequest, coming: list[str]) -> _Added:
    """Check one plugin and add it to `edit`. `coming` names the plugins that are added together with it."""
    marketplace = edit.marketplace
    edit.warnings += _project_folder_warnings(request)
    source, inside = request.source, _already_inside(marketplace, request)
    if inside:
        upstream = read_upstream(
            inside, PinnedSource(source, ""), marketplace.root, slug(inside.name), as_it_is=True
        )
    else:
        upstream = fetch_plugin(downloads, source, request.sha256)
    name = request.name or upstream.name
    if not inside and not request.link and is_well_formed(name):
        upstream = as_kept_here(upstream, marketplace, folder_for(marketplace, name))
    files = adapted_files(upstream, name, marketplace)
    origin = Origin(
        _as_recorded(source, marketplace),
        downloads.get(source).revision if source.kind == "git" else upstream.pinned.revision,
        fingerprint(files, upstream.entry, source),
    )
    if not request.name and not request.link and _is_added(marketplace, name, inside, origin):
        return _Added(name, f"{name} is already in the marketplace.", {})
    require_plugin_name(marketplace, name, f"{_ANOTHER_NAME} `dtm update` refreshes a copy.")

    # Where an entry of another marketplace points elsewhere, that is where the files come from.
    pinned = None if inside else PinnedSource(upstream.pinned.source, origin.commit)
    with staged(marketplace, name, files, upstream.entry) as temporary:
        assessment = check_staged(temporary, marketplace, pinned, coming=coming, is_linked=request.link)
    edit.warnings += assessment.refuse_errors(request.force)
    entry_source: Any
    if request.link:
        entry_source = _linked_source(edit, upstream, name, request.force)
        where = f", pinned to {upstream.pinned.revision[:12]}"
    elif inside:
        entry_source, where = f"./{inside.folder}", f" from ./{inside.folder}, where it stays"
        if inside.manifest and not inside.manifest.fault:
            edit.file(inside.manifest)["name"] = name
    else:
        folder = _place_copy(edit, name, files, upstream.entry, origin, request.force)
        entry_source, where = f"./{folder}", f" in {folder}"
        edit.config.set_origin(name, origin)
    if not request.link:
        edit.warnings += upstream.left_out_warnings()
    # A linked plugin's manifest is not stored here, so its entry states the version.
    version = {"version": assessment.version} if request.link and assessment.version else {}
    edit.add_entry(name, entry_source, upstream.entry | version)

    note = f"Added {f'{name} {assessment.version}'.strip()}{where}."
    data = {"version": assessment.version or None, "source": entry_source, "runs": assessment.runs}
    return _Added(name, note, data, assessment.inventory)


def _project_folder_warnings(request: AddRequest) -> list[str]:
    """Warn if the source is a project's .claude/, or without --force refuse one with hooks or servers."""
    # It looks like a plugin, but has its hooks and servers where a plugin does not.
    folder = Path(request.source.location, request.source.path)
    if folder.name != ".claude" or locate.has_manifest(folder):
        return []
    place = HOST.quote(str(folder)) if request.source.kind == "folder" else "FOLDER"
    advice = f"`dtm import {place} --name NAME` makes a plugin of all of it."
    hooks = settings.read_file("project", folder / "settings.json").table("hooks")
    is_lossy = hooks or (folder.parent / ".mcp.json").exists()
    if is_lossy and not request.force:
        raise DtmError(
            "This is a project's Claude Code folder. A copy would lose its hooks and MCP servers.", advice
        )
    return [
        f"This is a project's Claude Code folder, whose hooks and MCP servers a copy leaves out. {advice}"
    ]


def _linked_source(edit: Edit, upstream: UpstreamPlugin, name: str, force: bool) -> dict[str, str]:
    """The entry's `source` for --link. What a remote entry would lose is refused or warned of."""
    source = remote_source(upstream.pinned, force)
    if upstream.linked_in:
        lost = (
            "Claude Code takes only the plugin's folder, and so drops what symlinks bring in: "
            f"{first_few(upstream.linked_in, 5)}"
        )
        if not force:
            raise DtmError(lost, "Leave out --link, to copy the plugin with those files.")
        edit.warnings.append(lost)
    if source["source"] == "archive" and not is_archive_url(source["url"]):
        edit.warnings.append("Claude Code fetches no archive from this address.")
    if name != upstream.name:
        edit.warnings.append(f"Its components keep the prefix {upstream.name}, from its own plugin.json.")
    return source


def _already_inside(marketplace: Marketplace, request: AddRequest) -> Plugin | None:
    """The plugin at the source, if that is a folder inside the marketplace which can be listed in place."""
    source = request.source
    if request.link or source.kind != "folder" or source.plugin:
        return None
    path = Path(source.location, source.path)
    folder = marketplace.tree.target(HOST.path_from(marketplace.root, path))
    if folder is None or IgnoreRules.of(marketplace.tree).excludes(folder, True):
        return None
    is_plugin = locate.has_manifest(path) if locate.is_marketplace(path) else looks_like_plugin(path)
    return Plugin(marketplace.tree, folder) if is_plugin else None


def _as_recorded(source: Source, marketplace: Marketplace) -> Source:
    """The source as dtm.toml records it: without credentials, and with a nearby folder's path made relative."""
    location = without_credentials(source.location)
    # A relative path still works when both folders move, and does not reveal a home folder.
    if source.is_on_this_machine and Path(location).is_relative_to(marketplace.root.parent):
        location = HOST.path_from(marketplace.root, location)
    return source._replace(location=location)


def _is_added(marketplace: Marketplace, name: str, inside: Plugin | None, origin: Origin) -> bool:
    """Whether the marketplace already lists this very plugin, from the same folder or origin."""
    listed = marketplace.by_name.get(name)
    if not listed:
        return False
    if inside:
        return listed.folder == inside.folder
    return origin.source.kind == "bundled" or marketplace.config.origins.get(name) == origin


def _place_copy(
    edit: Edit, name: str, files: Files, entry: dict[str, Any], origin: Origin, force: bool
) -> str:
    """Plan writing the copy's files into a new folder, and return that folder."""
    require_no_lfs_pointer(name, files)
    marketplace = edit.marketplace
    folder = folder_for(marketplace, name)
    if os.path.lexists(marketplace.root / folder):
        is_listed = folder in marketplace.by_folder
        # `dtm remove` leaves the folder behind. If it has the same content, it is reused.
        if not is_listed:
            present = list_contents(marketplace.tree, folder).read()
            if fingerprint(present, entry, origin.source) == origin.hash:
                return folder
        if is_listed or not force or marketplace.tree.target(folder) != folder:
            hint = "" if is_listed else " With --force it moves to a backup."
            raise DtmError(f"{marketplace.root / folder} already exists.", _ANOTHER_NAME + hint)
        edit.change.remove(folder)
    edit.change.create_folder(folder, files, shows_names_only=True)
    return folder


def remote_source(pinned: PinnedSource, force: bool = False) -> dict[str, str]:
    """The `source` object of a catalog entry that points at `pinned`."""
    source = pinned.source
    url = without_credentials(source.location)
    if source.kind == "zip" and not source.path and (is_archive_url(url) or (force and is_url(url))):
        return {"source": "archive", "url": url, "sha256": pinned.revision}
    if source.kind != "git":
        raise DtmError(
            "Claude Code can fetch a remote entry only from a git repository, or a whole zip on a public https host.",
            "Leave out --link, to copy the plugin.",
        )
    pin = ({} if not source.ref or is_commit(source.ref) else {"ref": source.ref}) | {"sha": pinned.revision}
    if source.path:
        return {"source": "git-subdir", "url": url, "path": source.path, **pin}
    github = _GITHUB.fullmatch(url)
    return {"source": "github", "repo": github[1], **pin} if github else {"source": "url", "url": url, **pin}
