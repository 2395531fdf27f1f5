"""Adding a plugin: as a copy, as a link to its source, or where it already stands."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from defer_tools_cli.authoring.copies import fingerprint, fitted, localized
from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.folders import folder_for
from defer_tools_cli.authoring.names import require_plugin_name, slug
from defer_tools_cli.authoring.trial import try_out
from defer_tools_cli.authoring.upstream.fetch import fetch
from defer_tools_cli.authoring.upstream.offer import Offer, read_offer
from defer_tools_cli.authoring.upstream.repositories import is_commit
from defer_tools_cli.claude_code.reserved import is_well_formed
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import looks_like_plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats.addresses import is_archive_url, is_url, without_credentials
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import Origin
from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.progress import Progress, unreported
from defer_tools_cli.system.blobs import Files

_GITHUB = re.compile(r"https://github\.com/([^/]+/[^/]+)\.git")
_ANOTHER_NAME = "Give it another with --name."


def plan_add(
    marketplace: Marketplace,
    origin: Origin,
    name: str | None = None,
    link: bool = False,
    sha256: str = "",
    force: bool = False,
    progress: Progress = unreported,
) -> Plan:
    if name is not None:
        require_plugin_name(marketplace, name, _ANOTHER_NAME)
    own = None if link else _already_inside(marketplace, origin)
    if own:
        offer = read_offer(own, marketplace.root, slug(own.name), as_it_is=True)
    else:
        offer = fetch(origin, sha256, progress)
    name = name or offer.name
    if not own and not link and is_well_formed(name):
        offer = fitted(offer, marketplace, folder_for(marketplace, name))
    files = localized(offer, name, marketplace)
    record = _record(marketplace, origin, offer, files)
    if _is_added(marketplace, name, own, record) and not link:
        return Plan(Change(marketplace.root), [f"{name} is already in the marketplace."], data={"name": name})
    require_plugin_name(marketplace, name, f"{_ANOTHER_NAME} `dtm update` refreshes a copy.")
    trial = try_out(marketplace, name, files, offer.entry)
    warnings = trial.require_sound(force) + ([] if link else offer.left_out_warnings())

    edit = Edit(marketplace)
    source: Any
    if link:
        source, where = remote_source(offer.place, force), f", pinned to {offer.place.commit[:12]}"
        if source["source"] == "archive" and not is_archive_url(source["url"]):
            warnings.append("Claude Code fetches no archive from this address.")
        if name != offer.name:
            warnings.append(f"Its components keep the prefix {offer.name}, from its own plugin.json.")
    elif own:
        source, where = f"./{own.folder}", f" from ./{own.folder}, where it stays"
        if own.manifest and not own.manifest.fault:
            edit.file(own.manifest)["name"] = name
    else:
        folder = _place_copy(edit, name, files, offer.entry, record, force)
        source, where = f"./{folder}", f" in {folder}"
        edit.config.set_origin(name, record)
    edit.add_entry(name, source, offer.entry)
    notes = [f"Added {f'{name} {trial.version}'.strip()}{where}."]
    notes += (
        ["On a user's machine it runs:", *(f"  {each}" for each in trial.runs)]
        if trial.runs
        else ["It runs no code."]
    )
    data = {"name": name, "version": trial.version or None, "source": source, "runs": trial.runs}
    return Plan(edit.save(), notes, warnings + edit.warnings, f"`dtm install {name}` installs it.", data)


def _already_inside(marketplace: Marketplace, origin: Origin) -> Plugin | None:
    if origin.kind != "folder" or origin.plugin:
        return None
    path = Path(origin.location, origin.path)
    folder = marketplace.tree.target(os.path.relpath(path, marketplace.root))
    if folder is None or IgnoreRules(marketplace.tree).excludes(folder, True):
        return None
    is_plugin = locate.has_manifest(path) if locate.is_marketplace(path) else looks_like_plugin(path)
    return Plugin(marketplace.tree, folder) if is_plugin else None


def _record(marketplace: Marketplace, origin: Origin, offer: Offer, files: Files) -> Origin:
    location = without_credentials(origin.location)
    # A neighbour's path still holds when both move, and names no home folder.
    if (
        origin.kind != "git"
        and os.path.isabs(location)
        and Path(location).is_relative_to(marketplace.root.parent)
    ):
        location = Path(os.path.relpath(location, marketplace.root)).as_posix()
    return replace(
        origin, location=location, commit=offer.place.commit, hash=fingerprint(files, offer.entry, origin)
    )


def _is_added(marketplace: Marketplace, name: str, own: Plugin | None, record: Origin) -> bool:
    listed = marketplace.by_name.get(name)
    if not listed:
        return False
    if own:
        return listed.folder == own.folder
    return record.kind == "bundled" or marketplace.config.origins.get(name) == record


def _place_copy(
    edit: Edit, name: str, files: Files, entry: dict[str, Any], record: Origin, force: bool
) -> str:
    marketplace = edit.marketplace
    folder = folder_for(marketplace, name)
    if os.path.lexists(marketplace.root / folder):
        is_listed = folder in marketplace.by_folder
        # As `remove` left it.
        if (
            not is_listed
            and fingerprint(list_contents(marketplace.tree, folder).read(), entry, record) == record.hash
        ):
            return folder
        if is_listed or not force or marketplace.tree.target(folder) != folder:
            hint = "" if is_listed else " With --force it moves to a backup."
            raise DtmError(f"{marketplace.root / folder} already exists.", _ANOTHER_NAME + hint)
        edit.change.saved_folders.append(folder)
    edit.change.put(folder, files)
    return folder


def remote_source(place: Origin, force: bool = False) -> dict[str, str]:
    url = without_credentials(place.location)
    if place.kind == "zip" and not place.path and (is_archive_url(url) or (force and is_url(url))):
        return {"source": "archive", "url": url, "sha256": place.commit}
    if place.kind != "git":
        raise DtmError(
            "Claude Code follows a link only to a git repository, or to a whole zip on a public https host.",
            "Leave out --link, to copy the plugin.",
        )
    pin = ({} if not place.ref or is_commit(place.ref) else {"ref": place.ref}) | {"sha": place.commit}
    if place.path:
        return {"source": "git-subdir", "url": url, "path": place.path, **pin}
    github = _GITHUB.fullmatch(url)
    return {"source": "github", "repo": github[1], **pin} if github else {"source": "url", "url": url, **pin}
