"""From an origin to the plugin that it offers."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from defer_tools_cli.authoring.upstream import archives, repositories
from defer_tools_cli.authoring.upstream.offer import Offer, entry_fields, read_offer
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import looks_like_plugin
from defer_tools_cli.deferral.mod import bundled_folder
from defer_tools_cli.formats.addresses import is_git_url, without_credentials
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import Origin
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.progress import Progress, unreported
from defer_tools_cli.reporting.spelling import did_you_mean
from defer_tools_cli.system.paths import contains_path, join, normalized, relative_path
from defer_tools_cli.system.tree import Tree

_MOST_CHOICES_SHOWN = 300


class GoneError(DtmError):
    """The source was a folder or file on this machine."""


def fetch(origin: Origin, pin: str = "", progress: Progress = unreported, as_it_is: bool = False) -> Offer:
    """`pin` is the commit or digest wanted. `as_it_is` takes the folder as a remote entry would."""
    with tempfile.TemporaryDirectory(prefix="dtm-fetch-") as scratch:
        root, revision, dropped = _bring(origin, pin, locate.real(scratch), progress)
        path = normalized(origin.path)
        if path is None or Tree(str(root)).kind(path) != "folder":
            raise DtmError(f"{without_credentials(origin.location)} has no folder {origin.path}.")
        plugin = Plugin(Tree(str(root)), path) if as_it_is else _choose(origin, root, root / path)
        if plugin.folder is None:
            return _follow(plugin, progress)
        folder = Path(plugin.tree.absolute(plugin.local_folder()))
        inside = Path(os.path.relpath(folder, root)).as_posix() if folder != root else ""
        offer = read_offer(plugin, root, _fallback_name(origin, inside), as_it_is)
        lost = {
            relative_path(inside, each): "a submodule, or a link that leads outside"
            for each in dropped
            if contains_path(inside, each)
        }
        place = replace(origin, path=inside, plugin="", commit=revision)
        return replace(offer, place=place, left_out=offer.left_out | lost)


def _bring(origin: Origin, pin: str, scratch: Path, progress: Progress) -> tuple[Path, str, list[str]]:
    """The source as a folder, its commit or digest, and what was dropped on the way."""
    if origin.kind == "bundled":
        return bundled_folder(), "", []
    is_local = "://" not in origin.location and origin.kind != "git"
    if is_local and not os.path.exists(origin.location):
        raise GoneError(
            f"{locate.real(origin.location)} does not exist.", "Correct or remove its [[origin]] in dtm.toml."
        )
    if origin.kind == "folder":
        return locate.real(origin.location), "", []
    folder = scratch / "files"
    if origin.kind == "git":
        if not is_git_url(origin.location):
            raise DtmError(f"{without_credentials(origin.location)!r} is not a git address.")
        commit = pin or repositories.newest_commit(origin)
        return folder, *repositories.check_out(origin, commit, scratch / "git", folder)
    archive = Path(origin.location) if is_local else scratch / "download"
    if not is_local:
        archives.download(origin.location, archive, progress)
    digest = archives.digest_of(archive, pin)
    dropped = archives.unzip(archive, folder, without_credentials(origin.location))
    # Most zips hold one folder with everything in it.
    wrapper, *others = sorted(folder.iterdir()) or [folder]
    is_itself = looks_like_plugin(folder) or locate.is_marketplace(folder)
    if others or not wrapper.is_dir() or is_itself or (origin.path and (folder / origin.path).exists()):
        return folder, digest, dropped
    return wrapper, digest, [relative_path(wrapper.name, name) for name in dropped]


def _choose(origin: Origin, root: Path, folder: Path) -> Plugin:
    if locate.is_marketplace(folder):
        marketplace = Marketplace.open(folder)
        if origin.plugin:
            if (
                origin.plugin not in marketplace.by_name
                and marketplace.current_name(origin.plugin) not in marketplace.by_name
            ):
                raise DtmError(
                    f"The source has no plugin {origin.plugin}.",
                    did_you_mean(origin.plugin, marketplace.by_name, _choices(marketplace)),
                )
            return marketplace.by_name[marketplace.current_name(origin.plugin) or ""]
        if [plugin.folder for plugin in marketplace.plugins] != [""]:
            raise DtmError(f"The source is a marketplace, {marketplace.name}.", _choices(marketplace))
        return marketplace.plugins[0]
    if origin.plugin:
        raise DtmError("--plugin applies only to a marketplace, and the source is none.")
    # The marketplace around it has its entry, and the files that its links lead to.
    around = locate.nearest_marketplace(folder)
    if around and (origin.kind == "folder" or around.is_relative_to(root)):
        for plugin in Marketplace(around).plugins_in(folder):
            return plugin
    if not looks_like_plugin(folder):
        raise DtmError(
            "The source is no plugin: it has no .claude-plugin/plugin.json, SKILL.md or component.",
            "If the plugin is in a folder of it, name that with --path.",
        )
    return Plugin(Tree(str(root)), normalized(folder.relative_to(root).as_posix()))


def _choices(marketplace: Marketplace) -> str:
    names = list(marketplace.by_name)
    more = ", ..." * (len(names) > _MOST_CHOICES_SHOWN)
    return f"Pick one with --plugin NAME: {', '.join(names[:_MOST_CHOICES_SHOWN])}{more}"


def _follow(plugin: Plugin, progress: Progress) -> Offer:
    """The plugin that another marketplace's remote entry points at."""
    remote = remote_of(plugin)
    if not remote or not remote.origin or (remote.type == "archive" and "://" not in remote.address):
        raise DtmError(f"dtm cannot fetch the source of {plugin.name}.", "Copy its entry by hand.")
    offer = fetch(remote.origin, remote.pin, progress, as_it_is=True)
    return replace(offer, name=plugin.name, entry=offer.entry | entry_fields(plugin))


def _fallback_name(origin: Origin, inside: str) -> str:
    last = join(origin.location.partition("?")[0].rstrip("/"), inside).rpartition("/")[2]
    return last.removesuffix(".git").removesuffix(".zip")
