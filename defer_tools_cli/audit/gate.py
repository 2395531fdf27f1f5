"""Which of a plugin's files may leave this machine: the one answer for every command that copies or publishes.

`list_contents` has left out what git ignores. What git tracks was shared on purpose, so only a secret in it
counts. Any other file stays behind if it is private by its name, or holds a key or a token.
"""

import glob
import json
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from defer_tools_cli.audit.files import first_secret, is_script_name, legible_part
from defer_tools_cli.audit.policy import Policy, exception_table
from defer_tools_cli.audit.risks import SECRET_LITERAL
from defer_tools_cli.components.plugin import CATALOG, MANIFEST, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.secrets import certain_secrets, has_password
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import CONFIG
from defer_tools_cli.marketplace.contents import Contents, link_target, list_contents
from defer_tools_cli.marketplace.ignore import IgnoreRules
from defer_tools_cli.marketplace.private_files import LOCAL, SIGN_IN, why_private
from defer_tools_cli.reporting import DtmError, first_few
from defer_tools_cli.system.blobs import Content, Files
from defer_tools_cli.system.paths import contains_path, parents_of, relative_path
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.validation.engine import files_needed_by
from defer_tools_cli.vcs import lfs


class Leak(NamedTuple):
    """A secret that publishing `plugin` would give away. `file` is its path in the marketplace."""

    plugin: str
    file: str
    line: int
    what: str


@dataclass(frozen=True)
class Outgoing:
    """The files of a plugin that may leave, and why each of the others stays behind, by path in the plugin.

    `leaks` are the secrets in the files that git tracks.
    """

    contents: Contents
    files: Files
    left_behind: dict[str, str]
    leaks: list[Leak]


def outgoing_files(
    plugins: list[Plugin],
    marketplace: Marketplace | None = None,
    keep: Callable[[Content], Content] = lambda content: content,
) -> Outgoing:
    """What may leave of the folder that `plugins` share. Raises DtmError if they need a file that may not.

    The exceptions of `marketplace` can exempt a secret. `keep` gives each file in the form to hold on to,
    which is the one that is checked.
    """
    tree, folder = plugins[0].tree, plugins[0].local_folder()
    everything, home = list_contents(tree, folder), tree.target(folder) or ""
    if everything.empty_submodules:
        raise DtmError(
            f"The files of the submodule {everything.empty_submodules[0]} are missing from {plugins[0].name}.",
            "Run `git submodule update --init --recursive`; in GitHub Actions, set submodules: recursive.",
        )
    left_behind = {
        name: why for name, path in everything.files.items() if (why := _why_by_name(tree, home, name, path))
    }
    files = {name: keep(content) for name, content in everything.without(left_behind).read().items()}
    leaks = []
    for name, path in everything.files.items():
        # The catalog is published entry by entry, and checked so.
        secret = first_secret(files[name]) if name in files and path != CATALOG else None
        if not secret or (marketplace and any(_is_exempted(marketplace, plugin, path) for plugin in plugins)):
            continue
        line, what = secret
        if IgnoreRules.of(tree).tracks(path):
            leaks.append(Leak(plugins[0].name, path, line, what))
        else:
            left_behind[name] = f"holds {what}"
    contents = everything.without(left_behind)
    left_behind |= {
        link: left_behind[target]
        for link, written in everything.links.items()
        if (target := link_target(link, written)) in left_behind
    }
    files = {name: file for name, file in files.items() if name in contents.files or name in contents.links}
    outgoing = Outgoing(contents, files, left_behind, leaks)
    if left_behind:
        for plugin in plugins:
            _require_none_needed(plugin, outgoing, can_be_exempted=marketplace is not None)
    return outgoing


def publishable_files(
    plugins: list[Plugin],
    marketplace: Marketplace,
    keep: Callable[[Content], Content] = lambda content: content,
) -> Outgoing:
    """Like `outgoing_files`, for files that users get as they are, so that none may be a mere pointer."""
    outgoing = outgoing_files(plugins, marketplace, keep)
    require_no_lfs_pointer(plugins[0].name, outgoing.files)
    return outgoing


