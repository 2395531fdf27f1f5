"""Fetching a source at the ref that it follows, and finding the requested plugin in it."""

import os
import re
import textwrap
from dataclasses import replace
from functools import partial
from pathlib import Path

from defer_tools_cli.authoring.upstream.downloads import Download, Downloads
from defer_tools_cli.authoring.upstream.plugin import UpstreamPlugin, entry_fields, read_upstream
from defer_tools_cli.authoring.upstream.repositories import fetch_with_submodules, resolve_ref
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import KINDS_BY_NAME, inventory, looks_like_plugin
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import with_dependencies
from defer_tools_cli.marketplace.origin import PinnedSource, Source
from defer_tools_cli.marketplace.remote import Remote, remote_of
from defer_tools_cli.reporting import DtmError, Progress, did_you_mean, first_few
from defer_tools_cli.system.blobs import DiskFile
from defer_tools_cli.system.concurrency import run_concurrently
from defer_tools_cli.system.host import HOST
from defer_tools_cli.system.paths import contains_path, join, normalized, paths_overlap, relative_path
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.vcs.remotes import commit_of, is_commit

_MOST_CHOICES_SHOWN = 300
DOWNLOADS_AT_ONCE = 6
_NUMBERED = re.compile(r"(.*?)([0-9]+(?:\.[0-9]+)*)")


def fetch_plugin(
    downloads: Downloads, source: Source, pin: str = "", as_it_is: bool = False
) -> UpstreamPlugin:
    """Fetch the source and read the plugin in it, once for each set of arguments.

    `pin` is the commit or digest wanted. `as_it_is` takes the folder unchanged, as a remote entry would.
    """
    return downloads.once((source, pin, as_it_is), partial(_fetch_plugin, downloads, source, pin, as_it_is))


def download_whole(downloads: Downloads, source: Source, pin: str) -> Download:
    """The source as a folder, with the plugin's submodules, which Claude Code would install too."""
    download, wanted = downloads.get(source, pin), normalized(source.path)
    if source.kind != "git" or wanted is None or not (download.root / ".gitmodules").exists():
        return download
    if source.plugin and locate.is_marketplace(download.root / wanted):
        folder = _choose_plugin(downloads, source, download.root, download.root / wanted).folder
        if folder is None:
            return download
        wanted = join(wanted, folder)
    if not any(paths_overlap(path, wanted) for path in download.unpacked.dropped):
        return download
    top, *submodules = downloads.once(
        ("submodules", download.root, wanted),
        partial(fetch_with_submodules, source.location, download.revision, wanted, downloads.fetch),
    )
    return downloads.check_out(top.repository, download.revision, source.path, submodules)


def _fetch_plugin(downloads: Downloads, source: Source, pin: str, as_it_is: bool) -> UpstreamPlugin:
    download = download_whole(downloads, source, pin)
    root, path = download.root, normalized(source.path)
    tree = downloads.once(("tree", root), lambda: Tree(str(root)))
    if path is None or tree.kind(path) != "folder":
        raise DtmError(f"{source.location} has no folder {source.path}.")
    plugin = Plugin(tree, path) if as_it_is else _choose_plugin(downloads, source, root, root / path)
    if plugin.folder is None:
        return _follow(downloads, plugin)
    folder = Path(plugin.tree.absolute(plugin.local_folder()))
    inside = HOST.path_from(root, folder) if folder != root else ""
    if unwritten := [path for path in download.unpacked.unwritten if contains_path(inside, path)]:
        raise DtmError(
            f"The source has {first_few(unwritten, 3)}, which this file system confuses with another file "
            "or cannot name.",
            "Ask its author to rename that.",
        )
    pinned = PinnedSource(source._replace(path=inside, plugin=""), download.revision)
    upstream = read_upstream(plugin, pinned, root, _fallback_name(source, inside), as_it_is)
    executable = downloads.once(
        ("executable bits", root), lambda: {str(root / path) for path in download.unpacked.executable}
    )
    for file in upstream.files.values():
        if isinstance(file, DiskFile) and os.path.normpath(file.path) in executable:
            file.executable = True
    dropped = {
        relative_path(inside, dropped_path): "a submodule with no address, or a symlink that leads outside"
        for dropped_path in download.unpacked.dropped
        if contains_path(inside, dropped_path)
    }
    return replace(upstream, left_out=upstream.left_out | dropped)


def _choose_plugin(downloads: Downloads, source: Source, root: Path, folder: Path) -> Plugin:
    """The plugin in `folder`, or the chosen entry if that is a marketplace. Raises if there is none."""
    if locate.is_marketplace(folder):
        marketplace = downloads.once(("marketplace", folder), lambda: Marketplace.open(folder))
        if source.plugin:
            name = marketplace.current_name(source.plugin) or ""
            if name not in marketplace.by_name:
                hint = did_you_mean(source.plugin, marketplace.by_name, _choices(marketplace))
                raise DtmError(f"The source has no plugin {source.plugin}.", hint)
            return marketplace.by_name[name]
        if [plugin.folder for plugin in marketplace.plugins] != [""]:
            raise DtmError(f"The source is a marketplace, {marketplace.name}.", _choices(marketplace))
        return marketplace.plugins[0]
    if source.plugin:
        raise DtmError("--plugin applies only to a marketplace, and the source is not one.")
    # The marketplace around it has its entry, and the files that its symlinks lead to.
    around = locate.nearest_marketplace(folder)
    if around and (source.kind == "folder" or around.is_relative_to(root)):
        for plugin in downloads.once(("around", around), lambda: Marketplace(around)).plugins_in(folder):
            return plugin
    if _is_project(folder):
        raise DtmError(
            "The source is a project with a .claude folder, not a plugin.",
            "`dtm import FOLDER --name NAME` makes a plugin of it.",
        )
    if not looks_like_plugin(folder):
        raise DtmError(
            "The source is not a plugin: it has no .claude-plugin/plugin.json, SKILL.md or component.",
            "If the plugin is in a subfolder, name that with --path.",
        )
    return Plugin(Tree(str(root)), normalized(folder.relative_to(root).as_posix()))


