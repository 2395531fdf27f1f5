"""plugin.json, the fields that a catalog's entry shares with it, and the files of monitors and settings."""

import re

from defer_tools_cli.claude_code import names, reserved
from defer_tools_cli.components.json_kinds import MONITORS, Monitors, Settings
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import MANIFEST_KEYS
from defer_tools_cli.formats import shapes, versions
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import (
    ANYTHING,
    FILLED_TEXT,
    OBJECT,
    TEXT,
    TEXT_OR_TEXTS,
    TEXTS,
    Either,
    ListOf,
    Record,
    Shape,
    keys_with,
    shown,
)
from defer_tools_cli.marketplace.dependencies import WRITTEN_FORM
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule
from defer_tools_cli.validation.rules.files import (
    IGNORED_KEY,
    UNKNOWN_KEY,
    check_readable,
    check_shape,
    report_unreadable,
)
from defer_tools_cli.validation.rules.options import check_options

PLUGIN_NAME = Rule(
    "plugin-name",
    "error",
    Group.MANIFESTS,
    finds="A plugin name that is malformed or reserved for Anthropic.",
    effect="Claude Code's validator rejects it, and a malformed one does not install.",
    fix="Choose another name; `dtm rename` migrates users.",
)


PERSON = Record({"name": FILLED_TEXT}, keys_with(TEXT, "email url"))
_NAME = shapes.text_that("a plugin's or marketplace's name", reserved.is_well_formed)
_DEPENDENCY = Either(
    "a name or an object",
    shapes.text_that('"name", "name@marketplace" or either with "@^range"', WRITTEN_FORM.fullmatch),
    Record({"name": _NAME}, {"marketplace": _NAME, "version": TEXT}),
)
EXPERIMENTAL = Record(
    {},
    {key.name: key.shape for key in MANIFEST_KEYS if key.level != "top"}
    | {"evals": TEXT_OR_TEXTS, "syntaxHighlighting": Record({"hljsLanguages": shapes.LIST})},
    others="ignored",
)
_ENGINES = Record({}, {"claude-code": shapes.text_that("a version range", versions.is_range)})
_SIGNAL_LISTS: dict[str, Shape] = keys_with(ListOf(FILLED_TEXT), "cli filesRead cwd") | {
    "hosts": ListOf(shapes.matching("a bare host name in lower case", "[a-z0-9.-]+")),
    "manifestDeps": ListOf(Record(keys_with(FILLED_TEXT, "file pattern")), "a non-empty list", bool),
}
_SIGNALS = Record({}, _SIGNAL_LISTS).where(
    "an object with a signal in it", lambda signals: any(map(signals.get, _SIGNAL_LISTS))
)
_EXPERIMENTAL_ONLY = [key.name for key in MANIFEST_KEYS if key.level == "experimental"]
# A value of the wrong type is only ignored.
_LENIENT = ("metadata", "engines", "binaries", "network", "experimental")

SHARED_FIELDS: dict[str, Shape] = (
    keys_with(TEXT, "$schema displayName version description repository license types")
    | {"userConfig": OBJECT}
    | dict.fromkeys(_LENIENT, ANYTHING)
    | {key.name: key.shape for key in MANIFEST_KEYS}
    | {
        "homepage": shapes.URL,
        "author": PERSON,
        "keywords": TEXTS,
        "defaultEnabled": shapes.FLAG,
        "dependencies": ListOf(_DEPENDENCY),
    }
)
ENTRY_ONLY_FIELDS: dict[str, Shape] = keys_with(TEXT, "category headersHelper") | {
    "id": ANYTHING,
    "tags": TEXTS,
    "strict": shapes.FLAG,
    "relevance": Record({"signals": _SIGNALS}, {"topic": FILLED_TEXT}),
    "headers": shapes.TEXT_MAP,
}


def check_shared_fields(checker: Checker, rule: Rule, declaration: Node) -> None:
    """Check what the types of a manifest's or entry's fields do not show, such as keys in the wrong place."""
    for key in _LENIENT:
        if declaration.has(key) and not isinstance(declaration.get(key), dict):
            checker.at_value(IGNORED_KEY, declaration[key], f"{key} is not an object.", "Make it one.")
    for key, shape in (("experimental", EXPERIMENTAL), ("engines", _ENGINES)):
        if isinstance(declaration.get(key), dict):
            check_shape(checker, rule, declaration[key], shape)
    for key in _EXPERIMENTAL_ONLY:
        if declaration.has(key):
            fix = 'Move it into "experimental".'
            checker.at_key(UNKNOWN_KEY, declaration[key], f"{key} does not belong at the top level.", fix)
    for _, command in declaration["commands"].fields():
        if isinstance(command.value, dict) and bool(command.get("source")) == bool(command.get("content")):
            checker.at_key(rule, command, f"{command.label} needs either source or content, and not both.")
    check_options(checker, declaration)