def copyable_files(plugin: Plugin) -> Outgoing:
    """Like `outgoing_files`, for a copy, in which validation could no longer see what was ignored."""
    outgoing = outgoing_files([plugin])
    if outgoing.contents.excluded:
        needed = NeededFiles(plugin, outgoing.contents)
        for name, why in outgoing.contents.excluded.items():
            if needed.is_declared(name):
                raise DtmError(
                    f"{plugin.name} needs {name}, which cannot be copied: it is {why}.",
                    "Make it an ordinary file of the plugin, or have the plugin do without it.",
                )
    return outgoing


def may_leave(tree: Tree, path: str) -> bool:
    """Whether a single file from outside a plugin, such as a licence, may be copied."""
    rules, (folder, _, name) = IgnoreRules.of(tree), path.rpartition("/")
    if rules.excludes(path) or _why_by_name(tree, folder, name, path):
        return False
    return rules.tracks(path) or not first_secret(tree.file(path))


def require_no_lfs_pointer(plugin: str, files: Files) -> None:
    """Raise DtmError if one of a plugin's `files` is only what git LFS keeps in its place."""
    pointers = [name for name, file in files.items() if lfs.digest_pointed_at(file)]
    if pointers:
        raise DtmError(
            f"{plugin} has git LFS pointers in the place of files: {first_few(pointers, 5)}.",
            "Run `git lfs pull` in a clone and use that folder, or store those files in git itself.",
        )


def leaks_in_catalog(marketplace: Marketplace) -> Iterator[Leak]:
    """The tokens in the catalog, and the passwords in its sources' addresses, that are not exempted."""
    catalog = marketplace.catalog
    # What belongs to no entry is exempted under the marketplace's name.
    parts = [(marketplace.name, node) for key, node in catalog.root.fields() if key != "plugins"]
    parts += [(entry.text("name"), entry) for entry in catalog.root["plugins"].elements()]
    for owner, node in parts:
        what = _secret_in_entry(node)
        if what and not Policy.of(marketplace).exceptions_for(owner, SECRET_LITERAL.id, catalog.path):
            line, _ = catalog.lines.position(catalog.locate(node.path).start)
            yield Leak(owner, catalog.path, line, what)


def require_no_leak(leaks: list[Leak]) -> None:
    """Raise DtmError if there are `leaks`, with the exceptions that would exempt them."""
    if leaks:
        places = "\n".join(f"  {leak.file}:{leak.line}: {leak.what}, in {leak.plugin}" for leak in leaks)
        exceptions = dict.fromkeys(
            exception_table(leak.plugin, SECRET_LITERAL.id, leak.file) for leak in leaks
        )
        raise DtmError(
            f"Nothing was published, because everyone would get these secrets:\n{places}\n"
            f"Revoke and remove each. For one that is meant to be public, "
            f"add its table to {CONFIG} (with --ref, on that ref):\n\n" + "\n".join(exceptions)
        )


def _why_by_name(tree: Tree, home: str, name: str, path: str) -> str | None:
    """Why the plugin's file `name`, which is really at `path`, stays behind, judged by those two."""
    # A symlink must not bring in a private file under another name.
    real_name = relative_path(home, path) if contains_path(home, path) else path
    for candidate in dict.fromkeys([name, real_name]):
        if private := why_private(candidate, lambda: tree.file(path)):
            return None if IgnoreRules.of(tree).tracks(path) else private[1]
    return None


def _secret_in_entry(entry: Node) -> str | None:
    addresses = [node.value for _, node in entry["source"].fields() if isinstance(node.value, str)]
    if any(map(has_password, addresses)):
        return "a password in its source's address"
    return next((secret.what for secret in certain_secrets(json.dumps(entry.value))), None)


def _is_exempted(marketplace: Marketplace, plugin: Plugin, path: str) -> bool:
    exceptions = Policy.of(marketplace).exceptions_for(plugin.name, SECRET_LITERAL.id, path, plugin.path(""))
    if not exceptions or IgnoreRules.of(plugin.tree).tracks(path):
        return bool(exceptions)
    # An exception for a whole plugin, or for a pattern, was not written for a stray file.
    names = (glob.escape(path), glob.escape(relative_path(plugin.path(""), path)))
    own_files = [plugin.path(MANIFEST), *(component.file for component in inventory(plugin))]
    return path in own_files or any(exception.file.removeprefix("./") in names for exception in exceptions)


