"""userConfig, and the places that refer to it."""

import json
import re

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import Either, ListOf, Record, keys_with
from defer_tools_cli.reporting import did_you_mean
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule
from defer_tools_cli.validation.rules.files import check_shape

OPTION_INVALID = Rule(
    "option-invalid",
    "error",
    Group.MANIFESTS,
    finds="A malformed option in `userConfig`.",
    effect="The plugin does not load.",
    fix="Correct the option.",
)
OPTION_REFERENCE = Rule(
    "option-reference",
    "error",
    Group.MANIFESTS,
    finds="`${user_config.x}` that is undeclared, or is in a hook with no `args`, which a shell runs.",
    effect="The hook or server fails.",
    fix="Declare the option in `userConfig`.",
    example=Example(
        "hooks/hooks.json",
        wrong='{"hooks": {"Stop": [{"hooks": [\n  {"type": "command", "command": "echo ${user_config.team}"}\n]}]}}',
        right='{"hooks": {"Stop": [{"hooks": [\n  {"type": "command", "command": "echo \\"$CLAUDE_PLUGIN_OPTION_TEAM\\""}\n]}]}}',
    ),
)


_REFERENCE = re.compile(r"\$\{user_config\.([^}$]+)\}")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_OPTION = Record(
    {"type": shapes.one_of("string", "number", "boolean", "directory", "file")}
    | keys_with(shapes.TEXT, "title description"),
    keys_with(shapes.FLAG, "required sensitive multiple")
    | keys_with(shapes.NUMBER, "min max")
    | {
        "default": Either(
            "a string, number, boolean or list of strings",
            shapes.TEXT,
            shapes.NUMBER,
            shapes.FLAG,
            shapes.TEXTS,
        ),
        "options": ListOf(shapes.FILLED_TEXT, "a non-empty list of strings", bool),
    },
    others="fatal",
)


def check_options(checker: Checker, declaration: Node) -> None:
    for key, option in _options_in(declaration):
        if not _IDENTIFIER.fullmatch(key):
            message = f"The option name {shapes.shown(key)} is not an identifier."
            checker.at_key(OPTION_INVALID, option, message, "Use letters, digits and _, with no digit first.")
        if not check_shape(checker, OPTION_INVALID, option, _OPTION) or not option.has("options"):
            continue
        if option.get("type") != "string" or option.get("multiple") or option.get("sensitive"):
            problem = "needs a string option that is neither multiple nor sensitive"
        elif option.has("default") and option.get("default") not in option.get("options"):
            problem = "does not hold the default"
        elif not option.has("default") and not option.get("required"):
            problem = "needs a default, or `required: true`"
        else:
            continue
        checker.at_key(OPTION_INVALID, option["options"], f"{option['options'].label} {problem}.")


def references_in(node: Node) -> list[str]:
    """The names of the options that `node` uses as ${user_config.NAME}."""
    return _REFERENCE.findall(json.dumps(node.value))


def check_references(checker: Checker, plugin: Plugin, node: Node) -> dict[str, Node]:
    """Report undeclared options in `node`, and return the declared ones that it uses."""
    names = references_in(node)
    # A remote plugin's own manifest may declare them.
    if not names or plugin.folder is None or (plugin.manifest and plugin.manifest.fault):
        return {}
    declared = dict(pair for declaration in plugin.declarations for pair in _options_in(declaration))
    for name in names:
        if name not in declared:
            message = f"{node.label} uses the option {name}, which userConfig does not declare."
            checker.at_value(OPTION_REFERENCE, node, message, did_you_mean(name, declared))
    return {name: declared[name] for name in names if name in declared}


def _options_in(declaration: Node) -> list[tuple[str, Node]]:
    """The name and node of each `userConfig` option, including those of channels."""
    owners = [declaration, *declaration["channels"].elements()]
    return [pair for owner in owners for pair in owner["userConfig"].fields()]
