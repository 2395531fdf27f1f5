"""marketplace.json and its entries."""

import posixpath

from defer_tools_cli.claude_code import reserved
from defer_tools_cli.components.plugin import CATALOG, MANIFEST, Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import OBJECT, TEXT, Either, ListOf, MapOf, Record, keys_with, shown
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.system.paths import join, normalized
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.checks import fields
from defer_tools_cli.validation.checks.sources import check_source
from defer_tools_cli.validation.findings import Repair

_PLUGIN_ROOT = shapes.text_that(
    "a relative path inside the marketplace", lambda path: normalized(path) is not None
)
_CATALOG = Record(
    {"name": TEXT, "owner": fields.PERSON, "plugins": ListOf(OBJECT)},
    keys_with(TEXT, "$schema version description")
    | {
        "metadata": Record(
            {}, keys_with(TEXT, "description version") | {"pluginRoot": _PLUGIN_ROOT}, "ignored"
        ),
        "forceRemoveDeletedPlugins": shapes.FLAG,
        "allowCrossMarketplaceDependenciesOn": shapes.TEXTS,
        "renames": MapOf(Either("a name or null", TEXT, shapes.NULL)),
    },
    others="ignored",
)
_ENTRY = Record(
    {"name": TEXT, "source": Either("a path or an object", TEXT, OBJECT)},
    fields.SHARED_FIELDS | fields.ENTRY_ONLY_FIELDS,
    others="ignored",
)


def check_catalog(checker: Checker, marketplace: Marketplace) -> None:
    catalog, root = marketplace.catalog, marketplace.catalog.root
    is_link = catalog.path in marketplace.tree.links
    if catalog.path != CATALOG:
        can_move = (
            catalog.was_read and not is_link and marketplace.tree.kind(".claude-plugin") in (None, "folder")
        )
        message = "Claude Code looks for the catalog only in .claude-plugin/."
        checker.at_path(
            "catalog-location", catalog.path, message, repair=Repair("move-catalog") if can_move else None
        )
    if is_link and (
        marketplace.tree.kind(catalog.path) == "dangling" or marketplace.tree.target(catalog.path) is None
    ):
        checker.at_path("link-broken", catalog.path, "The link leads to nothing in the marketplace.")
    elif is_link and catalog.path == CATALOG:
        checker.at_path("catalog-link", CATALOG, "The catalog is a link.")
    if not checker.check_readable(catalog):
        return
    checker.check_shape("catalog-field", root, _CATALOG)
    if isinstance(root.get("name"), str):
        _check_name(checker, root["name"])
    if isinstance(root.value, dict) and not marketplace.description:
        checker.at_value("catalog-incomplete", root, "The catalog has no description.")
    if root.get("plugins") == []:
        fix = "Add one with `dtm add` or `dtm scaffold`."
        checker.at_value("catalog-incomplete", root["plugins"], "The catalog lists no plugins.", fix)
    _check_renames(checker, marketplace)
    _check_unlisted(checker, marketplace)
    _check_unique_names(checker, marketplace)


def check_entry(checker: Checker, marketplace: Marketplace, plugin: Plugin, entry: Node) -> None:
    checker.check_shape("entry-field", entry, _ENTRY)
    fields.check_shared_fields(checker, "entry-field", entry)
    check_source(checker, marketplace, plugin, entry["source"])
    if isinstance(entry.get("name"), str):
        fields.check_reserved_name(checker, entry["name"])
        if not reserved.is_well_formed(entry.text("name")):
            message = f"{shown(entry.get('name'))} cannot be a plugin's name."
            checker.at_value("plugin-name", entry["name"], message, reserved.NAME_RULE)
    if isinstance(entry.get("hooks"), str | list):
        checker.at_value(
            "entry-component-ignored", entry["hooks"], "An entry's hooks must be written inline."
        )
    for key in ("headers", "headersHelper"):
        if entry.has(key) and entry["source"].get("source") != "archive":
            checker.at_key("ignored-key", entry[key], f"{key} applies only to an archive source.")


def _check_name(checker: Checker, node: Node) -> None:
    name: str = node.value
    if not reserved.is_well_formed(name):
        checker.at_value(
            "marketplace-name", node, f"{shown(name)} cannot be a marketplace's name.", reserved.NAME_RULE
        )
    elif reserved.is_forbidden_marketplace(name):
        checker.at_value("marketplace-name", node, f"The name {name} is reserved, or imitates Anthropic's.")
    elif reserved.is_vendor_marketplace(name) and not checker.is_vendor:
        checker.at_value(
            "marketplace-name", node, f"Only a repository under github.com/anthropics may be called {name}."
        )
    elif name.lower() in reserved.DESKTOP_MARKETPLACES:
        checker.at_value("marketplace-name-desktop", node, f"The desktop app reserves the name {name}.")


def _check_unique_names(checker: Checker, marketplace: Marketplace) -> None:
    exact: set[str] = set()
    by_lower: dict[str, str] = {}
    for plugin in marketplace.plugins:
        name = plugin.entry.text("name") if plugin.entry else ""
        if not plugin.entry or not name:
            continue
        checker.plugin = name
        if name in exact:
            checker.at_value(
                "entry-duplicate", plugin.entry["name"], f"An earlier entry is called {name} too."
            )
        elif (other := by_lower.setdefault(name.lower(), name)) != name:
            checker.at_value(
                "name-case-clash", plugin.entry["name"], f"{name} and {other} differ only by case."
            )
        exact.add(name)
    checker.plugin = None


def _check_renames(checker: Checker, marketplace: Marketplace) -> None:
    for old in marketplace.renames:
        node = marketplace.catalog.root["renames"][old]
        end = marketplace.current_name(old)
        if old in marketplace.by_name:
            checker.at_key("ignored-key", node, f"{old} is listed, so its rename has no effect.")
            end = marketplace.current_name(node.value) if node.value is not None else None
        if end is not None and end not in marketplace.by_name:
            how = (
                "runs in a circle"
                if end in marketplace.renames
                else f"ends at {shown(end)}, which is not listed"
            )
            checker.at_value("rename-broken", node, f"The rename of {old} {how}.")


def _check_unlisted(checker: Checker, marketplace: Marketplace) -> None:
    tree = marketplace.tree
    listed = {plugin.folder for plugin in marketplace.plugins if plugin.folder is not None}
    parents = {
        "plugins",
        marketplace.plugin_root or "plugins",
        *(posixpath.dirname(each) for each in listed if each),
    }
    folders = [join(parent, name) for parent in sorted(parents) for name in tree.entries(parent)]
    listed |= {tree.target(folder) or "" for folder in listed & tree.links}
    for folder in ["", *folders]:
        if folder not in listed and tree.kind(join(folder, MANIFEST)):
            fix = f"Register it with `dtm add ./{folder}`."
            checker.at_path("plugin-unlisted", join(folder, MANIFEST), "No entry lists this plugin.", fix)