def _require_none_needed(plugin: Plugin, outgoing: Outgoing, can_be_exempted: bool) -> None:
    """Raise DtmError if a file that stays behind is a component, or a component needs it."""
    needed = NeededFiles(plugin, outgoing.contents)
    for name, why in outgoing.left_behind.items():
        # Code that names a log or a local file writes it, and prose that names a sign-in means the user's own.
        is_named = (why != LOCAL and needed.is_named_as_path(name)) or (
            why not in (LOCAL, SIGN_IN) and needed.is_named_in_prose(name)
        )
        if not is_named and not needed.is_loaded(name):
            continue
        cause = f"{plugin.name} needs {name}, which is private: {why}, and git does not track it in {plugin.tree.root}."
        if can_be_exempted and why not in (LOCAL, SIGN_IN):
            exception = exception_table(
                plugin.name, SECRET_LITERAL.id, plugin.tree.target(plugin.path(name)) or name
            )
            advice = f"Remove the secret. If it is meant to be public, add this to {CONFIG}:\n\n{exception}"
        else:
            advice = "Take what is private out of the plugin. To share the file, `git add` it, after `git init` if need be."
        raise DtmError(f"{cause}\n{advice}")


_PATH = re.compile(r"(?P<link>\]\()?(?P<path>[\w.~${}/-]+)")
_OUTSIDE_THE_PLUGIN = re.compile(r"~|\$\{?(?:HOME|PWD|CLAUDE_PROJECT_DIR|CLAUDE_PLUGIN_DATA)\b")
_IMPORT = re.compile(r"\b(?:import|from|require)\b.{0,200}")


class NeededFiles:
    """What the components and scripts among `contents` declare, start, import or name."""

    def __init__(self, plugin: Plugin, contents: Contents) -> None:
        self._plugin, tree = plugin, plugin.tree
        components = [component.file for component in inventory(plugin)]
        paths = {*components, *files_needed_by(plugin)}
        paths |= {target for target in map(tree.target, paths) if target}
        self._declared = paths.union(*map(parents_of, paths))
        self._modules: set[str] = set()
        self._in_paths: set[str] = set()
        self._in_prose: set[str] = set()
        for name, path in contents.files.items():
            if (path in self._declared or is_script_name(name)) and name not in (CATALOG, TOP_LEVEL_CATALOG):
                self._note_names(legible_part(tree.file(path)), is_prose=name.endswith(".md"))

    def is_loaded(self, name: str) -> bool:
        """Whether the file `name` is a component, or one declares, starts or imports it."""
        # An index stands for its folder.
        module = re.sub(r"/(?:__init__|index)$", "", posixpath.splitext(name)[0]).rpartition("/")[2]
        is_imported = is_script_name(name) and (module in self._modules or self.is_named_as_path(name))
        return is_imported or self.is_declared(name)

    def is_declared(self, name: str) -> bool:
        """Whether `name` is, or holds, a component or a file that one certainly needs."""
        path = self._plugin.path(name)
        return path in self._declared or self._plugin.tree.target(path) in self._declared

    def is_named_as_path(self, name: str) -> bool:
        return posixpath.basename(name) in self._in_paths

    def is_named_in_prose(self, name: str) -> bool:
        return posixpath.basename(name) in self._in_prose

    def _note_names(self, text: str, is_prose: bool) -> None:
        for found in _PATH.finditer(text):
            _, slash, name = found["path"].rstrip(".").rpartition("/")
            # With no dot or slash, a name such as `token` is just a word.
            if (slash or "." in name) and not _OUTSIDE_THE_PLUGIN.match(found["path"]):
                is_path = slash or found["link"] or not is_prose
                (self._in_paths if is_path else self._in_prose).add(name)
        if not is_prose:
            self._modules.update(re.findall(r"[\w-]+", " ".join(_IMPORT.findall(text))))
