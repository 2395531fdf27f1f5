"""The keys of an object, and the shapes of their values."""

from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import MOST_FAULTS, Shape
from defer_tools_cli.reporting import did_you_mean
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule

UNKNOWN_KEY = Rule(
    "unknown-key",
    "warning",
    Group.FILES,
    finds="A key that Claude Code does not know, or a likely misspelling of one that it does.",
    effect="The key is ignored.",
    fix="Correct or remove it. If it is new, add it to `known.keys` in dtm.toml.",
    example=Example(
        ".claude-plugin/plugin.json",
        wrong='{"name": "kettle", "licence": "MIT"}',
        right='{"name": "kettle", "license": "MIT"}',
    ),
)
IGNORED_KEY = Rule(
    "ignored-key",
    "warning",
    Group.FILES,
    finds="A known key in a place where it has no effect.",
    effect="The key is ignored.",
    fix="Remove it.",
)


def check_shape(checker: Checker, rule: Rule, node: Node, shape: Shape, fix: str = "") -> bool:
    """Report each way in which `node` does not match `shape`, and return whether none of them is fatal."""
    is_valid = True
    for mismatch in shape.faults(node.value)[:MOST_FAULTS]:
        place = Node(node.document, (*node.path, *mismatch.path), None)
        message = f"{place.label} {mismatch.problem}."
        if mismatch.known is None:
            checker.at_value(rule, place, message, fix)
        elif mismatch.path[-1] in checker.config.known_keys:
            continue
        else:
            allowed = f"Remove it. The keys are {', '.join(mismatch.known)}." if mismatch.is_fatal else ""
            hint = did_you_mean(str(mismatch.path[-1]), mismatch.known, allowed)
            checker.at_key(rule if mismatch.is_fatal else UNKNOWN_KEY, place, message, hint)
        is_valid = is_valid and not mismatch.is_fatal
    return is_valid
