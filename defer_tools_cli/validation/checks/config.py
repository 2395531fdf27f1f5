"""dtm.toml."""

from defer_tools_cli.formats.document import Document
from defer_tools_cli.marketplace.config import CONFIG
from defer_tools_cli.reporting.spelling import did_you_mean
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rules import RULES


def check_config(checker: Checker, fault: UnreadableError | None) -> None:
    config = checker.config
    unknown_rules = [rule for rule in (*config.severity, *config.ignore) if rule not in RULES]
    if not fault and not config.unknown_keys and not unknown_rules:
        return
    file = Document(checker.tree, CONFIG)
    if fault:
        checker.unreadable("config-invalid", file, fault)
    for key in config.unknown_keys:
        offset = max(0, file.text.find(key.rpartition(".")[2]))
        checker.in_text("config-unknown", file, offset, f"{key} is not a setting.")
    for rule in unknown_rules:
        offset = max(0, file.text.find(rule))
        checker.in_text(
            "config-unknown", file, offset, f"There is no rule {rule}.", did_you_mean(rule, RULES)
        )
