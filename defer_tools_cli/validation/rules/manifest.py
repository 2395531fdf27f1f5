"""plugin.json, and how it agrees with the catalog's entry."""

import re

from defer_tools_cli.claude_code import names, reserved
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import MANIFEST_KEYS
from defer_tools_cli.formats import versions
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import ANYTHING, FILLED_TEXT, Record, keys_with, shown
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule
from defer_tools_cli.validation.rules.fields import (
    ENTRY_ONLY_FIELDS,
    EXPERIMENTAL,
    PLUGIN_NAME,
    SHARED_FIELDS,
    check_reserved_name,
    check_shared_fields,
)
from defer_tools_cli.validation.rules.files import check_readable
from defer_tools_cli.validation.rules.keys import IGNORED_KEY, check_shape

ENTRY_MISMATCH = Rule(
    "entry-mismatch",
    "warning",
    Group.CATALOG,
    finds="An entry whose name or version differs from plugin.json's.",
    effect="Users see the entry's value, and get plugin.json's.",
    fix="Make the two agree.",
)
DESCRIPTION_OVERRIDDEN = Rule(
    "description-overridden",
    "note",
    Group.CATALOG,
    finds="An entry whose description differs from plugin.json's.",
    effect="Lists of plugins show the entry's, so an edit of plugin.json's does not appear there.",
    fix="Remove the entry's, unless that is intended.",
)
ENTRY_CONFLICT = Rule(
    "entry-conflict",
    "error",
    Group.CATALOG,
    finds="An entry with `strict: false` and components, beside a plugin.json.",
    effect="The plugin does not load.",
    fix="Remove `strict: false`, or declare the components in one place.",
)
ENTRY_COMPONENT_IGNORED = Rule(
    "entry-component-ignored",
    "error",
    Group.CATALOG,
    finds="Servers in an entry beside a plugin.json, or an entry's hooks given as paths.",
    effect="They are dropped silently.",
    fix="Move them to plugin.json.",
)
MANIFEST_FIELD = Rule(
    "manifest-field",
    "error",
    Group.MANIFESTS,
    finds="A field of plugin.json that is missing or of the wrong type.",
    effect="Claude Code's validator rejects the plugin; it fails to load, or loses the field.",
    fix="Correct the field.",
    example=Example(
        ".claude-plugin/plugin.json",
        wrong='{"name": "kettle", "author": "Team"}',
        right='{"name": "kettle", "author": {"name": "Team"}}',
    ),
)
MANIFEST_INCOMPLETE = Rule(
    "manifest-incomplete",
    "warning",
    Group.MANIFESTS,
    finds="A plugin.json with no version, description or author.",
    effect="It loads, but Claude Code's validator warns.",
    fix="Add what is missing.",
)
PLUGIN_NAME_STYLE = Rule(
    "plugin-name-style",
    "warning",
    Group.MANIFESTS,
    finds="A plugin name that is not kebab-case, is very long, or has claude or anthropic in it.",
    effect="It loads, but Claude Code's validator warns.",
    fix="Use lower-case words joined by hyphens.",
)


ENGINE_UNMET = Rule(
    "engine-unmet",
    "warning",
    Group.MANIFESTS,
    finds="An `engines` range that excludes the Claude Code version whose rules dtm checks.",
    effect="That version refuses to install the plugin from git.",
    fix="Give only a lower bound, such as >=2.1.0.",
    example=Example(
        ".claude-plugin/plugin.json",
        wrong='{"name": "kettle", "engines": {"claude-code": "^1.0.0"}}',
        right='{"name": "kettle", "engines": {"claude-code": ">=1.0.0"}}',
    ),
)

_LISTING = "icon screenshots classification privacyPolicyUrl documentationUrl supportUrl termsOfServiceUrl"
_MANIFEST = Record(
    {"name": FILLED_TEXT},
    SHARED_FIELDS | keys_with(ANYTHING, _LISTING) | dict.fromkeys(ENTRY_ONLY_FIELDS, ANYTHING),
    others="ignored",
)
_ADDED_BY_ENTRY = [key.name for key in MANIFEST_KEYS if key.in_entry == "added"]
_ONLY_WITHOUT_MANIFEST = [key.name for key in MANIFEST_KEYS if key.in_entry == "without-manifest"]


