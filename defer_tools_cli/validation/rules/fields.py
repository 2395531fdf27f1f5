"""The fields that plugin.json and a catalog's entry share."""

from defer_tools_cli.claude_code import reserved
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
from defer_tools_cli.validation.rule import Group, Rule
from defer_tools_cli.validation.rules.keys import IGNORED_KEY, UNKNOWN_KEY, check_shape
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
