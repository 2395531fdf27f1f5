"""dtm.toml."""

from collections.abc import Collection

from defer_tools_cli.formats.document import Document
from defer_tools_cli.marketplace.config import CONFIG
from defer_tools_cli.reporting import did_you_mean
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Group, Rule
from defer_tools_cli.validation.rules.files import report_unreadable

CONFIG_INVALID = Rule(
    "config-invalid",
    "error",
    Group.FILES,
    finds="A dtm.toml that cannot be read.",
    effect="Its settings do not apply, and commands that need it stop.",
    fix="Correct dtm.toml.",
)
CONFIG_UNKNOWN = Rule(
    "config-unknown",
    "warning",
    Group.FILES,
    finds="A key or a rule in dtm.toml that dtm does not know.",
    effect="The setting has no effect.",
    fix="Correct or remove it.",
)


def check_config(checker: Checker, read_error: UnreadableError | None, rule_ids: Collection[str]) -> None:
    """Report a dtm.toml that could not be read (`read_error`), and unknown keys and rules in it."""
    config = checker.config
    unknown_rules = [rule for rule in (*config.severity, *config.ignore) if rule not in rule_ids]
    file = Document(checker.tree, CONFIG)
    if read_error:
        report_unreadable(checker, CONFIG_INVALID, file, read_error)
    for key in config.unknown_keys:
        offset = max(0, file.text.find(key.rpartition(".")[2]))
        checker.in_text(CONFIG_UNKNOWN, file, offset, f"{key} is not a setting.")
    for rule in unknown_rules:
        offset = max(0, file.text.find(rule))
        message = f"There is no rule {rule}."
        checker.in_text(CONFIG_UNKNOWN, file, offset, message, did_you_mean(rule, rule_ids))
