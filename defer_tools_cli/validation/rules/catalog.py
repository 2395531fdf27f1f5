"""marketplace.json and its entries."""

import posixpath
import re

from defer_tools_cli.claude_code import reserved
from defer_tools_cli.components.json_kinds import Hooks
from defer_tools_cli.components.plugin import CATALOG, MANIFEST, Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.addresses import is_git_url
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import OBJECT, TEXT, Either, ListOf, MapOf, Record, keys_with, shown
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.system.paths import join, normalized
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.findings import Repair
from defer_tools_cli.validation.rule import Group, Rule
from defer_tools_cli.validation.rules import manifest
from defer_tools_cli.validation.rules.files import IGNORED_KEY, check_readable, check_shape
from defer_tools_cli.validation.rules.manifest import ENTRY_COMPONENT_IGNORED, PLUGIN_NAME
from defer_tools_cli.validation.rules.shipping import LINK_BROKEN
from defer_tools_cli.validation.rules.sources import check_source
from defer_tools_cli.vcs.repository import remote_address

CATALOG_LOCATION = Rule(
    "catalog-location",
    "error",
    Group.CATALOG,
    finds="A marketplace.json in the root folder, with none in .claude-plugin/.",
    effect="Claude Code cannot add the marketplace.",
    fix="Move it to .claude-plugin/marketplace.json.",
    fixable=True,
)
CATALOG_LINK = Rule(
    "catalog-link",
    "warning",
    Group.CATALOG,
    finds="A .claude-plugin/marketplace.json that is a symlink.",
    effect="Where git has symlinks turned off, Claude Code cannot add the marketplace.",
    fix="Keep the real file in .claude-plugin/, and the symlink elsewhere.",
)
CATALOG_FIELD = Rule(
    "catalog-field",
    "error",
    Group.CATALOG,
    finds="A field of the catalog that is missing or of the wrong type.",
    effect="Claude Code refuses the marketplace.",
    fix="Correct the field.",
)
CATALOG_INCOMPLETE = Rule(
    "catalog-incomplete",
    "warning",
    Group.CATALOG,
    finds="A catalog with no description or no plugins.",
    effect="Users cannot tell what it offers.",
    fix="Add what is missing.",
)
MARKETPLACE_NAME = Rule(
    "marketplace-name",
    "error",
    Group.CATALOG,
    finds="A marketplace name that is malformed, reserved, or imitates Anthropic's.",
    effect="Claude Code refuses to add the marketplace.",
    fix="Choose another name.",
)
MARKETPLACE_NAME_DESKTOP = Rule(
    "marketplace-name-desktop",
    "warning",
    Group.CATALOG,
    finds="A marketplace name that the desktop app reserves.",
    effect="It works on the command line only.",
    fix="Choose another name.",
)
ENTRY_FIELD = Rule(
    "entry-field",
    "error",
    Group.CATALOG,
    finds="A field of an entry that is missing or of the wrong type.",
    effect="The plugin does not install.",
    fix="Correct the field.",
)
ENTRY_DUPLICATE = Rule(
    "entry-duplicate",
    "error",
    Group.CATALOG,
    finds="Two entries with one name.",
    effect="Only one of them can be installed.",
    fix="Rename or remove one.",
)
NAME_CASE_CLASH = Rule(
    "name-case-clash",
    "warning",
    Group.CATALOG,
    finds="Plugin names that differ only by letter case.",
    effect="Their installed copies collide on macOS and Windows.",
    fix="Rename one with `dtm rename`.",
)
RENAME_BROKEN = Rule(
    "rename-broken",
    "error",
    Group.CATALOG,
    finds="A chain of `renames` that ends at no plugin, or is circular.",
    effect="Installed copies under the old name stop loading.",
    fix="Point it at a listed plugin, or at null for a removal.",
)
PLUGIN_UNLISTED = Rule(
    "plugin-unlisted",
    "warning",
    Group.CATALOG,
    finds="A plugin's folder, other than a template, that no entry names.",
    effect="Nobody can install it.",
    fix="Register it with `dtm add FOLDER`.",
)