def check_manifest(checker: Checker, plugin: Plugin) -> None:
    manifest, entry = plugin.manifest, plugin.entry
    if plugin.main_declaration:
        _check_engine(checker, plugin.main_declaration["engines"]["claude-code"])
    if not manifest or not check_readable(checker, manifest):
        return
    root = manifest.root
    check_shape(checker, MANIFEST_FIELD, root, _MANIFEST)
    if not isinstance(root.value, dict):
        return
    check_shared_fields(checker, MANIFEST_FIELD, root)
    for key in ENTRY_ONLY_FIELDS.keys() & root.value:
        checker.at_key(
            IGNORED_KEY, root[key], f"{key} has no effect in plugin.json.", "Move it to the entry."
        )
    if missing := [key for key in ("version", "description", "author") if root.value.get(key, "") == ""]:
        checker.at_path(MANIFEST_INCOMPLETE, manifest.path, f"plugin.json has no {' and no '.join(missing)}.")
    if root.text("name"):
        _check_name(checker, root["name"])
    if entry:
        _check_agreement(checker, root, entry)


def unknown_fields(declaration: Node) -> list[Node]:
    """The fields that dtm does not know in a manifest, or in the entry that stands in for one."""
    tables = ((declaration, _MANIFEST), (declaration["experimental"], EXPERIMENTAL))
    return [
        node
        for table, shape in tables
        for key, node in table.fields()
        if key not in shape.fields and key != "source"
    ]


def _check_engine(checker: Checker, node: Node) -> None:
    if (
        isinstance(node.value, str)
        and versions.is_range(node.value)
        and not versions.satisfies(names.SEEN_ON, node.value)
    ):
        checker.at_value(ENGINE_UNMET, node, f"Claude Code {names.SEEN_ON} does not satisfy {node.value}.")


def _check_name(checker: Checker, node: Node) -> None:
    name: str = node.value
    check_reserved_name(checker, node)
    if re.search(r"[ \x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", name):
        checker.at_value(PLUGIN_NAME, node, f"The name {shown(name)} has a space or a control character.")
    elif not reserved.is_kebab_case(name):
        checker.at_value(PLUGIN_NAME_STYLE, node, f"The name {shown(name)} is not kebab-case.")
    elif len(name) > reserved.LONGEST_PLUGIN_NAME:
        checker.at_value(
            PLUGIN_NAME_STYLE, node, f"The name is over {reserved.LONGEST_PLUGIN_NAME} characters."
        )
    elif reserved.mentions_vendor(name) and not reserved.is_vendor_plugin(name) and not checker.is_vendor:
        checker.at_value(
            PLUGIN_NAME_STYLE, node, f"The name {name} looks like one of Anthropic's.", "Leave that word out."
        )


def _check_agreement(checker: Checker, manifest: Node, entry: Node) -> None:
    """Report where a plugin's manifest and its catalog entry disagree."""
    for key in ("name", "version"):
        if entry.text(key) and manifest.text(key) and entry.text(key) != manifest.text(key):
            listed, actual = shown(entry.get(key)), shown(manifest.get(key))
            message = f"The entry's {key} is {listed}, but plugin.json has {actual}."
            checker.at_value(ENTRY_MISMATCH, entry[key], message)
    if manifest.text("description") and entry.text("description") not in ("", manifest.text("description")):
        checker.at_value(
            DESCRIPTION_OVERRIDDEN, entry["description"], "This hides the description in plugin.json."
        )
    components = [key for key in _ADDED_BY_ENTRY if entry.has(key)]
    if components and entry.get("strict") is False:
        message = (
            f"The entry is not strict and lists {', '.join(components)}, yet the plugin has a plugin.json."
        )
        checker.at_value(ENTRY_CONFLICT, entry["strict"], message)
    for key in _ONLY_WITHOUT_MANIFEST:
        if entry.get(key) and entry.get(key) != manifest.get(key):
            message = f"The entry's {key} are ignored, because the plugin has a plugin.json."
            checker.at_key(ENTRY_COMPONENT_IGNORED, entry[key], message)