def _is_project(folder: Path) -> bool:
    """Whether `folder` is a project with a .claude folder, rather than a plugin."""
    if locate.has_manifest(folder) or not (folder / ".claude").is_dir():
        return False
    components = inventory(Plugin(Tree(str(folder)), ""))
    return all(KINDS_BY_NAME[component.kind].is_common_in_projects for component in components)


def _choices(marketplace: Marketplace) -> str:
    """The hint that lists the plugins which --plugin can pick."""
    lines = ["Pick one with --plugin NAME:"]
    for plugin in marketplace.plugins[:_MOST_CHOICES_SHOWN]:
        about = textwrap.shorten(plugin.description, 100, placeholder="...", break_on_hyphens=False)
        lines.append(f"  {plugin.name}: {about}" if about else f"  {plugin.name}")
    if len(marketplace.plugins) > _MOST_CHOICES_SHOWN:
        lines.append(f"  and {len(marketplace.plugins) - _MOST_CHOICES_SHOWN} more")
    return "\n".join(lines)


def _follow(downloads: Downloads, plugin: Plugin) -> UpstreamPlugin:
    """The plugin that another marketplace's remote entry points at."""
    remote = remote_of(plugin)
    if not remote or not remote.source or remote.source.is_on_this_machine:
        raise DtmError(f"dtm cannot fetch the source of {plugin.name}.", "Copy its entry by hand.")
    upstream = fetch_plugin(downloads, remote.source, remote.pin, as_it_is=True)
    return replace(upstream, name=plugin.name, entry=upstream.entry | entry_fields(plugin))


def _fallback_name(source: Source, inside: str) -> str:
    """The name for a plugin that declares none: the last part of its path or address."""
    last = join(source.location.partition("?")[0].rstrip("/"), inside).rpartition("/")[2]
    return last.removesuffix(".git").removesuffix(".zip")


def fetchable_source(remote: Remote) -> Source:
    if not remote.source or remote.source.is_on_this_machine:
        raise DtmError(f"dtm cannot fetch this {remote.type} source.")
    return remote.source


def fetch_remotes(
    marketplace: Marketplace, downloads: Downloads, plugins: list[Plugin], progress: Progress
) -> tuple[dict[Plugin, Plugin], list[str]]:
    """Download the remote plugins among `plugins` and their dependencies, so that they can be audited.

    Returns a map from each one to a Plugin over its downloaded files, and a message for each that failed.
    """
    failures = []

    def fetch(plugin: Plugin, remote: Remote) -> Plugin | None:
        try:
            source = fetchable_source(remote)
            download = download_whole(downloads, source, remote.pin)
        except DtmError as error:
            failures.append(f"{plugin.name}: {error.cause}")
            return None
        return Plugin(Tree(str(download.root)), normalized(source.path), plugin.entry)

    needed = {member for plugin in plugins for member in with_dependencies(marketplace, plugin)}
    remotes = {plugin: remote for plugin in needed if (remote := remote_of(plugin))}
    tasks = [partial(fetch, plugin, remote) for plugin, remote in remotes.items()]
    fetched = run_concurrently(tasks, DOWNLOADS_AT_ONCE, progress)
    return {plugin: files for plugin, files in zip(remotes, fetched, strict=True) if files}, sorted(failures)


def destination(downloads: Downloads, name: str, source: Source, to: str) -> tuple[Source, str]:
    """The source to follow from now on, and the commit or digest to take. `to` is REF, COMMIT or REF@COMMIT."""
    if not to:
        return source, downloads.newest_commit(source) if source.kind == "git" else ""
    if source.kind == "zip" and re.fullmatch("[0-9a-f]{64}", to):
        return source, to
    if source.kind != "git":
        raise DtmError(f"--to needs a git repository, and {name} comes from a {source.kind} source.")
    ref, _, commit = to.rpartition("@")
    if ref and is_commit(commit):
        return source._replace(ref=ref), commit
    refs = downloads.refs(source.location)
    commit = resolve_ref(source._replace(ref=to), refs)
    # Given only a commit, a source that follows a branch keeps following it. One on a tag is pinned to the commit.
    keeps_branch = not commit_of(to, refs) and (not source.ref or f"refs/heads/{source.ref}" in refs)
    return source if keeps_branch else source._replace(ref=to), commit


def later_tag(downloads: Downloads, source: Source) -> str:
    """The highest tag with the same prefix as the source's tag, or "" if there is no later one."""
    refs = downloads.refs(source.location) if source.kind == "git" and source.ref else {}
    pinned = _NUMBERED.fullmatch(source.ref)
    if not pinned or f"refs/tags/{source.ref}" not in refs:
        return ""
    names = (name.removeprefix("refs/tags/") for name in refs if name.startswith("refs/tags/"))
    tags = (tag for tag in map(_NUMBERED.fullmatch, names) if tag and tag[1] == pinned[1])
    latest = max(tags, key=lambda tag: list(map(int, tag[2].split("."))))
    return latest[0] if refs[f"refs/tags/{latest[0]}"] != refs[f"refs/tags/{source.ref}"] else ""