_SAMPLE = re.compile(r"[_.].*|(?:plugin-)?(?:example|template|sample)s?(?:-plugin)?")
_PLUGIN_ROOT = shapes.text_that(
    "a relative path inside the marketplace", lambda path: normalized(path) is not None
)
_CATALOG = Record(
    {"name": TEXT, "owner": manifest.PERSON, "plugins": ListOf(OBJECT)},
    keys_with(TEXT, "$schema version description")
    | {
        "metadata": Record({}, keys_with(TEXT, "description version") | {"pluginRoot": _PLUGIN_ROOT}),
        "forceRemoveDeletedPlugins": shapes.FLAG,
        "allowCrossMarketplaceDependenciesOn": shapes.TEXTS,
        "renames": MapOf(Either("a name or null", TEXT, shapes.NULL)),
    },
    others="ignored",
)
_ENTRY = Record(
    {"name": TEXT, "source": Either("a path or an object", TEXT, OBJECT)},
    manifest.SHARED_FIELDS | manifest.ENTRY_ONLY_FIELDS,
    others="ignored",
)


def check_catalog(checker: Checker, marketplace: Marketplace) -> None:
    catalog, root = marketplace.catalog, marketplace.catalog.root
    tree, is_link = marketplace.tree, catalog.path in marketplace.tree.links
    if catalog.path != CATALOG:
        can_move = catalog.was_read and not is_link and tree.kind(".claude-plugin") in (None, "folder")
        repair = Repair("move-catalog") if can_move else None
        message = "Claude Code looks for the catalog only in .claude-plugin/."
        checker.at_path(CATALOG_LOCATION, catalog.path, message, repair=repair)
    if is_link and (tree.kind(catalog.path) == "dangling" or tree.target(catalog.path) is None):
        checker.at_path(LINK_BROKEN, catalog.path, "The symlink points to nothing in the marketplace.")
    elif is_link and catalog.path == CATALOG:
        checker.at_path(CATALOG_LINK, CATALOG, "The catalog is a symlink.")
    if not check_readable(checker, catalog):
        return
    check_shape(checker, CATALOG_FIELD, root, _CATALOG)
    if isinstance(root.get("name"), str):
        _check_name(checker, root["name"])
    if isinstance(root.value, dict) and not marketplace.description:
        checker.at_value(CATALOG_INCOMPLETE, root, "The catalog has no description.")
    if root.get("plugins") == []:
        fix = "Add one with `dtm add` or `dtm scaffold`."
        checker.at_value(CATALOG_INCOMPLETE, root["plugins"], "The catalog lists no plugins.", fix)
    _check_renames(checker, marketplace)
    _check_unlisted(checker, marketplace)
    _check_unique_names(checker, marketplace)


def check_entry(checker: Checker, marketplace: Marketplace, plugin: Plugin, entry: Node) -> None:
    check_shape(checker, ENTRY_FIELD, entry, _ENTRY)
    manifest.check_shared_fields(checker, ENTRY_FIELD, entry)
    check_source(checker, marketplace, plugin, entry["source"])
    if isinstance(entry.get("name"), str):
        manifest.check_reserved_name(checker, entry["name"])
        if not reserved.is_well_formed(entry.text("name")):
            message = f"{shown(entry.get('name'))} cannot be a plugin's name."
            checker.at_value(PLUGIN_NAME, entry["name"], message, reserved.NAME_RULE)
    hooks = entry["hooks"].one_or_more()
    if hooks and all(normalized(str(path.value)) == Hooks.default_place for path in hooks):
        message = (
            f"{Hooks.default_place} loads by itself. Named here, it also makes Claude Code list an error."
        )
        checker.at_key(IGNORED_KEY, entry["hooks"], message)
    elif isinstance(entry.get("hooks"), str | list):
        checker.at_value(ENTRY_COMPONENT_IGNORED, entry["hooks"], "An entry's hooks must be written inline.")
    for key in ("headers", "headersHelper"):
        if entry.has(key) and entry["source"].get("source") != "archive":
            checker.at_key(IGNORED_KEY, entry[key], f"{key} applies only to an archive source.")