def check_reserved_name(checker: Checker, name: Node) -> None:
    if reserved.is_vendor_plugin(name.value) and not checker.is_vendor:
        checker.at_value(PLUGIN_NAME, name, f"The name {shown(name.value)} is reserved for Anthropic.")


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
    finds="A plugin.json with no description, or a version or author that neither it nor its entry gives.",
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
        engines = plugin.main_declaration["engines"]
        wanted = engines.text("claude-code")
        if wanted and versions.is_range(wanted) and not versions.satisfies(names.SEEN_ON, wanted):
            message = f"Claude Code {names.SEEN_ON} does not satisfy {wanted}."
            checker.at_value(ENGINE_UNMET, engines["claude-code"], message)
    if not manifest or not check_readable(checker, manifest):
        return
    root = manifest.root
    check_shape(checker, MANIFEST_FIELD, root, _MANIFEST)
    if not isinstance(root.value, dict):
        return
    check_shared_fields(checker, MANIFEST_FIELD, root)
    listed = {key for key, node in entry.fields() if node.value != ""} if entry else set()
    for key in (ENTRY_ONLY_FIELDS.keys() & root.value) - listed:
        message = f"{key} has no effect in plugin.json."
        checker.at_key(IGNORED_KEY, root[key], message, "Move it to the entry.")
    inherited = listed & {"version", "author"}
    wanted_keys = (key for key in ("version", "description", "author") if key not in inherited)
    if missing := [key for key in wanted_keys if root.value.get(key, "") == ""]:
        checker.at_path(MANIFEST_INCOMPLETE, manifest.path, f"plugin.json has no {' and no '.join(missing)}.")
    if root.text("name"):
        _check_name(checker, root["name"])
    if entry:
        _check_agreement(checker, root, entry)


def unknown_fields(declaration: Node) -> list[Node]:
    """The fields that dtm does not know in a manifest, or in the entry of a plugin that has none."""
    tables = ((declaration, _MANIFEST), (declaration["experimental"], EXPERIMENTAL))
    return [
        node
        for table, shape in tables
        for key, node in table.fields()
        if key not in shape.fields and key != "source"
    ]


def _check_name(checker: Checker, node: Node) -> None:
    name: str = node.value
    check_reserved_name(checker, node)
    if re.search(r"[ \x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", name):
        checker.at_value(PLUGIN_NAME, node, f"The name {shown(name)} has a space or a control character.")
    elif not reserved.is_kebab_case(name):
        checker.at_value(PLUGIN_NAME_STYLE, node, f"The name {shown(name)} is not kebab-case.")
    elif len(name) > reserved.LONGEST_PLUGIN_NAME:
        message = f"The name is over {reserved.LONGEST_PLUGIN_NAME} characters."
        checker.at_value(PLUGIN_NAME_STYLE, node, message)
    elif reserved.mentions_vendor(name) and not reserved.is_vendor_plugin(name) and not checker.is_vendor:
        message = f"The name {name} looks like one of Anthropic's."
        checker.at_value(PLUGIN_NAME_STYLE, node, message, "Leave that word out.")


def _check_agreement(checker: Checker, manifest: Node, entry: Node) -> None:
    """Report where a plugin's manifest and its catalog entry disagree."""
    for key in ("name", "version"):
        if entry.text(key) and manifest.text(key) and entry.text(key) != manifest.text(key):
            listed, actual = shown(entry.get(key)), shown(manifest.get(key))
            message = f"The entry's {key} is {listed}, but plugin.json has {actual}."
            checker.at_value(ENTRY_MISMATCH, entry[key], message)
    if manifest.text("description") and entry.text("description") not in ("", manifest.text("description")):
        message = "This hides the description in plugin.json."
        checker.at_value(DESCRIPTION_OVERRIDDEN, entry["description"], message)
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


def check_monitors(checker: Checker, plugin: Plugin) -> None:
    for file in Monitors.of(plugin).documents:
        if check_readable(checker, file):
            check_shape(checker, MANIFEST_FIELD, file.root, MONITORS)


SETTINGS_UNREADABLE = Rule(
    "settings-unreadable",
    "warning",
    Group.FILES,
    finds="A settings.json at the top of a plugin that is not strict JSON.",
    effect="The plugin loads without those settings.",
    fix="Write strict JSON. If the file is for another tool, move it.",
    example=Example("settings.json", wrong='{"agent": "taster",}', right='{"agent": "taster"}'),
)


def check_settings(checker: Checker, plugin: Plugin) -> None:
    if (file := Settings.of(plugin).document) and file.fault:
        report_unreadable(checker, SETTINGS_UNREADABLE, file, file.fault)
