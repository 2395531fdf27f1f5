"""Whether a plugin would break without one of its files."""

import posixpath
import re

from defer_tools_cli.audit.files import is_script_name, legible_part
from defer_tools_cli.components.plugin import CATALOG, TOP_LEVEL_CATALOG, Plugin
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.marketplace.contents import Contents
from defer_tools_cli.system.paths import parents_of
from defer_tools_cli.validation.engine import files_needed_by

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