def _check_name(checker: Checker, node: Node) -> None:
    name: str = node.value
    if not reserved.is_well_formed(name):
        message = f"{shown(name)} cannot be a marketplace's name."
        checker.at_value(MARKETPLACE_NAME, node, message, reserved.NAME_RULE)
    elif reserved.is_forbidden_marketplace(name):
        checker.at_value(MARKETPLACE_NAME, node, f"The name {name} is reserved, or imitates Anthropic's.")
    elif reserved.is_vendor_marketplace(name) and not checker.is_vendor:
        message = f"Only a repository under github.com/anthropics may be called {name}."
        checker.at_value(MARKETPLACE_NAME, node, message)
    elif name.lower() in reserved.DESKTOP_MARKETPLACES:
        checker.at_value(MARKETPLACE_NAME_DESKTOP, node, f"The desktop app reserves the name {name}.")


def _check_unique_names(checker: Checker, marketplace: Marketplace) -> None:
    exact: set[str] = set()
    by_lower: dict[str, str] = {}
    for plugin in marketplace.plugins:
        name = plugin.entry.text("name") if plugin.entry else ""
        if not plugin.entry or not name:
            continue
        checker.plugin = name
        if name in exact:
            checker.at_value(ENTRY_DUPLICATE, plugin.entry["name"], f"An earlier entry is called {name} too.")
        elif (other := by_lower.setdefault(name.lower(), name)) != name:
            message = f"{name} and {other} differ only by case."
            checker.at_value(NAME_CASE_CLASH, plugin.entry["name"], message)
        exact.add(name)
    checker.plugin = None


def _check_renames(checker: Checker, marketplace: Marketplace) -> None:
    for old in marketplace.renames:
        node = marketplace.catalog.root["renames"][old]
        end = marketplace.current_name(old)
        if old in marketplace.by_name:
            checker.at_key(IGNORED_KEY, node, f"{old} is listed, so its rename has no effect.")
            end = marketplace.current_name(node.value) if node.value is not None else None
        if end is not None and end not in marketplace.by_name:
            how = (
                "is circular" if end in marketplace.renames else f"ends at {shown(end)}, which is not listed"
            )
            checker.at_value(RENAME_BROKEN, node, f"The rename of {old} {how}.")


def _check_unlisted(checker: Checker, marketplace: Marketplace) -> None:
    """Report plugin folders that no catalog entry lists."""
    tree = marketplace.tree
    listed = {plugin.folder for plugin in marketplace.plugins if plugin.folder is not None}
    parents = {posixpath.dirname(folder) for folder in listed if folder}
    parents |= {"plugins", marketplace.plugin_root or "plugins"}
    folders = [join(parent, name) for parent in sorted(parents) for name in tree.entries(parent)]
    listed |= {tree.target(folder) or "" for folder in listed & tree.links}
    # The root's manifest often stands for the listed plugins, for other tools.
    if Plugin(tree, "").declared("name") in (marketplace.name, *marketplace.by_name) and any(listed):
        listed.add("")
    for folder in ["", *folders]:
        if (
            folder not in listed
            and not _SAMPLE.fullmatch(posixpath.basename(folder))
            and tree.kind(join(folder, MANIFEST))
        ):
            local = Plugin(tree, folder)
            # `dtm remove` leaves the folder, and records the removal.
            if marketplace.current_name(local.name) is None or _is_listed_by_address(marketplace, local):
                continue
            fix = f"Register it with `dtm add ./{folder}`."
            checker.at_path(PLUGIN_UNLISTED, join(folder, MANIFEST), "No entry lists this plugin.", fix)


def _is_listed_by_address(marketplace: Marketplace, local: Plugin) -> bool:
    """Whether an entry lists the folder of `local` through the address of the marketplace's own repository."""
    for plugin in marketplace.plugins:
        remote = remote_of(plugin)
        if remote and (normalized(remote.node.text("path")) or "") == local.folder:
            origin = remote_address(marketplace.tree.root)
            # Where git does not say which repository this is, the plugin's name has to.
            if not is_git_url(origin):
                return plugin.name == local.name
            if _repository_name(remote.address) == _repository_name(origin):
                return True
    return False


def _repository_name(address: str) -> list[str]:
    """The owner and name at the end of an address, which are the same over https and ssh."""
    return re.split("[/:]", address.lower().rstrip("/").removesuffix(".git"))[-2:]
